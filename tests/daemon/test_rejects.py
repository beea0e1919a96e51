import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from streamw2v.batch import Batch, Decoded, Reject, Spans
from streamw2v.daemon import dead_letters as dead_letter_module
from streamw2v.daemon.dead_letters import DeadLetters
from streamw2v.daemon.screen import Screen
from streamw2v.errors import InputError
from streamw2v.snapshots import has_snapshot
from tests.daemon.harness import daemon, dead_letters, file_size_limit, meta, train

GOOD, BAD = b'{"body": "red green blue"}\n', b'{"text": "one two"}\n'
JSONL = "--format=jsonl", "--field=body"


def decoded(pattern):
    """A batch with a good record for each ".", a bad one for each "x" and a tombstone for each "t"."""
    causes = {"x": "invalid_json", "t": "tombstone"}
    rejects = [Reject(i, causes[mark], "mend it") for i, mark in enumerate(pattern) if mark in causes]
    records = Spans.of([b"" if mark == "t" else mark.encode() for mark in pattern])
    return Decoded(Batch(records, "record {}".format), pattern.count("."), rejects)


def test_bad_records_are_counted_kept_and_summed_up(tmp_path):
    (tmp_path / "news").write_bytes(GOOD + BAD + b"{oops\n" + GOOD + b'{"body": "\xff"}\n' + BAD)
    said = train(tmp_path / "model", tmp_path / "news", *JSONL).stderr
    causes = {"missing_field": 2, "invalid_json": 1, "invalid_utf8": 1}
    assert meta(tmp_path / "model")["rejected_by_cause"] == causes
    kept = {entry["position"].split()[-1]: entry["record"] for entry in dead_letters(tmp_path / "model")}
    assert kept == {
        "2": BAD.decode().strip(),
        "3": "{oops",
        "5": '{"body": "\\xff"}',
        "6": BAD.decode().strip(),
    }
    assert "news line 2" in said and "line 6" not in said and "input.field" in said
    assert "2 missing_field" in said
    assert (tmp_path / "model/rejected.jsonl").stat().st_mode & 0o077 == 0


def test_a_burst_of_thousands_goes_through(tmp_path):
    (tmp_path / "news").write_bytes(GOOD * 500 + BAD * 9000 + GOOD * 1000 + BAD * 3000)
    train(tmp_path / "model", tmp_path / "news", *JSONL)
    assert [meta(tmp_path / "model")[key] for key in ("records", "rejected")] == [1500, 12_000]


def test_a_small_file_that_is_rejected_whole_can_be_read_once_the_setting_is_mended(tmp_path):
    model = tmp_path / "model"
    for name, content in {"a": GOOD * 100, "b": BAD * 3, "c": GOOD * 100}.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=r"3 of 3 records .* missing_field.* line 1"):
        train(model, tmp_path / "b", *JSONL)
    assert not has_snapshot(model)
    with pytest.raises(InputError, match="3 of 3 records"):
        train(model, *(tmp_path / name for name in "abc"), *JSONL)
    train(model, tmp_path / "b", "--field=text")
    assert [meta(model)[key] for key in ("records", "rejected")] == [103, 0]
    assert not dead_letters(model)


def test_one_bad_line_added_to_a_file_is_no_wrong_setting(tmp_path):
    for content in GOOD, GOOD + BAD:
        (tmp_path / "news").write_bytes(content)
        train(tmp_path / "model", tmp_path / "news", *JSONL)
    assert meta(tmp_path / "model")["rejected"] == 1


def test_a_daemon_stops_before_a_long_stretch_and_can_be_told_to_pass_it(tmp_path):
    with daemon(tmp_path, "input={format: jsonl, field: body}", "snapshot.every=50ms") as running:
        running.append(GOOD * 100)
        running.wait_for_log("100 records")
        running.append(BAD * 25_000)
        assert running.process.wait(60) == 1
    assert "missing_field, starting at" in running.log() and "Traceback" not in running.log()
    assert [meta(running.model)[key] for key in ("records", "rejected")] == [100, 0]
    train(running.model, tmp_path / "input", "--set=rejects.stop_after=never")
    assert [entry["n"] for entry in dead_letters(running.model)] == list(range(1, 25_001))


@pytest.mark.parametrize("seed", range(20))
def test_batch_sizes_do_not_decide_what_stops(seed):
    rng = np.random.default_rng(seed)

    def admitted(pattern):
        screen, cuts = Screen(1000, finite=False), sorted(rng.integers(len(pattern), size=rng.integers(60)))
        for start, end in zip([0, *cuts], [*cuts, None], strict=True):
            for released in screen.admit(decoded(pattern[start:end])):
                yield released.batch.records.size

    passing = "." * 50 + "x" * 999 + "." * 60 + "t" * 3000 + "xxxxxxxxx." * 200
    assert sum(admitted(passing)) == len(passing)
    sizes = []
    with pytest.raises(InputError, match="invalid_json"):
        sizes.extend(admitted("." * 500 + ("x" * 99 + ".") * 14 + "." * 500))
    assert sum(sizes) <= 500 + 125


def test_a_good_record_ends_a_burst_on_a_quiet_stream():
    screen = Screen(1000, finite=False)
    assert not screen.admit(decoded("." * 50 + "x" * 500)) and not screen.caught_up()
    assert not screen.admit(decoded("xxx.")) and len(screen.caught_up()) == 2
    assert screen.admit(decoded("ttt"))


@pytest.mark.parametrize("size", [1, 7, 100])
def test_stray_good_records_do_not_carry_a_slow_stream_past_a_wrong_setting(size, caplog):
    screen, pattern, passed = Screen(5000, finite=False), "." * 100 + ("x" * 99 + ".") * 100, 0
    with pytest.raises(InputError, match="invalid_json"):
        for at in range(0, len(pattern), size):
            released = screen.admit(decoded(pattern[at : at + size])) + screen.caught_up()
            passed += sum(batch.batch.records.size for batch in released)
    assert passed <= 310 and 1 <= caplog.text.count("Learning waits") <= 2


def test_a_few_good_records_in_a_row_end_a_burst_that_had_strays():
    screen = Screen(20_000, finite=False)
    assert not screen.admit(decoded("x" * 3000 + "." + "x" * 3000))
    released = [len(screen.admit(decoded(".")) + screen.caught_up()) for _ in range(6)]
    assert released == [0, 0, 0, 0, 6, 1]


def test_held_batches_are_bounded_in_bytes_too():
    screen = Screen(1000, finite=False)
    large = replace(decoded("x"), batch=Batch(Spans.of([bytes(10 << 20)]), str))
    with pytest.raises(InputError, match="invalid_json"):
        for _ in range(30):
            assert not screen.admit(large)


def test_dead_letters_are_bounded_and_rewind_to_any_snapshot(tmp_path, monkeypatch):
    monkeypatch.setattr(dead_letter_module, "FILE_BYTES", 2000)
    letters, batch = DeadLetters(tmp_path), decoded("x" * 40)
    for _ in range(5):
        letters.add(batch.batch, batch.rejects)
    assert [path.stat().st_size <= 2000 for path in tmp_path.iterdir()] == [True, True]
    first = dead_letters(tmp_path)[0]["n"]
    with letters.path.open("ab") as file:
        file.write(b'{"n": 201, "cut sho')
    for total in range(200, first - 2, -1):
        DeadLetters(tmp_path).rewind(Counter(invalid_json=total))
        assert [entry["n"] for entry in dead_letters(tmp_path)] == list(range(first, total + 1))


def test_dead_letters_outlast_a_full_disk(tmp_path):
    letters, batch = DeadLetters(tmp_path), decoded("x" * 40)
    with file_size_limit(7000):
        for _ in range(3):
            letters.add(batch.batch, batch.rejects)
        with pytest.raises(OSError):
            letters.flush()
    letters.flush()
    assert [entry["n"] for entry in dead_letters(tmp_path)] == list(range(1, 121))


def test_erasing_finds_a_token_however_a_bad_record_spells_it(tmp_path):
    name = "Hello ZOË-7"
    records = [
        name.encode(),
        name.encode("cp1252"),
        name.encode("utf-16"),
        json.dumps(name).encode(),
        b"other",
    ]
    letters = DeadLetters(tmp_path)
    letters.add(Batch(Spans.of(records), str), [Reject(i, "invalid_json", "") for i in range(5)])
    letters.erase(["zoë-7"])
    assert [entry["record"] for entry in dead_letters(tmp_path)] == [None] * 4 + ["other"]
    assert letters.path.stat().st_mode & 0o077 == 0
