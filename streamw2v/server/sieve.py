"""An exact search that takes less from training: coarse codes rule out all but a few rows."""

import numpy as np

from streamw2v.batch import Floats, Spans
from streamw2v.kernels import sieve
from streamw2v.vectors.table import Counts, Rows, Table

_LANES = 32  # a query is padded to a multiple of this, so that the kernel has no remainder loop
_QUERY_SCALE = 1 << 14


class SievedTable(Table):
    def __init__(self, tokens: Spans, vectors: Floats, counts: Counts | None = None) -> None:
        super().__init__(tokens, vectors, counts)
        self._codes = np.zeros(vectors.size + _LANES, np.int8)
        self._steps = np.empty(len(self), np.float32)
        sieve.encode(vectors, self._codes[:-_LANES].reshape(vectors.shape), self._steps)
        self._steps *= self.inverse_norms / _QUERY_SCALE

    def nearest(self, queries: Floats, topn: int, limit: int | None = None) -> tuple[Rows, Floats]:
        if len(queries) == 1 and not limit and 0 < topn < len(self):
            whole = np.zeros(self.vector_size + -self.vector_size % _LANES, np.int16)
            whole[: self.vector_size] = np.rint(queries[0] * _QUERY_SCALE)
            rows = np.empty(len(self), np.int64)
            rows = rows[: sieve.shortlist(self._codes, self.vector_size, self._steps, whole, topn, rows)]
            if len(rows) < len(self) // 4:  # gathering more costs as much as the plain scan
                cosines = self.vectors(rows) @ queries[0] * self.inverse_norms[rows]
                places = (-cosines).argsort(kind="stable")[None, :topn]
                return rows[places], cosines[places]
        return super().nearest(queries, topn, limit)
