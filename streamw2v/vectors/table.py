"""Tokens with their vectors, most frequent first, and the search over them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Floats, Spans

if TYPE_CHECKING:
    from streamw2v.vectors.approximate import ApproximateIndex

Rows = NDArray[np.int64]
Counts = NDArray[np.int64]

_BLOCK_ROWS = 1 << 14
_MAX_SCORES = 1 << 25  # held at once while a batch is searched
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
        return self.tokens.size

    def vectors(self, rows: slice | Rows = slice(None)) -> Floats:
        return self._stored[rows]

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
            result[block] = _inverse_norms(self.vectors(block))
        return result

    def rows_of(self, tokens: Sequence[str]) -> Rows:
        """Each token's row, or -1. A few look-ups scan the bytes; more of them earn a dictionary."""
        self._scans += len(tokens)
        if self._scans < _SCANS_PER_DICT:
            return np.array([self._scan(token) for token in tokens], np.int64)
        rows = self.key_to_index
        return np.array([rows.get(token, -1) for token in tokens], np.int64)

    def _scan(self, token: str) -> int:
        wanted = token.encode(errors="surrogatepass")
        data, starts, ends = self.tokens
        rows = np.flatnonzero(ends - starts == len(wanted))
        for at, byte in enumerate(wanted):
            rows = rows[data[starts[rows] + at] == byte]
            if not len(rows):
                break
        return int(rows[0]) if len(rows) else -1

    def cosines(self, queries: Floats, limit: int | None = None) -> Floats:
        """[query, row] for unit-length queries and the first `limit` rows."""
        size = min(limit or len(self), len(self))
        scores = np.empty((len(queries), size), np.float32)
        for block in self.blocks(size):
            np.matmul(queries, self.vectors(block).T, out=scores[:, block])
            scores[:, block] *= self.inverse_norms[block]
        return scores

    def nearest(self, queries: Floats, topn: int, limit: int | None = None) -> Iterator[tuple[Rows, Floats]]:
        """For each unit-length query, the best of the first `limit` rows and their cosines."""
        if self.index is not None and not limit:
            return self.index.nearest(self, queries, topn)
        step = max(1, _MAX_SCORES // max(1, min(limit or len(self), len(self))))
        parts = (self.cosines(queries[at : at + step], limit) for at in range(0, len(queries), step))
        return (best(scores, topn) for part in parts for scores in part)


def best(scores: Floats, topn: int) -> tuple[Rows, Floats]:
    """The places of the highest scores, highest and then earliest first, and those scores."""
    groups = 256 + 8 * topn
    depth = len(scores) // groups
    floor = -np.inf
    if depth:
        # `topn` groups reach this floor, so the winners do; few others do, and only they are sorted.
        floor = np.partition(scores[: depth * groups].reshape(depth, groups).max(axis=0), -topn)[-topn]
    rows = np.flatnonzero(scores >= floor)
    rows = rows[np.argsort(-scores[rows], kind="stable")[:topn]]
    return rows, scores[rows]


def unit(vectors: Floats) -> Floats:
    """Scale one vector, or each row, to length 1. Zeros stay zeros."""
    return vectors * _inverse_norms(vectors)[..., None]


def _inverse_norms(vectors: Floats) -> Floats:
    inverse: Floats = 1 / np.sqrt(np.maximum(np.vecdot(vectors, vectors), np.finfo(np.float32).tiny))
    return inverse
