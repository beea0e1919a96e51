"""What follows from changes to the graph: new counts, a first move of the vectors, and walks to train on."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Floats, Ids
from streamw2v.kernels.adjacency import Adjacency, any_edge, degree, weight_of
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.random import below, draw, uniform
from streamw2v.kernels.vocabulary import Slots
from streamw2v.kernels.walks import NOBODY


class Rows(NamedTuple):
    inputs: Floats
    outputs: Floats
    size: int  # the columns that hold the vector


@kernel
def recount(
    graph: Adjacency, changes: NDArray[Any], slots: Slots, touched: Ids, weights: NDArray[np.float64]
) -> int:
    """Make each changed node's count its degree. Lists those that differ, with weights [before, after]."""
    size = 0
    for change in changes:
        for side in range(2):
            node = change.ends[side]
            entry, count = slots[node], degree(graph, node)
            if entry.count != count:
                touched[size], weights[size, 0], weights[size, 1] = node, entry.count, count
                entry.count = entry.weight = count
                size += 1
    return size


@helper
def _approach(rows: Rows, node: int, other: int, share: float) -> None:
    for matrix in (rows.inputs, rows.outputs):
        for column in range(rows.size):
            matrix[node, column] += np.float32(share) * (matrix[other, column] - matrix[node, column])


@kernel
def pull(graph: Adjacency, changes: NDArray[Any], rows: Rows, rate: float, seed: int) -> None:
    """Move each changed node part of the way to a neighbour: the one that it gained, or one that it kept."""
    for index, change in enumerate(changes):
        for end in range(2):
            node, other = change.ends[end], change.ends[1 - end]
            if degree(graph, node):
                if change.weight < change.old:
                    other = any_edge(graph, node, draw(seed, 2 * index + end))[1]
                _approach(rows, node, other, rate * math.sqrt(change.shares[end]))


@kernel
def smooth(graph: Adjacency, middles: Ids, rows: Rows, rate: float, seed: int) -> None:
    """Move each middle that is a single node toward a neighbour, the less the more it has."""
    for index in range(len(middles)):
        node = middles[index, 0]
        if middles[index, 1] == NOBODY:
            other = any_edge(graph, node, draw(seed, index))[1]
            _approach(rows, node, other, rate / math.sqrt(degree(graph, node)))


@kernel
def plan(graph: Adjacency, changes: NDArray[Any], walks: float, quiet: float, seed: int, middles: Ids) -> int:
    """Write what to walk through into `middles` [n, 2], and return how many.

    Each end of a change earns `walks` times the root of its share. Of those, `quiet` go to random nodes.
    """
    size, nodes = 0, graph.tally[0].nodes
    owed = uniform(draw(seed, -1))
    for change in changes:
        stands = weight_of(graph, change.ends[0], change.ends[1]) > 0
        for end in range(2):
            node = change.ends[end]
            owed += walks * math.sqrt(change.shares[end]) * (degree(graph, node) > 0)
            while owed >= 1:
                bits = draw(seed, 2 * size)
                if uniform(bits) < quiet:
                    first, second = graph.live[below(bits, nodes)], NOBODY
                elif stands:
                    first, second = change.ends[0], change.ends[1]
                else:
                    first, second = node, NOBODY
                place = below(draw(seed, 2 * size + 1), size + 1)  # which keeps them all shuffled
                middles[size, 0], middles[size, 1] = middles[place, 0], middles[place, 1]
                middles[place, 0], middles[place, 1] = first, second
                size += 1
                owed -= 1
    return size
