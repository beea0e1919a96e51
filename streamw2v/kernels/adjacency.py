"""A graph over vocabulary slots: each edge is a cell in the neighbour table of either end."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamw2v.kernels.jit import helper
from streamw2v.kernels.memory import prefetch
from streamw2v.kernels.neighbours import (
    AHEAD,
    Neighbours,
    assign,
    capacity_for,
    draw_neighbour,
    find,
    prefetch_cell,
    prefetch_weights,
    strength,
)
from streamw2v.kernels.random import below, mix

OUT, IN = 0, 1

TALLY = np.dtype([("nodes", "i8"), ("edges", "i8"), ("wanted", "i8")])
CHANGE = np.dtype([("ends", "i4", 2), ("old", "f4"), ("weight", "f4"), ("shares", "f4", 2)])
"""An edge's old and new weight, and the share of each end's summed weights that the difference makes."""


class Adjacency(NamedTuple):
    store: Neighbours
    sides: int  # tables for each node: two if edges are directed, or one that serves for both
    live: NDArray[np.int32]  # begins with the nodes that have an edge, in no order
    ranks: NDArray[np.int32]  # where each of them is in `live`
    tally: NDArray[Any]  # one TALLY; `wanted` is the room in cells that the last change lacked


@helper
def table_of(graph: Adjacency, node: int, side: int) -> Any:
    return graph.store.tables[node * graph.sides + side * (graph.sides - 1)]


@helper
def prefetch_tables(graph: Adjacency, node: int) -> None:
    prefetch(graph.store.tables, node * graph.sides)


@helper
def prefetch_edges(graph: Adjacency, ends: NDArray[np.int32], edge: int) -> None:
    """Start loading the cells of an edge some way after `edge` in `ends`, and the tables of one further on."""
    near, far = 2 * (edge + AHEAD), 2 * (edge + 2 * AHEAD)
    if far < len(ends):
        for side in (OUT, IN):
            prefetch_tables(graph, ends[far + side])
            table = table_of(graph, max(ends[near + side], 0), side)
            prefetch_cell(graph.store, table, ends[near + 1 - side])
            prefetch_weights(graph.store, table)


@helper
def degree(graph: Adjacency, node: int) -> int:
    return table_of(graph, node, OUT).size + (graph.sides - 1) * table_of(graph, node, IN).size  # type: ignore[no-any-return]


@helper
def any_edge(graph: Adjacency, node: int, seed: np.uint64) -> tuple[int, int]:
    """The side and the far end of a random edge of a node that has one."""
    side = OUT if below(mix(seed), degree(graph, node)) < table_of(graph, node, OUT).size else IN
    return side, draw_neighbour(graph.store, table_of(graph, node, side), seed)


@helper
def weight_of(graph: Adjacency, src: int, dst: int) -> float:
    cell = find(graph.store.cells, table_of(graph, src, OUT), dst)
    return graph.store.cells[cell].weight if cell >= 0 else 0.0


@helper
def time_of(graph: Adjacency, src: int, dst: int) -> float:
    """The time of an edge that exists. One cell has it rounded to float32 and the other has the remainder."""
    time = 0.0
    for side in (OUT, IN):
        time += graph.store.stamps[find(graph.store.cells, table_of(graph, src, side), dst)]
        src, dst = dst, src
    return time


@helper
def _enrol(graph: Adjacency, node: int, was_live: bool) -> None:
    tally = graph.tally[0]
    if not was_live:
        graph.live[tally.nodes], graph.ranks[node] = node, tally.nodes
        tally.nodes += 1
    elif degree(graph, node) == 0:
        tally.nodes -= 1
        last = graph.live[tally.nodes]
        graph.live[graph.ranks[node]], graph.ranks[last] = last, graph.ranks[node]


@helper
def set_edge(graph: Adjacency, change: Any, time: float) -> bool:
    """Take an edge from its old weight to its new one and fill in the shares, unless cells are short."""
    store, tally, old = graph.store, graph.tally[0], change.old
    growth = (change.weight > 0) - (old > 0)
    tally.wanted = 0
    for side in (OUT, IN):
        table = table_of(graph, change.ends[side], side)
        capacity = capacity_for(table, table.size + growth)
        tally.wanted += capacity if capacity != table.capacity else 0
    if store.used[0] + tally.wanted > len(store.cells):
        return False
    tally.edges += growth
    for side in (OUT, IN):
        node = change.ends[side]
        was_live = degree(graph, node) > 0
        total = max(change.weight - old, 0.0)
        for own in range(graph.sides):
            total += strength(store, table_of(graph, node, own))
        assign(store, table_of(graph, node, side), change.ends[1 - side], change.weight, time)
        time -= np.float32(time)  # type: ignore[assignment]
        _enrol(graph, node, was_live)
        change.shares[side] = abs(change.weight - old) / total
    return True
