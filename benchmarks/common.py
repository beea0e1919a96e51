"""Timing, peers and scoring that the benchmarks share."""

import json
import os
import subprocess
import sys
import time
from typing import NamedTuple

COMMAND = [sys.executable, "-m", "streamw2v"]


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def process(*command):
    """Time a whole process."""
    started = time.perf_counter()
    child = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - started
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def streamw2v(*arguments):
    return process(*COMMAND, *arguments)


def seconds(action, repeat=1):
    """The median time of calling `action`."""
    times = []
    for _ in range(repeat):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return sorted(times)[len(times) // 2]


def score_words(scorer, vectors):
    """Run a scoring script on a binary word2vec file. The script prints JSON with a "score"."""
    return json.loads(subprocess.check_output([sys.executable, scorer, vectors]))["score"]


def report(name, **figures):
    """Print one row of results."""
    shown = (
        f"{key} {value:.4g}" if isinstance(value, float) else f"{key} {value}"
        for key, value in figures.items()
    )
    print(f"{name}: {', '.join(shown)}".replace("_", " "), flush=True)
