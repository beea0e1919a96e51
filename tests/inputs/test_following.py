import gzip
import os
import random
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from streamw2v.snapshots import has_snapshot, open_snapshot
from streamw2v.sources import files, open_file, tracker
from tests.inputs.reading import Reading
from tests.support import COMMAND, cli, wait_until


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(files, "POLL", 0)
    monkeypatch.setattr(files, "_REST", 0)
    monkeypatch.setattr(open_file, "SETTLE", -1)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "app.log"


def append(path, text):
    with path.open("ab") as file:
        file.write(text if isinstance(text, bytes) else text.encode())


def test_a_half_written_line_waits_for_its_end_also_across_a_restart(log, monkeypatch, caplog):
    monkeypatch.setattr(tracker, "PATIENCE", -1)
    reading = Reading()
    with reading.open(log, follow=True) as source:
        assert reading.catch_up() == []
        append(log, b"one\ncaf\xc3")
        assert reading.catch_up() == ["one"]
        assert source.status().lag == {str(log): 4}
        assert caplog.text.count("until it has a line end") == 1
    with reading.open(log, follow=True) as source:
        assert reading.catch_up() == []
        append(log, b"\xa9\n")
        assert reading.catch_up() == ["café"]
        assert source.status().lag == {str(log): 0}


@pytest.mark.parametrize("new_name", ["app.log.1", ".out-of-sight"])
@pytest.mark.parametrize("whole_folder", [False, True])
def test_a_renamed_file_is_finished_and_its_successor_is_new(log, new_name, whole_folder):
    reading = Reading()
    append(log, "same\n")
    with reading.open(log.parent if whole_folder else log, follow=True):
        assert reading.catch_up() == ["same"]
        old = log.rename(log.with_name(new_name))
        append(log, "same\n")
        assert reading.catch_up() == ["same"]
        append(old, "late\nunended")
        assert reading.catch_up() == ["late", "unended"]


def test_rotation_while_stopped_loses_nothing_and_older_logs_stay_unread(log):
    reading = Reading()
    append(log, "one\n")
    append(log.with_name("app.log.2"), "ancient\n")
    with reading.open(log, follow=True):
        assert reading.catch_up() == ["one"]
    log.with_name("app.log.1.gz").write_bytes(gzip.compress(b"one\ntwo\n"))
    log.write_text("three\n")
    with reading.open(log, follow=True):
        assert reading.catch_up() == ["two", "three"]


def test_truncation_is_noticed_even_if_the_file_has_grown_back(log):
    reading = Reading()
    with reading.open(log, follow=True):
        for content in "one\n", "other and longer\n", "x\n", "", "x\n":
            log.write_text(content)
            assert reading.catch_up() == content.split()


def test_a_copy_taken_before_the_last_lines_were_read_is_not_read_again(log):
    reading = Reading()
    with reading.open(log.parent, follow=True):
        append(log, "line\n" * 2000)
        assert len(reading.catch_up()) == 2000
        shutil.copy(log, log.with_name(".copy"))
        append(log, "more\n")
        assert reading.catch_up() == ["more"]
        log.with_name(".copy").rename(log.with_name("app.log.1"))
        log.write_text("next\n")
        assert reading.catch_up() == ["next"]


def test_copies_and_archives_wait_until_they_are_whole(log, monkeypatch, caplog):
    monkeypatch.setattr(open_file, "SETTLE", 1000)
    content, reading = b"line\n" * 3000, Reading()
    packed = gzip.compress(b"packed\n")
    with reading.open(log.parent, follow=True):
        append(log, content)
        assert len(reading.catch_up()) == 3000
        append(log.with_name("app.log.1"), content[:8000])
        append(log.with_name("new.gz"), packed[:15])
        assert reading.catch_up() == []
        append(log.with_name("app.log.1"), content[8000:])
        assert not caplog.records
        monkeypatch.setattr(open_file, "SETTLE", -1)
        assert reading.catch_up() == []
        assert caplog.text.count("new.gz is cut short") == 1
        append(log.with_name("new.gz"), packed[15:])
        assert reading.catch_up() == ["packed"]


def test_more_files_are_followed_than_are_kept_open(tmp_path, monkeypatch):
    monkeypatch.setattr(tracker, "MAX_OPEN", 2)
    reading, names = Reading(), list("abcde")
    with reading.open(tmp_path, follow=True):
        for round in "012":
            for name in names:
                append(tmp_path / name, f"{round}\n{name}")
            assert len(reading.catch_up()) == 5
    assert reading.records == 15


@pytest.mark.parametrize("seed", [*range(6), 290])
def test_each_line_comes_once_through_random_rotations_and_restarts(log, seed):
    rng, reading = random.Random(seed), Reading()
    written, read, generation = [], [], 0
    for _ in range(6):
        with reading.open(log.parent, follow=True):
            for _ in range(12):
                written.append(f"w{len(written)}")
                append(log, written[-1] + "\n")
                older = log.with_name(f"app.log.{generation}")
                action = rng.choice(["rename", "copytruncate", "compress", "read", "read", "step", "step"])
                if action == "rename":
                    log.rename(older)
                elif action == "copytruncate":
                    shutil.copy(log, older)
                    os.truncate(log, 0)
                elif action == "compress":
                    older.with_name(older.name + ".gz").write_bytes(gzip.compress(log.read_bytes()))
                    log.unlink()
                elif action == "step":
                    read += [word for line in reading.step(0) or [] for word in line]
                else:
                    read += reading.catch_up()
                generation += 1
    with reading.open(log.parent, follow=True):
        read += reading.catch_up()
    assert sorted(read) == sorted(written)


def test_a_pipe_gives_whole_lines_and_keeps_to_the_timeout(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reading = Reading()
    with reading.open(tmp_path / "pipe") as source:
        assert reading.step(0.01) is None
        with (tmp_path / "pipe").open("wb", buffering=0) as pipe:
            pipe.write(b"one\ntw")
            assert reading.step(10) == [["one"]]
            assert reading.step(0.01) is None
            pipe.write(b"o")
        assert reading.step(10) == [["two"]]
        assert reading.step(10) is None
        assert source.exhausted
    assert reading.positions == {}


def test_standard_input(tmp_path):
    cli("train", "-", "--model", tmp_path, "--format=csv", "--set=input.field=t", input="n,t\n1,a b\n2,c")
    meta = open_snapshot(tmp_path, verify=True).meta
    assert (meta["records"], meta["tokens"]) == (2, 3)


def test_the_sample_config_follows_a_folder(tmp_path):
    config, model = Path(__file__).parents[2] / "configs/files.yaml", tmp_path / "models/inbox"
    command = [*COMMAND, "run", config, "--set=snapshot.every=100ms", "--set=http.port=0"]
    with subprocess.Popen(command, cwd=tmp_path) as daemon:
        try:
            (tmp_path / "inbox").mkdir()
            append(tmp_path / "inbox/notes.txt", "Plain text\n")
            append(tmp_path / "inbox/news.jsonl", '{"body": "And some JSON"}\n')
            wait_until(lambda: has_snapshot(model) and open_snapshot(model, verify=False).meta["tokens"] == 5)
            daemon.send_signal(signal.SIGTERM)
            assert daemon.wait(60) == 0
        finally:
            daemon.kill()
