from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from streamw2v import StreamingWord2Vec
from streamw2v.batch import Spans
from streamw2v.kernels.noise import sample
from streamw2v.kernels.vocabulary import thin
from streamw2v.model.vocabulary import Vocabulary, folded

pytestmark = pytest.mark.kernels


def small(**keywords):
    return StreamingWord2Vec(**{"vector_size": 16, "min_count": 1, "workers": 1} | keywords)


def counts(model):
    published = model.published()
    return dict(zip(published.tokens.strings(), published.counts.tolist(), strict=True))


def zipf_records(tokens, distinct, seed=0, prefix="w"):
    shares = 1 / np.arange(1, distinct + 1)
    ids = np.random.default_rng(seed).choice(distinct, (tokens // 20, 20), p=shares / shares.sum())
    return [[f"{prefix}{i}" for i in row] for row in ids.tolist()]


@pytest.mark.parametrize("seed", range(5))
def test_the_table_behaves_like_a_dict(seed):
    rng = np.random.default_rng(seed)
    # Few letters and shared beginnings, so that tokens differ in one byte, or only by trailing zeros.
    universe = [
        b"x" * rng.choice([0, 6, 14, 40]) + bytes(rng.choice([0, 97], rng.integers(1, 8)).tolist())
        for _ in range(900)
    ]
    vocabulary, known = Vocabulary(1000), {}
    for _ in range(60):
        batch = [universe[i] for i in rng.integers(len(universe), size=rng.integers(300))]
        ids = np.empty(len(batch), np.int32)
        assert vocabulary.intern(Spans.of(batch), ids, 0, 0)[0] == len(batch)
        assert [known.setdefault(token, slot) for token, slot in zip(batch, ids, strict=True)] == list(ids)
        leaving = [token for token in known if rng.random() < 0.3]
        vocabulary.wipe(np.array([known.pop(token) for token in leaving], np.int32))

        assert len(set(known.values())) == len(known) == len(vocabulary)
        assert list(vocabulary.find(Spans.of(universe))) == [known.get(token, -1) for token in universe]
        held = vocabulary.tokens(np.array(list(known.values()), np.int32))
        assert [held.at(i) for i in range(held.size)] == list(known)


@pytest.mark.parametrize("size", [0, 1, 50, 100_000])
def test_folding_loses_no_token_and_lists_few_twice(size):
    rng = np.random.default_rng(size)
    universe = [
        b"x" * rng.choice([0, 6, 14, 40]) + bytes(rng.choice([0, 97], rng.integers(8)).tolist()) + end
        for end in [b"", b"y" * 30] * 500
    ]
    batch = [universe[i] for i in rng.zipf(1.3, size) % len(universe)]
    tokens, times, places = folded(Spans.of(batch))
    assert [tokens.at(place) for place in places] == batch
    assert times.tolist() == np.bincount(places).tolist()
    assert tokens.size <= len(set(batch)) + 5 + size // 20


@pytest.mark.parametrize("odd", ["", "é", "a\0b"])
def test_many_spans_decode_like_a_few(odd):
    strings = [odd, *map(str, range(2000)), odd]
    spans = Spans.of([string.encode() for string in strings])
    assert spans.strings() == strings
    for some in (slice(5, None), slice(None, None, -1), slice(3)):
        assert spans.take(some).strings() == strings[some]


def test_a_word_that_comes_once_a_batch_is_published_after_the_fifth():
    model = small(min_count=5)
    for batch in range(1, 7):
        model.update(["a rare word"])
        assert ("rare" in model.wv) == (batch >= 5)


@pytest.mark.parametrize("start", [2**24, 2**31 - 1, 2**32 - 1])
def test_large_counters_go_on_counting_exactly(start, tmp_path):
    model = small(half_life="off")
    model.update(["a b"])
    slots = model.vocabulary.slots
    slots["count"][0] = slots["weight"][0] = model.tokens = model.records = model.counts.total = start
    for _ in range(3):
        model.update(["a b"])
    model.save(tmp_path)
    model = StreamingWord2Vec.load(tmp_path)
    assert (counts(model)["a"], model.records, model.tokens) == (start + 3, start + 3, start + 6)
    assert model.vocabulary.slots["weight"][0] == start + 3


@pytest.mark.parametrize("half_life", ["auto", "off"])
def test_a_full_table_stays_nearly_full_and_holds_the_heavy_hitters(half_life):
    records = zipf_records(300_000, 50 * 500)
    model = small(max_vocab_size=500, half_life=half_life)
    for at in range(0, len(records), 1000):
        model.update(records[at : at + 1000])
        assert 480 <= len(model.vocabulary) <= 500
    truth, held = Counter(token for record in records for token in record), counts(model)
    assert all(0.9 * count <= held[token] <= count for token, count in truth.most_common(40))


def test_heavy_hitters_outlast_a_batch_of_many_half_lives():
    records = zipf_records(300_000, 50_000)
    model = small(max_vocab_size=300)
    model.update(records)
    truth, held = Counter(token for record in records for token in record), counts(model)
    assert all(held.get(token, 0) >= 0.9 * count for token, count in truth.most_common(25))


def test_tokens_seen_once_are_evicted_and_leave_the_noise_table():
    model = small(max_vocab_size=100)
    for batch in range(30):
        model.update([[f"{batch}-{i}" for i in range(37)]])
        assert np.isin(model.noise.table, model.vocabulary.held()).all()
    assert model.evictions == 30 * 37 - len(model.vocabulary)
    assert "29-36" in model.wv
    assert "0-0" not in model.wv


def test_a_reused_slot_keeps_nothing_of_its_old_token():
    used, fresh = small(), small()
    used.update(zipf_records(2000, 30))
    slot = used.lookup(["w0"])
    used.release(slot)
    assert slot[0] not in used.noise.table
    for model in (used, fresh):
        model.update([["new"]])
    assert used.lookup(["new"]) == slot
    for name in ("inputs", "outputs"):
        np.testing.assert_array_equal(getattr(used.weights, name)[slot], getattr(fresh.weights, name)[:1])
    assert counts(used)["new"] == 1
    assert "w0" not in used.wv


@pytest.mark.parametrize("exponent", [0.75, 0, -0.5])
@pytest.mark.parametrize("batch", [7, 5000])
def test_noise_follows_count_to_the_exponent(exponent, batch):
    records = zipf_records(300_000 if batch > 7 else 30_000, 200)
    model = small(ns_exponent=exponent, half_life="off", max_vocab_size=1000, sample=1e-9)
    for at in range(0, len(records), batch):
        model.update(records[at : at + batch])
    draws = np.empty(min(len(model.noise.table), 3000), np.int32)
    sample(model.noise.table, 1, draws)
    # Twenty bands of slots, which come in order of first sighting, and so roughly of frequency.
    band = np.arange(200) // 10
    expected = np.bincount(band, model.vocabulary.slots["count"][:200].astype(float) ** exponent)
    observed = np.bincount(band[draws], minlength=20)
    assert chisquare(observed, expected / expected.sum() * len(draws)).pvalue > 0.001


def test_tokens_are_kept_at_word2vecs_rate():
    model = small(sample=0.01, half_life="off")
    model.update(zipf_records(50_000, 100))
    ids = np.repeat(np.arange(100, dtype=np.int32), 4000)
    kept, offsets = np.empty(len(ids) + 1, np.int32), np.array([0, len(ids)])
    size = thin(model.vocabulary.slots, ids, offsets, model.counts.threshold, 1, kept, offsets.copy())
    ratio = 0.01 * 50_000 / model.vocabulary.slots["count"][:100]
    np.testing.assert_allclose(np.bincount(kept[:size]) / 4000, np.minimum(ratio**0.5 + ratio, 1), atol=0.03)
