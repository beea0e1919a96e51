"""Random walks that pass through a given edge or node (Grover and Leskovec 2016, "node2vec")."""

import numpy as np
from numpy.typing import NDArray

from streamw2v.kernels.adjacency import IN, OUT, Adjacency, prefetch_tables, table_of
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.neighbours import draw_neighbour, find, prefetch_draw
from streamw2v.kernels.random import draw, uniform

NOBODY = -1
_ABREAST = 32  # walks that take each step together, so that their cache misses overlap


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


@helper
def _advance(
    graph: Adjacency, side: int, paths: NDArray[np.int32], tips: NDArray[np.int64], p: float, q: float, seed: np.uint64
) -> bool:  # fmt: skip
    """Take one step from `paths[i, tips[i]]`, to the left if `side` is IN. Returns whether any walk could."""
    way, moved = -1 if side == IN else 1, False
    for i, tip in enumerate(tips):
        prefetch_draw(graph.store, table_of(graph, paths[i, tip], side), draw(seed, i))
    for i, tip in enumerate(tips):
        node = _step(graph, side, paths[i, tip - way], paths[i, tip], p, q, draw(seed, i))
        if node != NOBODY:
            prefetch_tables(graph, node)
            paths[i, tip + way], tips[i], moved = node, tip + way, True
    return moved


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
    paths, tips = np.empty((_ABREAST, 2 * reach + 2), np.int32), np.empty((2, _ABREAST), np.int64)
    end = offsets[0] = 0
    for first in range(0, len(middles), _ABREAST):
        count = min(_ABREAST, len(middles) - first)
        for i in range(count):
            node, other = middles[first + i, 0], middles[first + i, 1]
            paths[i, reach - 1], paths[i, reach], paths[i, reach + 1] = NOBODY, node, other
            tips[IN, i], tips[OUT, i] = reach, reach + (other != NOBODY)
        for side in (IN, OUT):
            for step in range(reach):
                bits = draw(draw(seed, first), 2 * step + side)
                if not _advance(graph, side, paths, tips[side, :count], p, q, bits):
                    break
        for i in range(count):
            for at in range(tips[IN, i], tips[OUT, i] + 1):
                ids[end] = paths[i, at]
                end += 1
            offsets[first + i + 1] = end
