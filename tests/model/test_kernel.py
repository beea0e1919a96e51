import os
import subprocess
import sys

import numpy as np
import pytest

from streamw2v.batch import offsets_of
from streamw2v.kernels import sgns
from streamw2v.kernels.rows import ENERGY, Layout
from tests.model import twin
from tests.support import cli, topical, write_lines


def check_against_twin(size, negative, window, seed):
    rng = np.random.default_rng(seed)
    layout, rule = Layout(size, negative), sgns.Rule(window, negative, 0.6, 0.02, 0.5, 0.7)
    matrices = np.zeros((2, 40, layout.stride), np.float32)
    matrices[:, :, :size] = rng.normal(0, size**-0.25 / 2, (2, 40, size))
    matrices[:, :, ENERGY] = 10 ** rng.uniform(1.3, 3.5, (2, 40))
    offsets = offsets_of(rng.choice([0, 1, 2, 3, 9, 30], 12))
    ids = (rng.zipf(1.3, offsets[-1]) % 40).astype(np.int32)
    noise = rng.integers(40, size=sgns.noise_needed(len(ids), rule), dtype=np.int32)
    before, expected = matrices.copy(), matrices.astype(np.float64)

    sgns.learn(layout, matrices[0], matrices[1], ids, offsets, noise, rule, seed, -1)
    twin.learn(size, layout.targets, *expected, ids, offsets, noise, rule, seed)

    assert np.abs(expected - before)[:, :, :size].max() > 0.05
    np.testing.assert_allclose(matrices, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.kernels
@pytest.mark.parametrize(("size", "negative"), [(100, 5), (16, 5), (13, 1), (33, 20)])
def test_the_kernel_agrees_with_its_twin(size, negative):
    for seed, window in enumerate([1, 2, 5, 5, 15]):
        check_against_twin(size, negative, window, seed)


def test_so_does_the_code_for_a_cpu_without_wide_registers():
    check = "from tests.model.test_kernel import check_against_twin as check; check(21, 7, 5, 0)"
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, "-c", check], env=environment, check=True)


def test_only_the_first_process_compiles_and_it_says_so(tmp_path):
    text = write_lines(tmp_path / "text", topical(2000))
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    first, second = (cli("train", text, "--model", tmp_path / name, env=environment) for name in "ab")
    assert first.stderr.count("Compiling") == 1
    assert "Compiling" not in second.stderr
