"""Checks on event times, for graphs whose edges expire."""

import time
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Reject
from streamw2v.formats.edges import Edges
from streamw2v.formats.table import or_message_times
from streamw2v.kernels.edge_ops import ADD, SET_WEIGHT

_CLOCK_SKEW = 86400  # seconds


def with_sound_times(edges: Edges) -> Edges:
    """Each edge needs a time, its own or its message's. One far in the future would expire all the others."""
    # A deletion needs none, and among replayed events its message's time would expire the whole graph.
    needed = (edges.ops == ADD) | (edges.ops == SET_WEIGHT)
    stamped = or_message_times(edges.times, edges.batch, edges.records)
    edges = replace(edges, times=np.where(needed, stamped, edges.times))
    missing = needed & np.isnan(edges.times)
    future = edges.times > time.time() + _CLOCK_SKEW
    rejects = [
        Reject(record, cause, detail)
        for bad, cause, detail in [
            (missing, "missing_time", "it has no time: graph.expire_after needs a time column or field"),
            (future, "future_time", "its time is over a day ahead of this machine's: check both clocks"),
        ]
        for record in edges.records[bad].tolist()
    ]
    if not rejects:
        return edges
    return replace(select(edges, ~(missing | future)), rejects=sorted([*edges.rejects, *rejects]))


def select(edges: Edges, kept: NDArray[np.bool_]) -> Edges:
    columns = {name: getattr(edges, name)[kept] for name in ("ops", "weights", "times", "records")}
    return replace(edges, accepted=int(kept.sum()), nodes=edges.nodes.take(kept.repeat(2)), **columns)
