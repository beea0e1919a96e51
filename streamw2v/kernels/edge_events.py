"""Applies edge events to the graph, and logs each edge that changes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamw2v.kernels.adjacency import (
    IN,
    OUT,
    Adjacency,
    any_edge,
    degree,
    prefetch_edges,
    set_edge,
    time_of,
    weight_of,
)
from streamw2v.kernels.edge_ops import ADD, DELETE, REMOVE_NODE
from streamw2v.kernels.expiry import Expiry, pop, watch
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.random import draw

UNKNOWN, BANNED = -1, -2  # in place of a slot: a node that the vocabulary has no room for, or has forgotten

OUTCOMES = (
    "added", "repeated", "reweighted", "deleted", "expired", "node_removed",
    "self_loop", "zero_weight", "unknown_edge", "unknown_node", "too_old", "forgotten",
)  # fmt: skip
(
    _ADDED, _REPEATED, _REWEIGHTED, _DELETED, _EXPIRED, _NODE_REMOVED,
    _SELF_LOOP, _ZERO_WEIGHT, _UNKNOWN_EDGE, _UNKNOWN_NODE, _TOO_OLD, _FORGOTTEN,
) = range(len(OUTCOMES))  # fmt: skip
_UNLINKED = -1  # one of the edges of a node that is being removed

PAUSED, NEEDS_CELLS, NEEDS_QUEUE, NEEDS_SLOT = range(4)

_HEAVIEST = float(np.finfo(np.float32).max)


class Events(NamedTuple):
    ops: NDArray[np.uint8]
    ends: NDArray[np.int32]  # src, dst, src, dst ...
    weights: NDArray[np.float32]  # NaN if not given
    times: NDArray[np.float64]  # NaN if not given, which an edge that will expire cannot be


@helper
def _propose(change: Any, src: int, dst: int, weight: float) -> None:
    change.ends[OUT], change.ends[IN], change.weight = src, dst, min(weight, _HEAVIEST)


@helper
def _unlink(graph: Adjacency, node: int, change: Any) -> int:
    """Propose to delete any one edge of a node."""
    if node < 0 or degree(graph, node) == 0:
        return _UNKNOWN_NODE
    side, other = any_edge(graph, node, draw(node, degree(graph, node)))
    change.ends[side], change.ends[1 - side], change.weight = node, other, 0
    return _NODE_REMOVED if degree(graph, node) == 1 else _UNLINKED


@helper
def _judge(graph: Adjacency, events: Events, index: int, weighted: bool, cutoff: float, change: Any) -> int:
    """Say what an event means, and propose the change that it asks for."""
    op, src, dst = events.ops[index], events.ends[2 * index], events.ends[2 * index + 1]
    weight = 1.0 if np.isnan(events.weights[index]) else events.weights[index]
    if op == REMOVE_NODE:
        return _unlink(graph, src, change)
    if min(src, dst) == BANNED:
        return _FORGOTTEN
    if src == dst != UNKNOWN:
        return _SELF_LOOP
    if op == ADD and weight == 0:
        return _ZERO_WEIGHT
    old = weight_of(graph, src, dst) if min(src, dst) >= 0 else 0.0
    if op == DELETE or weight == 0:
        _propose(change, src, dst, 0.0)
        return _DELETED if old else _UNKNOWN_EDGE
    if events.times[index] <= cutoff:
        return _TOO_OLD
    _propose(change, src, dst, 1.0 if not weighted else old + weight if op == ADD else weight)
    return _ADDED if not old else _REPEATED if op == ADD else _REWEIGHTED


@kernel
def apply_events(
    graph: Adjacency,
    expiry: Expiry,
    events: Events,
    weighted: bool,
    outcomes: NDArray[np.int64],
    changes: NDArray[Any],
    done: int,
    logged: int,
) -> tuple[int, int, int]:
    """Go on from event `done` and change `logged`. Return both, and what stopped the work.

    Each turn changes at most one edge, so the work can stop after any turn and be taken up again.
    """
    clock, expires = expiry.clock[0], expiry.window < np.inf
    while done < len(events.ops) and logged < len(changes):
        prefetch_edges(graph, events.ends, done)
        change, time = changes[logged], events.times[done]
        if time > clock.now:
            clock.now = time
        cutoff = clock.now - expiry.window
        if clock.queued and expiry.heap[0].time <= cutoff:
            src, dst = expiry.heap[0].src, expiry.heap[0].dst
            if weight_of(graph, src, dst) == 0 or time_of(graph, src, dst) > cutoff:
                pop(expiry)
                continue
            _propose(change, src, dst, 0.0)
            outcome = _EXPIRED
        elif clock.horizon <= cutoff > -np.inf:
            return done, logged, NEEDS_QUEUE
        else:
            outcome = _judge(graph, events, done, weighted, cutoff, change)

        if outcome < _SELF_LOOP:
            src, dst = change.ends[OUT], change.ends[IN]
            if min(src, dst) == UNKNOWN:
                return done, logged, NEEDS_SLOT
            change.old = weight_of(graph, src, dst)
            if expires and change.old:
                time = max(time, time_of(graph, src, dst))
            if not set_edge(graph, change, time):
                return done, logged, NEEDS_CELLS
            if expires and change.weight:
                watch(expiry, time_of(graph, src, dst), src, dst)
            logged += change.weight != change.old
        if outcome != _UNLINKED:
            outcomes[outcome] += 1
            done += outcome != _EXPIRED
    return done, logged, PAUSED
