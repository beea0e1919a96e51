import numpy as np
import pytest

from streamw2v.batch import Spans
from streamw2v.vectors import Table, Vectors


@pytest.fixture(scope="session")
def make():
    """Build vectors from tokens, or from how many there should be. Their lengths vary widely."""

    def build(tokens, size=16, seed=0, vectors=None):
        tokens = [f"w{i}" for i in range(tokens)] if isinstance(tokens, int) else tokens
        if vectors is None:
            rng = np.random.default_rng(seed)
            vectors = rng.normal(size=(len(tokens), size)) * rng.lognormal(size=(len(tokens), 1))
        counts = np.arange(len(tokens), 0, -1) * 7
        spans = Spans.of([token.encode() for token in tokens])
        return Vectors(Table(spans, np.asarray(vectors, np.float32), counts), min_count=5)

    return build
