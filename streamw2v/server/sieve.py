"""An exact search that takes less from training: coarse codes rule out all but a few rows."""

import numpy as np

from streamw2v.batch import Floats, Spans
from streamw2v.kernels.sieve import encode, products
from streamw2v.vectors.table import Counts, Rows, Table, best

_LANES = 32  # rows of codes are padded to this, so that the kernel has no remainder loop
_QUERY_SCALE = 1 << 14


class SievedTable(Table):
    def __init__(self, tokens: Spans, vectors: Floats, counts: Counts | None = None) -> None:
        super().__init__(tokens, vectors, counts)
        self._codes = np.zeros((len(self), self.vector_size + -self.vector_size % _LANES), np.int8)
        self._steps = np.empty(len(self), np.float32)
        encode(vectors, self._codes, self._steps)
        self._steps *= self.inverse_norms / _QUERY_SCALE

    def nearest(self, queries: Floats, topn: int, limit: int | None = None) -> tuple[Rows, Floats]:
        if len(queries) == 1 and not limit and len(self):
            ceilings = self._ceilings(queries[0])
            floor = self._cosines(queries, best(ceilings[None], topn)[0][0]).min()  # `topn` rows reach it
            rows = np.flatnonzero(ceilings >= floor)
            if len(rows) < len(self) // 4:  # gathering more costs as much as the plain scan
                places, scores = best(self._cosines(queries, rows), topn)
                return rows[places], scores
        return super().nearest(queries, topn, limit)

    def _ceilings(self, query: Floats) -> Floats:
        """For each row, a number that its cosine cannot exceed."""
        whole = np.zeros(self._codes.shape[1], np.int16)
        whole[: self.vector_size] = np.rint(query * _QUERY_SCALE)
        ceilings = np.empty(len(self), np.float32)
        products(self._codes, whole, ceilings)
        # Rounding moved each code by at most a half, and so too each number of the query.
        ceilings += np.float32(np.abs(whole).sum() / 2 + 127 * self.vector_size)
        ceilings *= self._steps
        return ceilings

    def _cosines(self, queries: Floats, rows: Rows) -> Floats:
        return queries @ self.vectors(rows).T * self.inverse_norms[rows]
