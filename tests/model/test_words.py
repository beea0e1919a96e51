import doctest

import numpy as np
import pytest

from streamw2v import StreamingWord2Vec, load_vectors
from streamw2v.errors import ConfigError, DivergedError
from streamw2v.kernels.rows import ENERGY
from streamw2v.model import words
from tests.model.test_vocabulary import counts, small
from tests.support import topic_purity, topical


def longest_row(model):
    state = model.weights.state()
    return max(np.linalg.norm(state[name][:, :16], axis=1).max() for name in ("inputs", "outputs"))


def test_the_docstring_example():
    assert doctest.testmod(words) == (0, 3)


def test_an_empty_batch_then_one_token_then_one_word(tmp_path):
    model = small()
    model.update([])
    model.update(["", []])
    model.save(tmp_path)
    assert len(model.wv) == len(load_vectors(tmp_path)) == model.records == 0
    model.update([["only"]])
    model.update([["only"] * 50] * 500)
    assert counts(model) == {"only": 25_001}
    assert model.wv.most_similar("only") == []


def test_batch_size_changes_neither_counts_nor_keep_rates_nor_quality():
    records, seen = topical(3000), []
    for batch in (1, 100, 10_000):
        model = small()
        for at in range(0, len(records), batch):
            model.update(records[at : at + batch])
        assert topic_purity(model.wv) > 0.98
        seen.append((counts(model), model.counts.threshold, list(model.vocabulary.slots["weight"][:200])))
    assert seen[0] == seen[1] == seen[2]


@pytest.mark.parametrize("workers", [1, 4])
def test_all_of_a_very_long_record_is_trained(workers):
    model = small(workers=workers, sample=0)
    model.update([list(range(11_000))])
    assert np.linalg.norm(model.weights.outputs[:11_000, :16], axis=1).min() > 0
    assert (model.records, model.tokens) == (1, 11_000)


@pytest.mark.parametrize("workers", [1, 3])
def test_records_of_two_tokens_are_trained(workers):
    model = small(workers=workers)
    model.update(topical(60_000, length=2))
    assert topic_purity(model.wv) > 0.98


def test_windows_stop_at_the_end_of_a_record():
    model = small(sample=0)
    model.update([[f"w{i % 50}"] for i in range(10_000)])
    assert not model.weights.outputs[:50, :16].any()


@pytest.mark.parametrize("sample", [0, 1e-3])
def test_one_token_that_is_most_of_the_stream_stays_bounded_on_many_threads(sample):
    rng = np.random.default_rng(0)
    records = [
        ["hot" if rng.random() < 0.9 else word for word in record] for record in topical(8000, length=50)
    ]
    model = small(workers=16, sample=sample)
    for _ in range(3):
        model.update(records)
    assert longest_row(model) < 10


@pytest.mark.parametrize("shape", [lambda a, b: [a] * 20 + [b], lambda a, b: [a, b] * 10])
@pytest.mark.parametrize("window", [5, 15])
def test_records_that_repeat_their_tokens_do_not_blow_up(shape, window):
    model = small(window=window)
    model.update(shape(a, b) for a, b in np.random.default_rng(0).zipf(1.3, (10_000, 2)) % 1000)
    assert longest_row(model) < 15


def test_many_threads_learn_as_well_as_one():
    model = small(workers=8)
    model.update(topical(20_000, topics=50))
    assert topic_purity(model.wv) > 0.98


def test_a_diverging_rate_stops_and_the_last_good_snapshot_stays(tmp_path):
    model = small()
    model.update(topical(2000))
    model.save(tmp_path)
    wild = StreamingWord2Vec.load(tmp_path, alpha=1e4)
    with pytest.raises(DivergedError, match=r"model\.alpha"):
        wild.update(topical(2000))
        wild.save(tmp_path)
    np.testing.assert_array_equal(load_vectors(tmp_path).vectors, model.wv.vectors)


def test_one_string_is_one_record():
    model = small()
    model.update("One string")
    assert (model.records, counts(model)) == (1, {"one": 1, "string": 1})


def test_a_key_is_never_a_row_number():
    model = small()
    model.update([[1001, 1002, 1003]])
    assert 1 not in model.wv
    assert 1001 in model.wv


@pytest.mark.parametrize(
    ("change", "both"), [({"vector_size": 32}, "16.*32"), ({"format": "tokens"}, "text.*tokens")]
)
def test_a_model_goes_on_only_as_it_began(tmp_path, change, both):
    model = small()
    model.update(["a b"])
    model.save(tmp_path)
    with pytest.raises(ConfigError, match=both):
        StreamingWord2Vec.load(tmp_path, **change)


def test_other_settings_can_change(tmp_path):
    model = small(max_vocab_size=150)
    model.update(topical(500))
    model.save(tmp_path)
    with pytest.raises(ConfigError, match="raised, not lowered"):
        StreamingWord2Vec.load(tmp_path, max_vocab_size=100)
    model = StreamingWord2Vec.load(tmp_path, max_vocab_size=300, window=2, ns_exponent=0.5)
    model.update(topical(5000))
    assert (len(model.wv), model.settings.model.vector_size) == (200, 16)
    assert topic_purity(model.wv) > 0.98


def test_loss_is_measured_before_learning_and_falls():
    model = small()
    model.update(topical(500))
    first = model.loss
    for seed in range(1, 5):
        model.update(topical(500, seed=seed))
    trained = model.loss
    model.update(topical(500, topics=1, words=2000))
    assert first > trained < model.loss


def test_many_threads_stay_stable_on_rows_of_any_age():
    model = small(workers=16, sample=0, min_alpha=0.01)
    model.update(topical(2000))
    for rows in (model.weights.inputs, model.weights.outputs):
        rows[:200, ENERGY] = 1e9  # too large for float32 to add an error to
    model.update(topical(20_000))
    assert model.weights.inputs[:200, ENERGY].max() < 1e6
    assert longest_row(model) < 10
