"""Tokens with their vectors, most frequent first, and the search over them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Floats, Spans

if TYPE_CHECKING:
    from streamw2v.vectors.approximate import ApproximateIndex

Rows = NDArray[np.int64]
Counts = NDArray[np.int64]

TINY = np.finfo(np.float32).tiny

_BLOCK_ROWS = 1 << 14
_QUERIES = 64  # searched at once
_SCANS_PER_DICT = 32  # building `key_to_index` takes about as long as this many scans


class Table:
    """Never changes, and works out what it needs on first use, so opening one costs nothing."""

    def __init__(self, tokens: Spans, vectors: NDArray[Any], counts: Counts | None = None) -> None:
        self.tokens = tokens
        self.counts = counts  # None where the file that they came from has none
        self.index: ApproximateIndex | None = None
        self.vector_size: int = vectors.shape[1]
        self._stored = np.asarray(vectors).view()
        self._stored.flags.writeable = False
        self._scans = 0

    def __len__(self) -> int:
        return len(self._stored)

    def vectors(self, rows: int | slice | Rows = slice(None)) -> Floats:
        return self._stored.take(rows, axis=0) if isinstance(rows, np.ndarray) else self._stored[rows]

    def blocks(self, stop: int | None = None) -> Iterator[slice]:
        """Divide the rows, so that work on all of them needs little memory."""
        stop = len(self) if stop is None else stop
        return (slice(start, min(start + _BLOCK_ROWS, stop)) for start in range(0, stop, _BLOCK_ROWS))

    @cached_property
    def index_to_key(self) -> list[str]:
        return self.tokens.strings()

    @cached_property
    def key_to_index(self) -> dict[str, int]:
        self._scans = _SCANS_PER_DICT
        return dict(zip(self.index_to_key, range(len(self)), strict=True))

    @cached_property
    def inverse_norms(self) -> Floats:
        result = np.empty(len(self), np.float32)
        for block in self.blocks():
            result[block] = 1 / _norms(self.vectors(block))
        return result

    def row_of(self, token: str) -> int:
        """A token's row, or -1. A few look-ups scan the bytes; more of them earn a dictionary."""
        if self._scans >= _SCANS_PER_DICT:
            return self.key_to_index.get(token, -1)
        self._scans += 1
        return self._scan(token)

    def rows_of(self, tokens: Sequence[str]) -> Rows:
        few = self._scans + len(tokens) < _SCANS_PER_DICT
        rows = map(self.row_of, tokens) if few else map(self.key_to_index.get, tokens, repeat(-1))
        return np.fromiter(rows, np.int64, len(tokens))

    def _scan(self, token: str) -> int:
        wanted = token.encode(errors="surrogatepass")
        data, starts, ends = self.tokens
        rows = np.flatnonzero(ends - starts == len(wanted))
        for at, byte in enumerate(wanted):
            rows = rows[data[starts[rows] + at] == byte]
            if not len(rows):
                break
        return int(rows[0]) if len(rows) else -1

    def tokens_at(self, rows: Rows) -> list[str]:
        if self._scans < _SCANS_PER_DICT:
            return self.tokens.take(rows).strings()
        return list(map(self.index_to_key.__getitem__, rows.tolist()))

    def cosines(self, queries: Floats, limit: int | None = None) -> Floats:
        """[query, row] for unit-length queries and the first `limit` rows."""
        scores = self._products(queries, min(limit or len(self), len(self)))
        scores *= self.inverse_norms[: scores.shape[1]]
        return scores

    def _products(self, queries: Floats, size: int) -> Floats:
        return queries @ self.vectors(slice(size)).T

    def nearest(self, queries: Floats, topn: int, limit: int | None = None) -> tuple[Rows, Floats]:
        """[query, rank]: the best of the first `limit` rows for each unit-length query, and their cosines."""
        if self.index is not None and not limit and (found := self.index.nearest(self, queries, topn)):
            return found
        if len(queries) <= _QUERIES:
            return best(self.cosines(queries, limit), topn)
        parts = (
            self.nearest(queries[at : at + _QUERIES], topn, limit) for at in range(0, len(queries), _QUERIES)
        )
        rows, scores = zip(*parts, strict=True)
        return np.concatenate(rows), np.concatenate(scores)


def best(scores: Floats, topn: int) -> tuple[Rows, Floats]:
    """For each row of `scores`, the places of the highest, and of equals the earliest, and their values."""
    count, size = scores.shape
    topn, groups = min(topn, size), min(128 + 8 * topn, size)
    if not (topn and count):
        return np.empty((count, topn), np.int64), scores[:, :topn]
    # The peaks of `topn` groups reach the floor, so the winners do. Few others do, and only they are sorted.
    peaks = scores[:, : size - size % groups].reshape(count, -1, groups).max(axis=1)
    peaks.partition(-topn)
    places = (scores >= peaks[:, -topn, None]).ravel().nonzero()[0]
    values = scores.take(places)
    if count == 1:
        order = (-values).argsort(kind="stable")[None, :topn]
        return places[order], values[order]
    firsts = places.searchsorted(np.arange(count) * size)
    order = np.lexsort((-values, places // size))[firsts[:, None] + np.arange(topn)]
    return places[order] % size, values[order]


def unit(vectors: Floats) -> Floats:
    """Scale one vector, or each row, to length 1. Zeros stay zeros."""
    return vectors / _norms(vectors)[..., None]


def cosines_of(vectors: Floats, direction: Floats) -> Floats:
    """Each row's cosine with a unit-length vector."""
    cosines: Floats = np.vecdot(vectors, direction) / _norms(vectors)
    return cosines


def _norms(vectors: Floats) -> Floats:
    norms: Floats = np.sqrt(np.vecdot(vectors, vectors) + TINY)
    return norms
