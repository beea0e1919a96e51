"""What tests in several folders need."""

import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

COMMAND = [sys.executable, "-m", "streamw2v"]


def cli(*arguments, check=True, **options):
    """Run the command line in its own process."""
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)
    if check:
        assert done.returncode == 0, done.stderr
    return done


def require(*programs):
    """Skip the test if one of them is not installed, or fail it in CI."""
    if missing := [program for program in programs if not shutil.which(program)]:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"needs {' and '.join(missing)}")


def wait_until(condition, timeout=60):
    """Give the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def topical(records, topics=10, words=20, length=12, seed=0):
    """Token lists that each keep to one topic: `t3w7` is word 7 of topic 3."""
    rng = np.random.default_rng(seed)
    return [
        [f"t{t}w{w}" for w in rng.integers(words, size=length)] for t in rng.integers(topics, size=records)
    ]


def topic_purity(vectors, topn=5):
    """The share of the `topical` words' neighbours that are of their own topic."""
    words = [word for word in vectors.index_to_key if word[0] == "t" and "w" in word]
    pairs = [(word, other) for word in words for other, _ in vectors.most_similar(word, topn=topn)]
    return np.mean([word.split("w")[0] == other.split("w")[0] for word, other in pairs])


def write_lines(path, records):
    path.write_text("".join(" ".join(record) + "\n" for record in records), encoding="utf-8")
    return path
