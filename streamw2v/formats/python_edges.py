"""Edges from Python: rows, arrays, mappings, data frames and networkx graphs."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice, repeat
from typing import Any

import numpy as np

from streamw2v.batch import Batch, Spans
from streamw2v.errors import InputError
from streamw2v.formats.columns import EDGES, Columns
from streamw2v.formats.edges import Edges, checked_edges
from streamw2v.formats.fields import join
from streamw2v.formats.table import Table
from streamw2v.kernels.edge_ops import REMOVE_NODE

_PIECE = 1 << 16
_ROLES = ("src", "dst", "weight", "time")
_NO_EDGE = (None,) * len(_ROLES)

_find = lru_cache(maxsize=256)(Columns(EDGES).find)


def edges_from_python(items: Iterable[Any], op: int) -> Iterator[Edges]:
    """Turn edges, or node ids for REMOVE_NODE, into bounded pieces.

    A bad item raises InputError, once all the items before it have been yielded.
    """
    if op != REMOVE_NODE:
        items = _edges_in(items)
    elif isinstance(items, str | int | np.integer):
        items = [items]
    for number, piece in enumerate(_pieces(items)):
        edges = _from_piece(piece, op)
        if edges.rejects:
            bad = edges.rejects[0]
            yield _from_piece(piece[: bad.record], op)
            item, problem = piece[bad.record], bad.detail.partition(":")[0]
            if op != REMOVE_NODE and _row(item) is _NO_EDGE:
                problem = "it is not an edge"
            form = "node ids" if op == REMOVE_NODE else "rows of (src, dst[, weight[, time]]), with ids"
            raise InputError(
                f"item {number * _PIECE + bad.record + 1}, {' '.join(repr(item).split()):.80}: "
                f"{problem}; give {form} that are strings or integers"
            )
        yield edges


def _edges_in(items: Any) -> Any:
    """The edges in containers that yield something else when they are iterated."""
    if hasattr(items, "columns"):
        return _frame_rows(items)
    if hasattr(items, "edges"):
        return items.edges(data=True)
    if isinstance(items, Mapping):
        if callable(items):  # a networkx view, which for a multigraph yields keys that would pass for weights
            return items()
        return ((*ends, weight) if isinstance(ends, tuple) else ends for ends, weight in items.items())
    return items


def _frame_rows(frame: Any) -> Iterator[tuple[Any, ...]]:
    """Column by column, so that integer ids do not pass through the weights' floats."""
    names = list(frame.columns)
    found = _find(tuple(map(str, names)))
    if not found.keys() & set(EDGES.ids) and not {0, 1} & set(found.values()):
        found = {"src": 0, "dst": 1} | found
    if not set(EDGES.ids) <= found.keys() <= set(_ROLES) or len(found) != len(names):
        raise InputError(
            f"the columns {names} are unclear: keep src, dst, weight and time, under those names"
        )
    return zip(
        *(frame[names[found[role]]] if role in found else repeat(None) for role in _ROLES), strict=False
    )


def _pieces(items: Iterable[Any]) -> Iterator[Any]:
    if isinstance(items, np.ndarray):
        return (items[at : at + _PIECE].tolist() for at in range(0, len(items), _PIECE))
    rest = iter(items)
    return iter(lambda: list(islice(rest, _PIECE)), [])


def _from_piece(piece: list[Any], op: int) -> Edges:
    rows = [(item, None, None, None) for item in piece] if op == REMOVE_NODE else map(_row, piece)
    records = np.arange(len(piece))
    fields = {role: len(_ROLES) * records + at for at, role in enumerate(_ROLES)}
    table = Table(join([value for row in rows for value in row]), fields, records)
    return checked_edges(Batch(Spans.of([]), str), table, np.full(len(piece), op, np.uint8))


def _row(item: Any) -> tuple[object, ...]:
    """A value or None for each of the roles."""
    if type(item) in (tuple, list) and len(item) == 2:
        return (*item, None, None)
    row = tuple(item) if isinstance(item, tuple | list | np.ndarray) else ()
    if len(row) in (3, 4) and isinstance(row[-1], Mapping):  # from networkx's edges(data=True)
        found, values = _find(tuple(map(str, row[-1]))), list(row[-1].values())
        return (*row[:2], *(values[found[role]] if role in found else None for role in _ROLES[2:]))
    return row + _NO_EDGE[len(row) :] if 2 <= len(row) <= len(_ROLES) else _NO_EDGE
