"""Each node's neighbours as a small hash table, with all tables packed into one array of cells.

Finding, adding, dropping or drawing a neighbour looks at a few cells, whatever the degree. Tables stay 60% to
86% full. One that leaves this range moves to the end of the array, and `compact` closes the gaps.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64 as u  # numba tests a signed index for wrap-around at each use
from numpy.typing import NDArray

from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.memory import prefetch
from streamw2v.kernels.random import below, draw, mix, uniform

TABLE = np.dtype([("start", "u4"), ("capacity", "i4"), ("size", "i4"), ("heaviest", "f4")])
CELL = np.dtype([("node", "i4"), ("weight", "f4")])
EMPTY = -1
CELLS_PER_SUM = 8
_GROUP = 2 * CELLS_PER_SUM
_QUICK_TRIES = 6
AHEAD = 8  # items of a list between asking for the memory of one and using it


class Neighbours(NamedTuple):
    tables: NDArray[Any]  # TABLE; `heaviest` is an upper bound on the table's weights
    cells: NDArray[Any]  # CELL; an empty one weighs 0
    stamps: NDArray[np.float32]  # moves with its cell; has no elements unless edges expire
    sums: NDArray[np.float64]  # for each table, a binary tree of the weights of its groups of cells
    used: NDArray[np.int64]  # one number: the cells handed out, gaps included


@helper
def _home(table: Any, node: int) -> int:
    # Salted, so that nodes in the order of one table do not pile up in a table of another size.
    return below(mix(node + (np.int64(table.capacity) << 32)), table.capacity)  # type: ignore[arg-type]


@helper
def _probe(cells: NDArray[Any], table: Any, node: int) -> int:
    """The cell that holds `node`, or else the one that would take it; -1 if the table has neither."""
    at = _home(table, node)
    for _ in range(table.capacity):
        held = cells[table.start + at].node
        if (held == node) | (held == EMPTY):
            return table.start + at  # type: ignore[no-any-return]
        at = at + 1 if at + 1 < table.capacity else 0
    return -1


@helper
def find(cells: NDArray[Any], table: Any, node: int) -> int:
    """The cell that holds `node`, or -1."""
    cell = _probe(cells, table, node)
    return cell if cell >= 0 and cells[cell].node == node else -1


@helper
def prefetch_cell(store: Neighbours, table: Any, node: int) -> None:
    """Start loading what it takes to find and change a neighbour."""
    home = table.start + _home(table, node)
    prefetch(store.cells, home)
    prefetch(store.stamps, home if len(store.stamps) else 0)


@helper
def prefetch_weights(store: Neighbours, table: Any) -> None:
    """Start loading the weights of a small table, or the top of a large one's sums."""
    for at in range(0, _GROUP + 1, CELLS_PER_SUM):
        prefetch(store.cells, table.start + min(at, table.capacity))
    prefetch(store.sums, _tree(table) + 2)


@helper
def _groups(table: Any) -> int:
    return (table.capacity + _GROUP - 1) // _GROUP  # type: ignore[no-any-return]


@helper
def _tree(table: Any) -> int:
    """Branch `b` has children `2b` and `2b + 1` and lies at `sums[_tree + b]`. The root, 1, is not stored."""
    return table.start // CELLS_PER_SUM - 2  # type: ignore[no-any-return]


@helper
def _group_weight(cells: NDArray[Any], table: Any, group: int) -> float:
    total = 0.0
    for at in range(group * _GROUP, min((group + 1) * _GROUP, table.capacity)):
        total += cells[table.start + at].weight
    return total


@helper
def _resum(store: Neighbours, table: Any, cell: int) -> None:
    """Add up the branches above `cell` afresh, so that rounding errors never accumulate."""
    group = (cell - table.start) // _GROUP
    branch, tree = _groups(table) + group, _tree(table)
    total = _group_weight(store.cells, table, group)
    while branch > 1:
        store.sums[tree + branch] = total
        total += store.sums[tree + (branch ^ 1)]
        branch >>= 1


@helper
def strength(store: Neighbours, table: Any) -> float:
    """The sum of a table's weights."""
    if table.capacity <= _GROUP:
        return _group_weight(store.cells, table, 0)
    return store.sums[_tree(table) + 2] + store.sums[_tree(table) + 3]  # type: ignore[no-any-return]


@helper
def _descend(store: Neighbours, table: Any, share: float) -> int:
    """The neighbour at which the running sum of weights passes `share` of their total."""
    rest = share * strength(store, table)
    branch, groups, tree = 1, _groups(table), _tree(table)
    while branch < groups:
        branch *= 2
        if rest >= store.sums[tree + branch] and store.sums[tree + branch + 1] > 0:
            rest -= store.sums[tree + branch]
            branch += 1
    node, first = EMPTY, (branch - groups) * _GROUP
    for at in range(first, min(first + _GROUP, table.capacity)):
        cell = store.cells[table.start + at]
        if cell.node != EMPTY and rest >= 0:
            node = cell.node
        rest -= cell.weight
    return node


@helper
def draw_neighbour(store: Neighbours, table: Any, seed: np.uint64) -> int:
    """A neighbour in proportion to its weight: by rejection, or from the tree if weights are too uneven."""
    for attempt in range(_QUICK_TRIES):
        bits = draw(seed, attempt)
        cell = store.cells[table.start + below(bits, table.capacity)]
        if uniform(bits) * table.heaviest < cell.weight:
            return cell.node  # type: ignore[no-any-return]
    return _descend(store, table, uniform(draw(seed, _QUICK_TRIES)))


@helper
def prefetch_draw(store: Neighbours, table: Any, seed: np.uint64) -> None:
    """Start loading the first cells that `draw_neighbour` will try."""
    for attempt in range(2):
        prefetch(store.cells, table.start + below(draw(seed, attempt), table.capacity))


@helper
def _copy(store: Neighbours, source: int, target: int) -> None:
    store.cells[u(target)] = store.cells[u(source)]
    if len(store.stamps):
        store.stamps[u(target)] = store.stamps[u(source)]


@helper
def _clear(cell: Any) -> None:
    cell.node, cell.weight = EMPTY, 0


@helper
def capacity_for(table: Any, size: int) -> int:
    """The capacity that a table should have once it holds `size` neighbours."""
    fits = 3 * table.capacity <= 5 * size and size <= table.capacity - table.capacity // 7
    return table.capacity if fits else size + 3 * size // 8


@helper
def _refit(store: Neighbours, table: Any, size: int) -> None:
    capacity = capacity_for(table, size)
    if capacity == table.capacity:
        return
    old = range(table.start, table.start + table.capacity)
    table.start, table.capacity, table.heaviest = store.used[0], capacity, 0
    store.used[0] += capacity
    for cell in range(table.start, table.start + capacity):
        _clear(store.cells[cell])
    for cell in old:
        if store.cells[cell].node != EMPTY:
            _copy(store, cell, _probe(store.cells, table, store.cells[cell].node))
            table.heaviest = max(table.heaviest, store.cells[cell].weight)
    groups, tree = _groups(table), _tree(table)
    for branch in range(2 * groups - 1, 1, -1):
        if branch >= groups:
            store.sums[tree + branch] = _group_weight(store.cells, table, branch - groups)
        else:
            store.sums[tree + branch] = store.sums[tree + 2 * branch] + store.sums[tree + 2 * branch + 1]


@helper
def _drop(store: Neighbours, table: Any, hole: int) -> None:
    """Empty a cell, and pull later ones back so that no probe stops short of them."""
    cell = hole
    _clear(store.cells[hole])
    while True:
        cell = cell + 1 if cell + 1 < table.start + table.capacity else table.start
        if store.cells[cell].node == EMPTY:
            break
        home = table.start + _home(table, store.cells[cell].node)
        if (cell - home) % table.capacity >= (cell - hole) % table.capacity:
            _copy(store, cell, hole)
            _clear(store.cells[cell])
            if (cell - table.start) // _GROUP != (hole - table.start) // _GROUP:
                _resum(store, table, hole)
            hole = cell
    _resum(store, table, hole)


@helper
def assign(store: Neighbours, table: Any, node: int, weight: float, stamp: float) -> None:
    """Add or reweight a neighbour, or with weight 0 drop one. The caller has made room for `capacity_for`."""
    cell = find(store.cells, table, node)
    if weight == 0:
        _drop(store, table, cell)
    table.size += (weight > 0) - (cell >= 0)
    _refit(store, table, table.size)
    if weight > 0:
        cell = _probe(store.cells, table, node)
        store.cells[cell].node, store.cells[cell].weight = node, weight
        table.heaviest = max(table.heaviest, store.cells[cell].weight)
        if len(store.stamps):
            store.stamps[cell] = stamp
        _resum(store, table, cell)


@kernel
def compact(store: Neighbours, order: NDArray[np.uint32]) -> None:
    """Slide the tables together. `order` lists all that have cells, by their start."""
    source = target = size = 0  # a run of tables with no gap between them, which move as one
    for rank, index in enumerate(order):
        prefetch(store.tables, order[min(rank + 4 * AHEAD, len(order) - 1)])
        table = store.tables[index]
        if table.start != source + size:
            _slide(store, source, target, size)
            source, target, size = table.start, target + size, 0
        tree = _tree(table)
        table.start = target + size
        for branch in range(2, 2 * _groups(table)):
            store.sums[u(_tree(table) + branch)] = store.sums[u(tree + branch)]
        size += table.capacity
    _slide(store, source, target, size)
    store.used[0] = target + size


@helper
def _slide(store: Neighbours, source: int, target: int, size: int) -> None:
    for at in range(size if source != target else 0):
        _copy(store, source + at, target + at)
