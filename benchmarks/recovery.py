"""Recovery from SIGKILL, the pause for a snapshot, an idle daemon's CPU, and memory beside its formula.

Run: python -m benchmarks.recovery [--kills 100] [--words 1000000] [--only kills|daemon]
"""

import argparse
import json
import multiprocessing
import os
import random
import re
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.common import Client, daemon, report, seconds
from streamw2v.batch import Spans
from streamw2v.config import ModelConfig
from streamw2v.snapshots import has_snapshot, open_snapshot

# Python announces each of these file operations to an audit hook just before it happens.
STEPS = {
    "copied": ("os.mkdir", "snapshot.partial"),
    "writing arrays": ("open", "snapshot.partial/counts.npy"),
    "writing the manifest": ("open", "snapshot.partial/manifest.json"),
    "renaming": ("os.rename", "snapshot.partial"),
    "writing the pointer": ("open", "current.json.partial"),
    "moving the pointer": ("os.rename", "current.json.partial"),
    "published": ("shutil.rmtree", r"snapshot-\d+"),
    "pruning": ("os.remove", "vectors.npy"),
}
_BAD_EVERY = 500


def die_in(step, occurrence):
    """Have this process SIGKILL itself when it gets to `step` for the given time."""
    (wanted, pattern), seen = STEPS[step], count(1)

    def hook(event, arguments):
        if event == wanted and re.search(f"{pattern}$", str(arguments[0])) and next(seen) == occurrence:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)


def _command(arguments, step, moment):
    from streamw2v.cli import main

    if step == "timer":  # it starts with the first read, since there is nothing to lose before that

        def hook(event, opened):
            if event == "open" and str(opened[0]) == arguments[1]:
                timer = threading.Timer(moment, os.kill, (os.getpid(), signal.SIGKILL))
                timer.daemon = True
                timer.start()

        sys.addaudithook(hook)
    elif step:
        die_in(step, moment)
    sys.argv[1:], sys.stderr = arguments, Path(os.devnull).open("w")  # noqa: SIM115
    main()


def killed(arguments, step=None, moment=1):
    """Run a command that dies at `step`, and say whether it got that far. Forking spares it the imports."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["streamw2v.daemon.loop"])
    child = context.Process(target=_command, args=(list(map(str, arguments)), step, moment))
    child.start()
    child.join()
    assert child.exitcode in (0, -signal.SIGKILL), f"{arguments} failed"
    return child.exitcode != 0


def survive_kills(folder, kills, seed=0):
    """Kill `train` again and again. Returns the kills by step, and how many finished runs were compared."""
    rng = random.Random(seed)
    words = np.array([f"word-{n}-of-some-length-to-fill-batches".encode() for n in range(3000)], object)
    ids = np.random.default_rng(seed).zipf(1.3, (25_000, 10)) % len(words)
    lines = [
        b" ".join(words[row]) + b"\n" + b"\xff\n" * (n % _BAD_EVERY == 0) for n, row in enumerate(ids, 1)
    ]
    (folder / "corpus").write_bytes(b"".join(lines))
    train = [
        "train",
        folder / "corpus",
        "--format=tokens",
        "--workers=1",
        "--vector-size=16",
        "--min-count=1",
    ]
    train += ["--set=model.replay=0.5", "--set=snapshot.keep=1", "--model"]
    killed([*train, folder / "unbroken"])
    done, model, compared = Counter(), folder / "0", 0
    while done.total() < kills or model.exists():
        step = [*STEPS, "timer", "timer"][done.total() % (len(STEPS) + 2)] if done.total() < kills else None
        moment = rng.uniform(0, 0.5) if step == "timer" else rng.randint(1, 2)
        if killed([*train, model, "--set=snapshot.every=1ms"], step, moment):
            done[step] += 1
            if has_snapshot(model):
                _check_counts(open_snapshot(model, verify=True), words, ids)
        else:
            assert _content(model) == _content(folder / "unbroken")
            compared += 1
            model = folder / str(compared)
    return done, compared


def _check_counts(snapshot, words, ids):
    arrays, read = snapshot.arrays, ids[: snapshot.meta["records"]]
    tokens = Spans.over(arrays["tokens"], arrays["token_offsets"][:-1], arrays["token_offsets"][1:])
    assert snapshot.meta["tokens"] == read.size
    assert {tokens.at(i): n for i, n in enumerate(arrays["counts"])} == Counter(words[read.ravel()])


def _content(model):
    """All that must not depend on kills: the snapshot's bytes, and the positions of the rejected records."""
    snapshot = open_snapshot(model, verify=True)
    rejected = [json.loads(line)["position"] for line in (model / "rejected.jsonl").read_bytes().splitlines()]
    return snapshot.meta, {name: array.tobytes() for name, array in snapshot.arrays.items()}, rejected


def measure_daemon(folder, words, vector_size):
    """Fill a daemon's vocabulary and its replay history, then watch it save and rest."""
    rng = np.random.default_rng(0)
    with (folder / "corpus").open("w") as corpus:
        for _ in range(5):
            corpus.writelines(
                " ".join(f"w{n}" for n in row) + "\n" for row in rng.permutation(words).reshape(-1, 10)
            )
    config = {
        "source": {"files": {"paths": [str(folder / "corpus")], "follow": True}},
        "input": {"format": "tokens"},
        "model": {"max_vocab_size": words, "vector_size": vector_size, "replay_size": 5 * words},
        "snapshot": {"every": 2, "keep": 1},
    }
    with daemon(folder / "model", **config) as (process, port):
        metrics = Client(port).metrics
        pauses, now = [], metrics()
        while now["tokens_total"] < 5 * words or now["snapshot_unsaved"]:
            time.sleep(0.5)
            pauses.append((now := metrics())["snapshot_pause_seconds"])
        time.sleep(3)
        before = metrics()
        time.sleep(10)
        after = metrics()
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]
    size = sum(array.nbytes for array in open_snapshot(folder / "model", verify=False).arrays.values())
    state = np.ones(size - 4 * words * vector_size, np.uint8)
    report(
        f"snapshot of {words:,} words",
        longest_pause_s=max(pauses),
        plain_copy_s=seconds(state.copy),
        write_s=after["snapshot_write_seconds"],
        MB=size // 10**6,
    )
    report(
        "idle daemon",
        percent_of_a_core=10 * (after["process_cpu_seconds_total"] - before["process_cpu_seconds_total"]),
        new_snapshots=int(after["snapshot_number"] - before["snapshot_number"]),
    )
    report(
        "memory", peak_MB=int(peak) * 1024 // 10**6, formula_MB=memory_formula(words, vector_size) // 10**6
    )


def memory_formula(words, vector_size):
    """As docs/operations.md has it, for a daemon with HTTP and five tokens of replay history a word."""
    return (400 + 30 * ModelConfig().threads) * 10**6 + words * (30 * vector_size + 500) + 8 * 5 * words


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--words", type=int, default=1_000_000)
    parser.add_argument("--vector-size", type=int, default=100)
    parser.add_argument("--only", choices=["kills", "daemon"])
    arguments = parser.parse_args()
    if arguments.only != "daemon":
        with tempfile.TemporaryDirectory() as folder:
            done, compared = survive_kills(Path(folder), arguments.kills)
            report("kills survived", **done, runs_identical_to_an_unbroken_one=compared)
    if arguments.only != "kills":
        with tempfile.TemporaryDirectory() as folder:
            measure_daemon(Path(folder), arguments.words, arguments.vector_size)


if __name__ == "__main__":
    main()
