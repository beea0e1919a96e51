import numpy as np

from streamw2v import StreamingWord2Vec
from tests.support import topic_purity, topical


def hashed(**keywords):
    return StreamingWord2Vec(**{"vector_size": 32, "workers": 1, "min_count": 1} | keywords)


def owners(model):
    return set(model.vocabulary.tokens(model.weights.seats.holders).strings())


def test_the_tail_learns_through_shared_rows():
    model = hashed(own_rows=10, shared_rows=1000)
    model.update(topical(5000))
    assert topic_purity(model.wv) > 0.95


def test_a_token_in_the_tail_costs_a_fraction_of_its_rows():
    sizes = []
    for keywords in ({}, {"own_rows": 500, "shared_rows": 500}):
        model = hashed(vector_size=100, min_count=5, **keywords)
        model.update([[i, i + 1] for i in range(0, 30_000, 2)])
        sizes.append(sum(np.asarray(value).nbytes for value in model.weights.state().values()))
    assert sizes[1] < sizes[0] / 10


def test_rows_pass_to_tokens_that_become_frequent_and_keep_their_vectors():
    model = hashed(own_rows=20, shared_rows=300, half_life=20_000)
    for topic in ("t3", "t7"):
        for seed in range(6):
            records = topical(1000, seed=seed)
            model.update([*records, *[record for record in records if record[0].startswith(topic)] * 8])
        assert owners(model) == {f"{topic}w{word}" for word in range(20)}

    before = model.wv["t5w5"]
    model.vocabulary.slots["weight"][model.lookup(["t5w5"])] *= 1000
    model.weights.review(model.tokens)
    assert "t5w5" in owners(model)
    assert np.allclose(model.wv["t5w5"], before, atol=1e-5)


def test_forgetting_renews_the_shared_rows_that_a_token_used():
    model, fresh = (hashed(own_rows=1, shared_rows=1000) for _ in range(2))
    model.update(topical(2000))
    rows = model.weights.pieces[model.lookup(["t5w5"])].ravel()
    tables = [each.weights.state()["tables"] for each in (model, fresh)]
    assert not np.array_equal(tables[0][:, rows], tables[1][:, rows])
    model.forget(["t5w5"])
    assert np.array_equal(tables[0][:, rows], tables[1][:, rows])


def test_forgetting_ids_that_were_never_seen_harms_no_others():
    model = StreamingWord2Vec(own_rows=10, shared_rows=50, vector_size=16)
    model.update(topical(1000))
    before = model.wv.vectors.copy()
    model.forget(range(100))
    np.testing.assert_array_equal(model.wv.vectors, before)
