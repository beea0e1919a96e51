import numpy as np
import pytest

from streamw2v.batch import Spans
from streamw2v.server.sieve import SievedTable
from streamw2v.vectors import unit

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("size", [1, 2, 31, 100, 300, 4096])
@pytest.mark.parametrize("spread", [1, 0.1, 0.001])
def test_it_finds_what_a_full_scan_finds(size, spread):
    """A small spread puts a cluster's rows closer together than their codes can tell apart."""
    rng = np.random.default_rng(size)
    centres = rng.standard_t(2, (20, size))
    vectors = centres[rng.integers(20, size=600)] + spread * rng.normal(size=(600, size))
    vectors = np.float32(vectors * 10 ** rng.uniform(-3, 3, (600, 1)))
    vectors[0] = 0
    table = SievedTable(Spans.of([b"x"] * 600), vectors)
    for query in unit(np.float32([*vectors[:10], *rng.normal(size=(10, size)), np.ones(size)])):
        cosines = unit(vectors) @ query
        for topn in (1, 10, 100, 700):
            [rows], [scores] = table.nearest(query[None], topn)
            np.testing.assert_allclose(scores, np.sort(cosines)[::-1][:topn], atol=1e-5)
            np.testing.assert_allclose(scores, cosines[rows], atol=1e-5)
