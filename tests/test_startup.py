"""What a process may load before it does its work, and the kernel cache that keeps that little."""

import os
import re
import subprocess
import sys

import pytest

from tests.support import cli, topical, write_lines

KERNELS = """
import numpy as np
from streamw2v.kernels.jit import kernel

@kernel
def padded(values, size):
    result = np.zeros(size + 1)
    result[:size] = values
    return result

@kernel
def nested(values):
    return padded(values, 3)
"""
USE = """
import numba, numpy, pytest
from mine import nested, padded

assert padded(numpy.ones(2), 2).tolist() == [1, 1, 0]
with pytest.raises(ValueError, match="cannot assign slice"):
    padded(numpy.ones(2), 3)
print(padded.func.stats.cache_hits.total())
with pytest.raises(numba.TypingError, match="padded"):
    nested(numpy.ones(3))
assert padded(numpy.ones(1, int), 1).tolist() == [1, 0]
"""


def imported(*arguments):
    report = cli(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    return set(re.findall(r"^import time:.*\| +(\S+)$", report, re.MULTILINE))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("startup")
    cli("train", write_lines(folder / "text", topical(200)), "--model", folder / "model")
    return folder


def test_training_from_the_cache_loads_no_compiler_and_no_other_door(folder):
    modules = imported("train", folder / "text", "--model", folder / "second")
    assert "numba" in modules
    assert not modules & {"numba.np.arrayobj", "numba.cpython.unicode", "kafka", "fastapi", "tqdm"}


@pytest.mark.parametrize("arguments", [["similar", "t1w1"], ["info"], ["verify"]])
def test_a_query_loads_nothing_of_training(folder, arguments):
    modules = imported(arguments[0], folder / "model", *arguments[1:])
    assert "numpy" in modules and not modules & {"numba", "pydantic", "filelock"}


def test_a_cached_kernel_allocates_raises_and_lives_beside_new_ones(tmp_path):
    (tmp_path / "mine.py").write_text(KERNELS)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, "-c", USE]
    hits = [subprocess.check_output(command, cwd=tmp_path, env=environment) for _ in range(2)]
    assert list(map(int, hits)) == [0, 1]


def test_a_cache_that_cannot_be_written_is_named_and_no_other_place_is_used(tmp_path):
    (tmp_path / "file").touch()
    use = "from streamw2v.batch import Spans; from streamw2v.model.vocabulary import digests_of"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "file")}
    command = [sys.executable, "-c", f"{use}; digests_of(Spans.of([b'a']))"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert f"{tmp_path}/file/streamw2v cannot be written: set NUMBA_CACHE_DIR" in done.stderr
