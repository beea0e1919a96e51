import time
from contextlib import closing
from threading import get_ident
from types import SimpleNamespace

import pytest

from streamw2v import load_vectors
from streamw2v.batch import Batch, Spans
from streamw2v.config import FilesConfig, SourceConfig, load_config
from streamw2v.daemon.ahead import ReadAhead
from streamw2v.daemon.dead_letters import DeadLetters
from streamw2v.daemon.learner import LocalLearner
from streamw2v.daemon.models import open_model
from streamw2v.errors import InputError
from tests.daemon.harness import meta, train
from tests.support import topic_purity, topical, write_lines


def test_many_workers_count_what_one_does(tmp_path):
    (folder := tmp_path / "input").mkdir()
    for number in range(30):
        write_lines(folder / f"{number:02}", topical(30_000 if number == 7 else 100, words=900, seed=number))
    for workers in (1, 16):
        train(tmp_path / str(workers), folder, f"--workers={workers}")
    for key in ("records", "tokens", "vocabulary", "positions"):
        assert meta(tmp_path / "1")[key] == meta(tmp_path / "16")[key]
    one, many = (load_vectors(tmp_path / name) for name in ("1", "16"))
    assert all(one.get_vecattr(word, "count") == many.get_vecattr(word, "count") for word in one.index_to_key)
    assert topic_purity(many) > 0.9


@pytest.mark.parametrize(
    ("name", "content"),
    [("05.gz", b"\x1f\x8b cut short"), ("05.csv", b"a,b\n1,2\n"), ("05", b"\xff\xfe\xfd bad\n" * 20_000)],
    ids=["in reading", "in decoding", "in screening"],
)
def test_no_batch_is_learned_after_a_failure(tmp_path, name, content):
    (folder := tmp_path / "input").mkdir()
    for number in (*range(5), *range(6, 12)):
        (folder / f"{number:02}").write_text(f"file {number}\n")
    (folder / name).write_bytes(content)
    with pytest.raises(InputError):
        train(tmp_path / "model", folder, "--workers=16")
    assert sorted(load_vectors(tmp_path / "model").index_to_key) == [*"01234", "file"]
    (folder / name).unlink()
    train(tmp_path / "model", folder, "--workers=16")
    assert meta(tmp_path / "model")["records"] == 11


def test_a_stop_learns_what_was_read_ahead(tmp_path):
    """A pipe would not give it again."""
    paths = [str(write_lines(tmp_path / str(number), [["file", str(number)]])) for number in range(40)]
    config = load_config(None, ["model.workers=16", "model.vector_size=16"])
    model, source = open_model(None, config), SourceConfig(files=FilesConfig(paths=paths))
    decode, decoded = model.decode, []
    model.decode = lambda batch: decoded.append(batch.records.size) or decode(batch)
    with closing(LocalLearner(source, config, model, DeadLetters(tmp_path, model))) as learner:
        learner.step(spare_work=False)
        learner.finish()
    assert 1 < model.records == sum(decoded) < 40


def test_few_huge_batches_are_read_ahead():
    records = Spans.of([bytes(16 << 20)])
    unread = [Batch(records, str, {"at": number}) for number in range(8)]
    source = SimpleNamespace(read=lambda timeout: unread.pop(0) if unread else None)
    with closing(ReadAhead(source, lambda batch: SimpleNamespace(batch=batch), 4)) as ahead:
        for number in range(8):
            assert ahead.read(0).batch.positions == {"at": number}
            time.sleep(0.02)
            assert len(unread) >= 6 - number


def test_a_tokenizer_of_the_users_stays_on_one_thread(tmp_path, monkeypatch):
    threads = set()
    monkeypatch.setattr("builtins.bound", lambda text: threads.add(get_ident()) or [text], raising=False)
    paths = [write_lines(tmp_path / str(number), [["file", str(number)]]) for number in range(5)]
    train(tmp_path / "model", *paths, "--workers=16", "--set=input.tokenizer=builtins:bound")
    assert len(threads) == 1 and meta(tmp_path / "model")["records"] == 5
