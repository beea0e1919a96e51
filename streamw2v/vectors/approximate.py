"""Approximate search: usearch's HNSW graph proposes rows, and their true cosines rank them."""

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

    def nearest(self, table: Table, queries: Floats, topn: int) -> tuple[Rows, Floats] | None:
        """As `Table.nearest`, or None if the graph cannot reach that many rows."""
        proposals = [self._graph.search(code, 2 * topn, threads=1).keys for code in quantise(queries)[0]]
        if any(len(rows) < 2 * topn for rows in proposals):
            return None
        rows = np.sort(np.array(proposals, np.int64))
        places, scores = best(np.vecdot(unit(table.vectors(rows)), queries[:, None]), topn)
        return np.take_along_axis(rows, places, axis=1), scores

    def _calibrate(self, table: Table) -> None:
        queries = unit(table.vectors(np.random.default_rng(0).integers(len(table), size=_SAMPLE)))
        tenth = table.nearest(queries, 11)[1][:, -1:] - 1e-6  # the first of eleven is the query's own row
        self._graph.expansion_search = 32
        while self._graph.expansion_search < _MAX_EFFORT:
            found = self.nearest(table, queries, 11)
            if found is None or np.mean(found[1][:, 1:] >= tenth) >= _RECALL:
                break
            self._graph.expansion_search = self._graph.expansion_search * 3 // 2
