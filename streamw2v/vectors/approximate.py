"""Approximate search: usearch's HNSW graph proposes rows, and their true cosines rank them."""

from collections.abc import Iterator

import numpy as np

from streamw2v.batch import Floats
from streamw2v.errors import require_extra
from streamw2v.vectors.archive import quantise
from streamw2v.vectors.table import Rows, Table, best, unit

_RECALL = 0.97  # aimed at on a sample, so that other queries reach 0.95
_SAMPLE = 300
_MAX_EFFORT = 4096


class ApproximateIndex:
    """How hard a search must try depends on the vectors, so that is measured when the index is built."""

    def __init__(self, table: Table) -> None:
        usearch = require_extra("usearch.index", "Approximate search")
        self._graph = usearch.Index(ndim=table.vector_size, metric="cos", dtype="i8")
        for block in table.blocks():
            self._graph.add(np.arange(block.start, block.stop), quantise(table.vectors(block))[0])
        if len(table):
            self._calibrate(table)

    def nearest(self, table: Table, queries: Floats, topn: int) -> Iterator[tuple[Rows, Floats]]:
        for query, code in zip(queries, quantise(queries)[0], strict=True):
            rows = self._graph.search(code, 2 * topn, threads=1).keys.astype(np.int64)
            places, scores = best(unit(table.vectors(rows)) @ query, topn)
            yield rows[places], scores

    def _calibrate(self, table: Table) -> None:
        queries = unit(table.vectors(np.random.default_rng(0).integers(len(table), size=_SAMPLE)))
        # The first of the eleven is the query's own row.
        last = np.array([scores[-1] - 1e-6 for _, scores in table.nearest(queries, 11)])
        self._graph.expansion_search = 32
        while self._graph.expansion_search < min(_MAX_EFFORT, len(table)):
            found = zip(self.nearest(table, queries, 11), last, strict=True)
            if np.mean([(scores[1:] >= floor).sum() / 10 for (_, scores), floor in found]) >= _RECALL:
                break
            self._graph.expansion_search = self._graph.expansion_search * 3 // 2
