"""Random walks that pass through a given edge or node (Grover and Leskovec 2016, "node2vec")."""

import numpy as np
from numpy.typing import NDArray

from streamw2v.kernels.adjacency import IN, OUT, Adjacency, table_of
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.neighbours import draw_neighbour, find
from streamw2v.kernels.random import draw, uniform

NOBODY = -1


@helper
def _step(graph: Adjacency, side: int, previous: int, node: int, p: float, q: float, seed: np.uint64) -> int:
    """Draw by weight, and accept with odds of 1/p for a return, 1 near `previous`, and 1/q away from it."""
    table = table_of(graph, node, side)
    if table.size == 0:
        return NOBODY
    unbiased = (p == 1 and q == 1) or previous == NOBODY or table.size == 1
    while True:
        candidate = draw_neighbour(graph.store, table, seed)
        if unbiased:
            return candidate
        if candidate == previous:
            bias = 1 / p
        elif q == 1 or find(graph.store.cells, table_of(graph, previous, side), candidate) >= 0:
            bias = 1.0
        else:
            bias = 1 / q
        if uniform(draw(seed, -2)) * max(1 / p, 1.0, 1 / q) < bias:
            return candidate
        seed = draw(seed, -3)


@kernel
def walk(
    graph: Adjacency,
    middles: NDArray[np.int32],
    reach: int,
    p: float,
    q: float,
    seed: int,
    ids: NDArray[np.int32],
    offsets: NDArray[np.int64],
) -> None:
    """Extend each of `middles` [n, 2] by `reach` steps backward and forward, or up to a dead end.

    A middle is an edge, or a node and NOBODY. `ids` has room for `n * (2 * reach + 2)` nodes.
    """
    end = offsets[0] = 0
    for index in range(len(middles)):
        start = end
        for position in (1, 0):
            if middles[index, position] != NOBODY:
                ids[end] = middles[index, position]
                end += 1
        for side in (IN, OUT):
            for _ in range(reach):
                previous = ids[end - 2] if end - start > 1 else NOBODY
                ids[end] = _step(graph, side, previous, ids[end - 1], p, q, draw(draw(seed, index), end))
                if ids[end] == NOBODY:
                    break
                end += 1
            if side == IN:
                for at in range((end - start) // 2):
                    ids[start + at], ids[end - 1 - at] = ids[end - 1 - at], ids[start + at]
        offsets[index + 1] = end
