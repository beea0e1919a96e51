"""Both sides of a round in one process, where the order of lending and settling can be chosen."""

from collections import Counter, deque

import numpy as np
import pytest

from streamw2v import StreamingWord2Vec
from streamw2v.batch import Batch, Spans
from streamw2v.distributed.messages import as_delivered, packed
from streamw2v.distributed.shared import SharedModel
from streamw2v.distributed.worker import Borrower, tally
from streamw2v.errors import DivergedError
from streamw2v.formats import TextDecoder
from streamw2v.kernels import exchange
from streamw2v.kernels.rows import ENERGY
from tests.support import topic_purity, topical


class Cluster:
    def __init__(self, **keywords):
        self.model = StreamingWord2Vec(vector_size=16, min_count=1, workers=1, format="tokens", **keywords)
        self.shared, self.borrower = SharedModel(self.model), Borrower(self.model.settings.model)

    def start(self, records, positions=()):
        batch = Batch(Spans.of([" ".join(record).encode() for record in records]), str, dict(positions))
        loan, claim = self.shared.lend(tally(TextDecoder(self.model.settings.input), [batch]))
        return claim, self.borrower.train(loan)

    def learn(self, records, workers, size):
        out = deque()
        for first in range(0, len(records), size):
            if len(out) == workers:
                self.shared.settle(*out.popleft())
            out.append(self.start(records[first : first + size]))
        while out:
            self.shared.settle(*out.popleft())
        return self.model

    def row(self, token):
        return self.model.weights.inputs[self.model.lookup([token])[0], :16].copy()


def counts(model):
    return {token: model.wv.get_vecattr(token, "count") for token in model.wv.index_to_key}


@pytest.mark.parametrize("seed", range(4))
def test_counts_are_exact_however_rounds_fall(seed):
    rng = np.random.default_rng(seed)
    records = [[f"w{n}" for n in rng.zipf(1.3, rng.integers(30))] for _ in range(600)]
    model = Cluster().learn(records, workers=rng.integers(1, 9), size=rng.integers(1, 100))
    assert counts(model) == Counter(token for record in records for token in record)
    assert (model.records, model.tokens) == (sum(map(bool, records)), sum(map(len, records)))


def test_a_round_is_no_part_of_a_snapshot_until_it_is_settled():
    cluster = Cluster()
    model = cluster.learn(topical(50), workers=1, size=50)
    before = model.capture(copy=np.copy)()
    under_way = cluster.start([*topical(50, seed=1), ["novel", "words"]], {"file:a": 7})
    during = model.capture(copy=np.copy)()
    assert all(np.array_equal(array, during.arrays[name]) for name, array in before.arrays.items())
    assert (during.meta["records"], during.meta["positions"]) == (50, {})
    cluster.shared.settle(*under_way)
    assert (model.records, model.positions) == (101, {"file:a": 7})


def test_a_worker_starts_a_new_token_from_the_vector_that_the_driver_does():
    cluster = Cluster()
    cluster.start([["other", "tokens", "first"]] * 9)
    cluster.shared.settle(*cluster.start([["new", "pair"]] * 20))
    assert np.allclose(cluster.borrower._weights.inputs[0, :16], cluster.row("new"), atol=0.02)
    assert np.abs(cluster.row("new")).max() > 0.5


def test_many_workers_learn_topics_and_keep_a_dominant_token_bounded():
    records = [[token for word in record for token in (word, "the", "the")] for record in topical(12_000)]
    model = Cluster(sample=0).learn(records, workers=16, size=100)
    assert topic_purity(model.wv) > 0.95
    assert np.linalg.norm(model.wv.vectors, axis=1).max() < 12


def test_divergence_on_a_worker_is_a_clear_stop():
    with pytest.raises(DivergedError):
        Cluster(min_alpha=1e20).learn(topical(2000), workers=2, size=100)


def test_eviction_under_way_keeps_the_heavy_hitters():
    rng = np.random.default_rng(0)
    records = [[*record, *(f"rare{n}" for n in rng.integers(10**9, size=3))] for record in topical(4000)]
    model = Cluster(max_vocab_size=500).learn(records, workers=4, size=100)
    assert model.evictions > 10_000 and model.tokens == 15 * 4000
    assert sum(token[0] == "t" for token in model.wv.index_to_key) == 200 and topic_purity(model.wv) > 0.9


def test_a_change_never_lands_on_a_slot_that_has_changed_hands():
    cluster = Cluster()
    cluster.learn([["old", "noise"]] * 50, workers=1, size=50)
    claim, update = cluster.start([["a", "b"]] * 50)
    slot = cluster.model.lookup(["old"])
    assert slot[0] in claim.slots
    cluster.model.release(slot)
    cluster.model.update([["heir"]])
    assert cluster.model.lookup(["heir"]) == slot
    cluster.shared.settle(claim, update)
    assert not cluster.model.weights.outputs[slot, :16].any()


def test_a_forgotten_token_is_not_even_a_context():
    rows = []
    for secret in ("alice", "bob"):
        cluster = Cluster()
        cluster.model.forget([secret])
        assert secret not in cluster.learn([["met", secret, "today"]] * 50, workers=2, size=10).wv
        rows.append(cluster.row("met"))
    assert np.array_equal(*rows)


@pytest.mark.kernels
def test_merging_is_a_sum_in_weak_directions_and_a_mean_in_strong_ones():
    model, rng, slots = Cluster().model, np.random.default_rng(0), np.arange(3, dtype=np.int32)
    layout, rule = model.weights.layout, model.trainer.rule
    shared = rng.normal(size=(3, layout.stride)).astype(np.float32)
    shared[:, 16:], shared[:, ENERGY] = 0, 20
    lent, mine = packed(shared, slots, 16), np.zeros_like(shared)
    exchange.unpack(lent, mine, slots)
    assert np.allclose(mine, shared, rtol=1 / 256)
    change = rng.normal(size=(3, 16)).astype(np.float32)
    mine[:, :16] += change
    mine[:, ENERGY] += 100
    changes = exchange.Changes(np.empty((3, 16), np.uint16), *np.empty((2, 3, 4), np.float32))
    exchange.subtract(mine, slots, lent, changes)
    shared[1, ENERGY] += 300  # three others have trained this row meanwhile
    expected = shared.copy()
    pull = exchange.Pull(np.eye(1, layout.stride, dtype=np.float32), np.array([50, 0], np.float32))
    slots[2] = -1
    exchange.merge(layout, as_delivered(changes), as_delivered(pull), shared, slots, rule, 3)
    change[1, 0] /= 4
    expected[:2, :16] += change[:2]
    expected[:2, ENERGY] += 100
    assert np.allclose(shared, expected, atol=0.02)
