import numpy as np

from benchmarks.click_data import shop
from benchmarks.clicks import hit_rate, split
from streamw2v.model.sessions import SessionModel
from tests.columns.support import messages
from tests.daemon.harness import daemon, meta
from tests.support import topic_purity, topical, wait_until


def clicks(visits, length=4, **options):
    """Lines of visits that overlap in time. A visitor comes back much later, with another interest."""
    events = [
        (1_700_000_000 + 10 * visit + 30 * step, f"visitor{visit % 500}", item)
        for visit, items in enumerate(topical(visits, length=length, **options))
        for step, item in enumerate(items)
    ]
    return [f"{key},{item},{time}" for time, key, item in sorted(events)]


def new(**keywords):
    return SessionModel(**{"vector_size": 16, "workers": 1, "max_vocab_size": 1000} | keywords)


def feed(model, lines):
    for start in range(0, len(lines), 500):
        model.learn(model.decode(messages(lines[start : start + 500])))
    return model


def saved_bytes(model, folder):
    model.save(folder)
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_sessions_of_two_items_are_enough():
    model = feed(new(), clicks(20_000, length=2))
    model.end_of_input()
    assert topic_purity(model.wv) > 0.95


def test_further_epochs_do_not_spoil_what_one_pass_learns_from_few_clicks():
    past, steps = split(shop(4000, 60_000), 1800)
    model, rates = new(vector_size=100, max_vocab_size=4000), []
    model.remember()
    feed(model, [f"u{key},i{item},{time}" for key, item, time in zip(*past, strict=True)]).end_of_input()
    for epochs in (0, 9):
        for _ in range(epochs):
            list(model.epoch())
        rates.append(hit_rate(model.wv.index_to_key, model.wv.vectors, steps))
    assert rates[1] > rates[0] > 0.15


def test_an_item_that_is_only_ever_seen_alone_gets_no_vector(caplog):
    model = feed(new(min_count=1), [f"u{n},alone" for n in range(200)] + ["u,a", "u,b"])
    model.end_of_input()
    assert (sorted(model.wv.index_to_key), model.summary()["tokens"]) == (["a", "b"], 202)
    assert "one item" in caplog.text


def test_reloads_and_a_bot_count_once():
    model = feed(new(min_count=1), ["bot,a", "bot,b"] * 5000 + ["ann,c"] * 3 + ["bob,a", "bob,a", "bob,d"])
    model.end_of_input()
    published = model.published()
    assert dict(zip(published.tokens.strings(), published.counts, strict=True)) == {"a": 2, "b": 1, "d": 1}


def test_resuming_with_open_sessions_and_evictions_is_bit_identical(tmp_path):
    lines, settings = clicks(2000, words=40), {"max_events": 1200, "max_vocab_size": 300, "replay": 1}
    unbroken, resumed = feed(new(**settings), lines), new(**settings)
    for start in range(0, len(lines), 2000):
        feed(resumed, lines[start : start + 2000]).save(tmp_path)
        resumed = SessionModel.load(tmp_path, workers=1)
        assert len(resumed.open)
    for model in (unbroken, resumed):
        model.end_of_input()
    ours, theirs = resumed.capture()(), unbroken.capture()()
    assert ours.meta == theirs.meta
    assert (ours.meta["tokens"], ours.meta["open_events"], ours.meta["evictions"] > 0) == (8000, 0, True)
    assert resumed.wv.index_to_key == unbroken.wv.index_to_key
    assert np.array_equal(resumed.published().vectors, unbroken.published().vectors)
    assert np.array_equal(resumed.published().counts, unbroken.published().counts)


def test_snapshots_hold_neither_keys_nor_forgotten_items(tmp_path):
    model = feed(new(min_count=1), ["ann@example.org,kept-item", "ann@example.org,secret-item"])
    assert b"secret-item" in saved_bytes(model, tmp_path / "before")
    model.forget("secret-item")
    feed(model, ["ann@example.org,secret-item", "ann@example.org,other-item"])
    after = saved_bytes(model, tmp_path / "after")
    assert (b"kept-item" in after, b"secret" in after, b"ann@" in after) == (True, False, False)
    model.end_of_input()
    assert sorted(model.wv.index_to_key) == ["kept-item", "other-item"]


def test_a_quiet_daemon_closes_sessions(tmp_path):
    with daemon(tmp_path, "input.format=events", "sessions.gap=300ms", "http.port=0") as running:
        running.append(b"user,item\nann,tent\nbob,kettle\nann,stove\n")
        wait_until(lambda: running.get("/v1/similar?token=tent").is_success)
        assert running.stop() == 0
    summary = meta(running.model)
    assert (summary["tokens"], summary["vocabulary"], summary["open_events"]) == (3, 2, 0)
