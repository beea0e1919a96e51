"""What happens when jobs really overlap, which they seldom do on the few cores that run these tests."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from streamw2v import StreamingWord2Vec
from streamw2v.kernels import sgns
from streamw2v.kernels.rows import ENERGY
from tests.support import topical


@pytest.mark.kernels
@pytest.mark.parametrize(("energy", "moved"), [(1e4, 1), (1e-3, 16)], ids=["all the way", "a first step"])
def test_sixteen_copies_of_a_row_merge_as_if_trained_in_turn(energy, moved):
    np.testing.assert_allclose(merged(16, energy), moved, rtol=0.02)


@pytest.mark.kernels
@pytest.mark.parametrize("settings", [{"subwords": True}, {"own_rows": 1}])
def test_nor_do_rows_made_of_shared_pieces_overshoot(settings):
    np.testing.assert_allclose(merged(16, 1e4, shared_rows=1000, **settings), 1, rtol=0.15)


def merged(copies, energy, **settings):
    """How far a row moves when some jobs, which began together, each move their copy by 1."""
    model = StreamingWord2Vec(vector_size=16, min_count=1, workers=16, **settings)
    model.update([["hot"]])
    before, all_lent, turn = model.wv["hot"], threading.Barrier(copies), threading.Lock()

    def job(_):
        with model.weights.lend(*np.zeros((2, 5000), np.int32), model.trainer.rule) as rows:
            rows.inputs[rows.ids[0], :16] += 1
            rows.inputs[rows.ids[0], ENERGY] += energy
            all_lent.wait(30)
            turn.acquire(timeout=30)
        turn.release()

    with ThreadPoolExecutor(copies) as pool:
        list(pool.map(job, range(copies)))
    return model.wv["hot"] - before


@pytest.mark.parametrize(("words", "widens"), [(20, False), (2000, True)])
def test_only_a_large_and_trained_model_runs_more_than_two_jobs_at_once(monkeypatch, words, widens):
    learn, running, most = sgns.learn, set(), []

    def slowly(*arguments):
        running.add(threading.get_ident())
        time.sleep(0.05)
        most.append(len(running))
        learn(*arguments)
        running.remove(threading.get_ident())

    monkeypatch.setattr(sgns, "learn", slowly)
    model, records = StreamingWord2Vec(vector_size=16, sample=0, workers=16), topical(20_000, words=words)
    model.update(records)
    assert max(most) <= 2
    for _ in range(4):
        model.update(records)
    assert (max(most) > 2) == widens
