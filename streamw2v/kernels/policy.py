"""What follows from changes to the graph: new counts, a first move of the vectors, and walks to train on."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Floats, Ids
from streamw2v.kernels.adjacency import Adjacency, any_edge, degree, prefetch_tables, weight_of
from streamw2v.kernels.arithmetic import add_to
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.memory import prefetch
from streamw2v.kernels.neighbours import AHEAD
from streamw2v.kernels.random import below, draw, uniform
from streamw2v.kernels.rows import Layout, prefetch_row
from streamw2v.kernels.vocabulary import Slots
from streamw2v.kernels.walks import NOBODY

Matrices = tuple[Floats, Floats]


@helper
def _coming(changes: NDArray[Any], index: int, end: int) -> int:
    """An end of the change that is due a little after this one."""
    return changes[min(index + AHEAD, len(changes) - 1)].ends[end]  # type: ignore[no-any-return]


@kernel
def recount(
    graph: Adjacency, changes: NDArray[Any], slots: Slots, touched: Ids, weights: NDArray[np.float64]
) -> int:
    """Make each changed node's count its degree. Lists those that differ, with weights [before, after]."""
    size = 0
    for index, change in enumerate(changes):
        for end in range(2):
            prefetch(slots, _coming(changes, index, end))
            prefetch_tables(graph, _coming(changes, index, end))
            node = change.ends[end]
            entry, count = slots[node], degree(graph, node)
            if entry.count != count:
                touched[size], weights[size, 0], weights[size, 1] = node, entry.count, count
                entry.count = entry.weight = count
                size += 1
    return size


@helper
def _approach(layout: Layout, matrices: Matrices, node: int, other: int, share: float) -> None:
    for matrix in matrices:
        add_to(layout, matrix[node], -share, matrix[node])
        add_to(layout, matrix[node], share, matrix[other])


@kernel
def pull(
    layout: Layout, matrices: Matrices, graph: Adjacency, changes: NDArray[Any], rate: float, seed: int
) -> None:
    """Move each changed node part of the way to a neighbour: the one that it gained, or one that it kept."""
    for index, change in enumerate(changes):
        for end in range(2):
            for matrix in matrices:
                prefetch_row(layout, matrix, _coming(changes, index, end))
            node, other = change.ends[end], change.ends[1 - end]
            if degree(graph, node):
                if change.weight < change.old:
                    other = any_edge(graph, node, draw(seed, 2 * index + end))[1]
                _approach(layout, matrices, node, other, rate * math.sqrt(change.shares[end]))


@kernel
def smooth(
    layout: Layout, matrices: Matrices, graph: Adjacency, middles: Ids, rate: float, seed: int
) -> None:
    """Move each middle that is a single node toward a neighbour, the less the more it has."""
    for index in range(len(middles)):
        node = middles[index, 0]
        if middles[index, 1] == NOBODY:
            other = any_edge(graph, node, draw(seed, index))[1]
            _approach(layout, matrices, node, other, rate / math.sqrt(degree(graph, node)))


@kernel
def plan(graph: Adjacency, changes: NDArray[Any], walks: float, quiet: float, seed: int, middles: Ids) -> int:
    """Write what to walk through into `middles` [n, 2], and return how many.

    Each end of a change earns `walks` times the root of its share. Of those, `quiet` go to random nodes.
    """
    size, nodes = 0, graph.tally[0].nodes
    owed = uniform(draw(seed, -1))
    for change in changes:
        for end in range(2):
            node = change.ends[end]
            owed += walks * math.sqrt(change.shares[end]) * (degree(graph, node) > 0)
            while owed >= 1:
                bits = draw(seed, 2 * size)
                if uniform(bits) < quiet:
                    first, second = graph.live[below(bits, nodes)], NOBODY
                elif weight_of(graph, change.ends[0], change.ends[1]) > 0:
                    first, second = change.ends[0], change.ends[1]
                else:
                    first, second = node, NOBODY
                place = below(draw(seed, 2 * size + 1), size + 1)  # which keeps them all shuffled
                middles[size, 0], middles[size, 1] = middles[place, 0], middles[place, 1]
                middles[place, 0], middles[place, 1] = first, second
                size += 1
                owed -= 1
    return size
