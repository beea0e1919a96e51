"""Finds the edges whose time is up. Only the oldest are queued: a queue of all would outweigh the graph."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamw2v.kernels.adjacency import OUT, Adjacency, table_of, time_of
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.neighbours import EMPTY

DUE = np.dtype([("time", "f8"), ("src", "i4"), ("dst", "i4")])
CLOCK = np.dtype([("now", "f8"), ("horizon", "f8"), ("queued", "i8")])


class Expiry(NamedTuple):
    window: float  # seconds that an edge lives; infinite if edges stay
    heap: NDArray[Any]  # DUE, oldest first; an entry's edge may have been renewed or deleted since
    clock: NDArray[Any]  # one CLOCK: `now` is the latest event time; edges older than `horizon` are queued


@helper
def _push(expiry: Expiry, time: float, src: int, dst: int) -> None:
    heap, at = expiry.heap, expiry.clock[0].queued
    expiry.clock[0].queued += 1
    while at > 0 and heap[(at - 1) // 2].time > time:
        heap[at] = heap[(at - 1) // 2]
        at = (at - 1) // 2
    heap[at].time, heap[at].src, heap[at].dst = time, src, dst


@helper
def pop(expiry: Expiry) -> None:
    expiry.clock[0].queued -= 1
    heap, last, at = expiry.heap, expiry.clock[0].queued, 0
    while 2 * at + 1 < last:
        child = 2 * at + 1 + (heap[2 * at + 2].time < heap[2 * at + 1].time)
        if heap[child].time >= heap[last].time:
            break
        heap[at] = heap[child]
        at = child
    heap[at] = heap[last]


@helper
def watch(expiry: Expiry, time: float, src: int, dst: int) -> None:
    """Take note of an edge's new time. It needs a place in the queue only if it came out of order."""
    clock = expiry.clock[0]
    if time >= clock.horizon:
        return
    if clock.queued < len(expiry.heap):
        _push(expiry, time, src, dst)
    else:
        clock.queued, clock.horizon = 0, -np.inf


@kernel
def queue_oldest(graph: Adjacency, expiry: Expiry, count: int) -> None:
    """Fill the empty queue with the `count` oldest edges, in one pass over the graph."""
    clock, heap = expiry.clock[0], expiry.heap
    # Times are negated at first, which puts the youngest on top, ready to make way for an older edge.
    for rank in range(graph.tally[0].nodes):
        src = graph.live[rank]
        table = table_of(graph, src, OUT)
        for cell in range(table.start, table.start + table.capacity):
            dst = graph.store.cells[cell].node
            if dst == EMPTY or (graph.sides == 1 and dst < src):
                continue
            time = time_of(graph, src, dst)
            if clock.queued == count and time < -heap[0].time:
                pop(expiry)
            if clock.queued < count:
                _push(expiry, -time, src, dst)
    clock.horizon = -heap[0].time if clock.queued == count else clock.now
    found, clock.queued = clock.queued, 0
    for at in range(found):
        _push(expiry, -heap[at].time, heap[at].src, heap[at].dst)
