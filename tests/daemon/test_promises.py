"""Promises about a long life, which no single part can keep alone."""

import re
import sys
from pathlib import Path

import pytest

from streamw2v.snapshots import open_snapshot
from tests.daemon.harness import daemon, train


def memory(running, field):
    if sys.platform != "linux":
        pytest.skip("reads /proc")
    status = Path(f"/proc/{running.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) << 10


def test_memory_and_snapshots_stay_flat_under_endless_new_tokens(tmp_path):
    def feed(first, last):
        """Each record is ten new tokens of 64 bytes. Gives the daemon's memory and its snapshot's size."""
        running.append(
            b"".join(b"%064d " * 10 % tuple(range(n, n + 10)) + b"\n" for n in range(first, last, 10))
        )
        running.wait_for_log(f"{last:,} tokens")
        arrays = open_snapshot(running.model, verify=False).arrays
        return memory(running, "VmRSS"), sum(array.nbytes for array in arrays.values())

    with daemon(tmp_path, "snapshot.every=50ms", "model.replay_size=50000", "model.window=1") as running:
        early, late = feed(0, 150_000), feed(150_000, 600_000)
    assert late[0] < early[0] + 20e6 and late[1] < 1.2 * early[1]


def test_room_for_tokens_takes_no_memory_until_they_come(tmp_path):
    with daemon(tmp_path, "snapshot.every=50ms", "model.max_vocab_size=10000000") as running:
        running.append(b"one two three\n")
        running.wait_for_log("Saved snapshot")
        assert memory(running, "VmHWM") < 600e6  # the slots alone would take 640 MB


def test_a_secret_in_the_config_reaches_no_snapshot(tmp_path):
    (tmp_path / "text").write_text("one two three\n")
    train(tmp_path / "model", tmp_path / "text", "--set=http.token=hunter2-hunter2-hunter2")
    assert not any(b"hunter2" in path.read_bytes() for path in (tmp_path / "model").rglob("*.*"))
