"""What every kind of model promises."""

import numpy as np
import pytest

from streamw2v import load_vectors
from streamw2v.errors import ConfigError
from tests.contract.kinds import KINDS, arrays_of, differences, feed
from tests.support import topic_purity, topical

SECRET = "zyzzyva-quux"


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


def trained(kind, **keywords):
    model = kind.new(**keywords)
    for seed in range(3):
        feed(model, topical(500, seed=seed))
    return model


def with_secret(seed):
    return [[SECRET, *record] if record[0].startswith("t1") else record for record in topical(500, seed=seed)]


def assert_nothing_left(model, token, slot):
    """`slot` is the one that the token held."""
    assert not model.wv.has_index_for(token)
    assert slot not in model.vocabulary.held()
    assert slot not in model.noise.table
    arrays = arrays_of(model)
    assert not [name for name, array in arrays.items() if token.encode() in array.tobytes()]
    assert not (arrays["weights.inputs"][slot].any() or arrays["weights.outputs"][slot].any())
    for part in ("weights", "senses"):
        if (holders := arrays.get(f"{part}.holders")) is not None:
            assert slot not in holders
            kept = (
                arrays["senses.vectors"] if part == "senses" else arrays["weights.tables"][0, -len(holders) :]
            )
            assert not kept[holders < 0].any()


@pytest.mark.parametrize("workers", [1, 3])
def test_it_learns_topics(kind, workers):
    model = trained(kind, workers=workers)
    feed(model, topical(3000, seed=9))
    assert topic_purity(model.wv) > 0.95


def test_a_snapshot_holds_the_whole_model(kind, tmp_path):
    model = trained(kind)
    model.save(tmp_path)
    loaded = kind.cls.load(tmp_path, workers=1)
    assert not differences(model, loaded)
    assert loaded.summary() == model.summary()


def test_a_resumed_model_goes_on_bit_for_bit(kind, tmp_path):
    unbroken, resumed = kind.new(max_vocab_size=400), kind.new(max_vocab_size=400)
    for seed in range(4):
        records = topical(400, seed=seed)
        if unbroken.kind != "graph":  # enough passers-by to force evictions
            records += [[f"once{seed}-{i}", "t0w0"] for i in range(150)]
        feed(unbroken, records)
        feed(resumed, records)
        resumed.save(tmp_path)
        resumed = kind.cls.load(tmp_path, workers=1)
    assert unbroken.evictions or unbroken.kind == "graph"
    assert not differences(unbroken, resumed)


def test_readers_agree_with_the_live_vectors(kind, tmp_path):
    model = trained(kind)
    model.save(tmp_path)
    stored, live = load_vectors(tmp_path), model.wv
    assert stored.index_to_key == live.index_to_key
    asked = ["t3w3", "t3w33", "t9w0", "", "\N{SNOWMAN}"]
    for ours, theirs in zip(stored.find(asked), live.find(asked), strict=True):
        assert np.array_equal(ours, theirs)
    assert np.array_equal(stored.vectors, live[live.index_to_key])
    if model.settings.model.senses:
        for word in live.index_to_key[::20]:
            assert [s.to_json() for s in stored.senses.of(word)] == [
                s.to_json() for s in live.senses.of(word)
            ]
            query = word, "t2w2", ["t1w1", word, "t4w4", "unseen"], ["t2w3"]
            assert stored.senses.similarities(*query) == live.senses.similarities(*query)


def test_an_evicted_token_leaves_nothing_behind(kind):
    model = kind.new(max_vocab_size=256, half_life=5000)
    for seed in range(3):
        feed(model, with_secret(seed))
    (slot,) = model.lookup([SECRET])
    if model.kind == "graph":  # it gives up only nodes without edges, and only when it needs their room
        model.remove_nodes([SECRET])
        model.erase(np.array([slot]))
    else:
        model.release(np.array([slot]))
    assert_nothing_left(model, SECRET, slot)
    feed(model, [[SECRET, "t1w1"]])
    assert model.wv.get_vecattr(SECRET, "count") == 1


def test_a_full_vocabulary_gives_way_to_new_tokens(kind):
    model = trained(kind, max_vocab_size=256, half_life=5000)
    if model.kind == "graph":
        model.remove_nodes(model.wv.index_to_key)
    for seed in range(12):
        feed(model, [[f"{word}new" for word in record] for record in topical(500, seed=seed)])
    new = [token for token in model.wv.index_to_key[:200] if token.endswith("new")]
    assert len(new) == 200
    assert len(model.vocabulary) <= 256
    assert (
        np.mean(
            [model.wv.most_similar(word, topn=1, restrict_vocab=200)[0][0][:2] == word[:2] for word in new]
        )
        > 0.9
    )


def test_a_forgotten_token_is_gone_and_stays_out(kind, tmp_path):
    model = kind.new()
    for seed in range(3):
        feed(model, with_secret(seed))
    (slot,) = model.lookup([SECRET])
    model.forget([SECRET])
    assert_nothing_left(model, SECRET, slot)
    assert SECRET not in model.wv
    model.save(tmp_path)
    model = kind.cls.load(tmp_path)
    feed(model, with_secret(4))
    assert not model.wv.has_index_for(SECRET)
    assert topic_purity(model.wv) > 0.9


def test_empty_and_tiny_batches(kind, tmp_path):
    model = kind.new()
    for records, published in [
        ([], 0),
        ([[]], 0),
        ([["a", "b"]], 2),
        ([], 2),
        *[([["b", "c"], ["a"]], 3)] * 30,
    ]:
        feed(model, records)
        assert len(model.wv) == published
        assert np.isfinite(model.wv.vectors).all()
    assert {token for token, _ in model.wv.most_similar("a")} == {"b", "c"}


def test_an_empty_model_can_be_saved_and_continued(kind, tmp_path):
    kind.new().save(tmp_path)
    assert "a" not in load_vectors(tmp_path)
    loaded, fresh = kind.cls.load(tmp_path, workers=1), kind.new()
    for model in (loaded, fresh):
        feed(model, topical(300))
    assert not differences(loaded, fresh)


@pytest.mark.parametrize("change", [{"vector_size": 8}, {"own_rows": 77}])
def test_it_refuses_to_go_on_with_other_rows(kind, change, tmp_path):
    kind.new().save(tmp_path)
    with pytest.raises(ConfigError, match=next(iter(change))):
        kind.cls.load(tmp_path, **change)


def test_forget_takes_a_lone_id_and_any_normal_form(kind):
    model = kind.new()
    feed(model, [["a", "b", "17", "caf\u00e9"]])
    model.forget(17)
    model.forget("cafe\u0301")
    assert sorted(model.wv.index_to_key) == ["a", "b"]
