"""What happens when jobs really overlap, which they seldom do on the few cores that run these tests."""

import threading
import time
from contextlib import ExitStack

import numpy as np
import pytest

from streamw2v import StreamingWord2Vec
from streamw2v.kernels import sgns
from streamw2v.kernels.rows import ENERGY
from tests.support import topical


@pytest.mark.kernels
@pytest.mark.parametrize(("energy", "moved"), [(1e4, 1), (1e-3, 16)], ids=["all the way", "a first step"])
def test_sixteen_copies_of_a_row_merge_as_if_trained_in_turn(energy, moved):
    model = StreamingWord2Vec(vector_size=16, workers=16)
    model.update([["hot"]])
    before = model.weights.inputs[0, :16].copy()
    with ExitStack() as jobs:
        for _ in range(16):
            ids, noise = np.zeros((2, 5000), np.int32)
            rows = jobs.enter_context(model.weights.lend(ids, noise, model.trainer.rule))
            rows.inputs[rows.ids[0], :16] += 1
            rows.inputs[rows.ids[0], ENERGY] += energy
    np.testing.assert_allclose(model.weights.inputs[0, :16] - before, moved, rtol=0.02)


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
