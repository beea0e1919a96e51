import itertools

import numpy as np
import pytest

from streamw2v import StreamingWord2Vec
from streamw2v.kernels.rows import ENERGY, USUAL
from streamw2v.model import counts as counts_module
from tests.model.test_vocabulary import counts, small, zipf_records
from tests.support import topic_purity, topical


def with_word(topic, records, seed):
    """Topical records, in which "word" is one token in 1,200 and belongs to `topic`."""
    stream = topical(records, seed=seed)
    for record in [record for record in stream if record[0].startswith(f"t{topic}w")][::10]:
        record[5] = "word"
    return stream


def topic_of_word(model):
    return {token.partition("w")[0] for token, _ in model.wv.most_similar("word", topn=5)}


def batches_to_follow(model, between=lambda: None):
    for batch in range(1, 200):
        model.update(with_word(1, 1000, seed=batch))
        between()
        if topic_of_word(model) == {"t1"}:
            return batch
    return np.inf


def rehearse_all(model):
    while model.idle():
        pass
    model.finish()


def test_an_old_word_follows_a_new_meaning_about_as_fast_as_a_young_one():
    needed = []
    for age, watched in ((1, True), (100, True), (100, False)):
        model = small()
        model.update(with_word(0, 80_000, seed=0))
        assert topic_of_word(model) == {"t0"}
        for rows in (model.weights.inputs, model.weights.outputs):  # what a longer stream would add
            rows[: model.vocabulary.used, ENERGY] *= age
        if not watched:
            model.weights.outputs[: model.vocabulary.used, USUAL] = 1e6
        needed.append(batches_to_follow(model))
    young, old, unwatched = needed
    assert young <= 2 and old <= young + 2  # the alarm needs some twenty sightings
    assert unwatched >= 2 * old


def test_once_popular_dead_tokens_give_way_under_default_settings():
    model = small(max_vocab_size=300)
    model.update([[f"dead{i}" for i in range(290)]] * 1000)
    for seed in range(10):
        model.update(zipf_records(30_000, 5000, seed))
    assert not [token for token in counts(model) if token.startswith("dead")]
    assert all(f"w{i}" in model.wv for i in range(20))


@pytest.mark.parametrize(("half_life", "old_share"), [("off", 0.5), (10_000, 0.11)])
def test_counts_and_noise_fade(half_life, old_share):
    model = small(half_life=half_life, max_vocab_size=1000)
    for name in ("old", "new"):
        for _ in range(400):
            model.update([[f"{name}{i}" for i in range(100)]])
    assert set(counts(model).values()) == {400}
    assert np.mean(model.noise.table < 100) == pytest.approx(old_share, abs=0.02)


def test_unseen_tokens_expire_but_an_outage_empties_nothing(monkeypatch, tmp_path):
    now = [1e9]
    monkeypatch.setattr(counts_module.time, "time", lambda: now[0])
    model = small(expire_after="1h")
    model.update(["kept gone"])
    model.save(tmp_path)
    model = StreamingWord2Vec.load(tmp_path)
    now[0] += 86_400
    for ten_minutes in range(6):
        model.update(["kept"])
        assert ("gone" in model.wv) == (ten_minutes <= 3)
        now[0] += 600
    assert (counts(model), model.evictions) == ({"kept": 7}, 1)


@pytest.mark.parametrize("keywords", [{"replay": 4}, {"epochs": 5}])
def test_rehearsal_improves_vectors_and_counts_nothing(keywords):
    records = topical(500, topics=30, length=6)
    once, again = small(), small(replay=keywords.get("replay", 0))
    once.update(records)
    again.update(records, epochs=keywords.get("epochs", 1))
    assert (again.tokens, counts(again)) == (once.tokens, counts(once))
    assert topic_purity(again.wv) > topic_purity(once.wv) + 0.05


def test_auto_replay_keeps_nothing_without_idle_time_and_stops_at_its_cap():
    busy, quiet = small(), small(replay_size=10_000)
    quiet.expect_idle_time()
    for model in (busy, quiet):
        model.update(topical(2000))
    assert (len(busy.history), busy.idle()) == (0, False)
    np.testing.assert_array_equal(busy.wv.vectors, quiet.wv.vectors)
    assert (len(quiet.history), quiet.history.owed) == (10_000, 50_000)
    rehearse_all(quiet)
    assert not np.array_equal(busy.wv.vectors, quiet.wv.vectors)


def test_history_holds_the_latest_records_as_they_came():
    model = small(replay=0.001, replay_size=500)
    records = [[f"{number}-{i}" for i in range(1 + number % 7)] for number in range(400)]
    for at in range(0, 400, 30):
        model.update(records[at : at + 30])
    ids, offsets = model.history.sample(20_000, seed=1)
    tokens = model.vocabulary.tokens(ids).strings()
    recalled = [tokens[start:end] for start, end in itertools.pairwise(offsets)]
    assert all(" ".join(piece) in " ".join(records[int(piece[0].split("-")[0])]) for piece in recalled)
    assert sum(piece in records for piece in recalled) > 0.9 * len(recalled)
    assert set(tokens) <= set([token for record in records for token in record][-500:])


@pytest.mark.parametrize("remove", [lambda m: m.forget(["word"]), lambda m: m.release(m.lookup(["word"]))])
def test_replay_does_not_pass_a_removed_tokens_past_to_its_slots_next_holder(remove):
    model = small()
    model.expect_idle_time()
    model.update(with_word(0, 5000, seed=0))
    slot = model.lookup(["word"])
    remove(model)
    model.update([["newcomer"]])
    assert model.lookup(["newcomer"]) == slot
    before = model.weights.inputs[slot].copy()
    rehearse_all(model)
    np.testing.assert_array_equal(model.weights.inputs[slot], before)
    assert "word" not in model.wv


def rehearsed(seed):
    model = small(seed=seed)
    model.expect_idle_time()
    model.update(with_word(0, 40_000, seed=0))
    rehearse_all(model)
    return model


def test_a_young_word_follows_a_new_meaning_in_spite_of_replay():
    model = rehearsed(seed=1)
    assert batches_to_follow(model, lambda: rehearse_all(model)) < 20


@pytest.mark.parametrize("seed", [1, 2])
def test_replay_does_not_undo_the_drift_of_a_settled_word(seed):
    model = rehearsed(seed)
    for rows in (model.weights.inputs, model.weights.outputs):
        rows[model.lookup(["word"]), ENERGY] *= 100
    assert batches_to_follow(model, lambda: rehearse_all(model)) < 20
    model.history.owed = 2e6
    rehearse_all(model)
    assert topic_of_word(model) == {"t1"}


def test_nor_does_it_hold_back_words_too_rare_for_the_test_of_drift():
    def stream(shift, seed):
        records = topical(2000, topics=20, seed=seed)
        for record in records[::50]:
            record[5] = f"rare{(int(record[0][1:].split('w')[0]) - shift) % 20}"
        return records

    model = small(replay=5)
    for seed in range(30):
        model.update(stream(shift=seed >= 20, seed=seed))
    nearest = [model.wv.most_similar(f"rare{topic}", topn=1)[0][0] for topic in range(20)]
    assert sum(word.startswith(f"t{(topic + 1) % 20}w") for topic, word in enumerate(nearest)) >= 16
