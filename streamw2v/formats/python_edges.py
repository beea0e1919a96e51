"""Edges from Python: rows, arrays, mappings, data frames and networkx graphs."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from functools import lru_cache
from itertools import chain, islice, repeat
from numbers import Number
from typing import Any

import numpy as np

from streamw2v.batch import Batch, Spans
from streamw2v.errors import InputError
from streamw2v.formats.columns import EDGES, Columns
from streamw2v.formats.edges import Edges, checked_edges
from streamw2v.formats.table import Table
from streamw2v.kernels.edge_ops import REMOVE_NODE

_PIECE = 1 << 16
_ROLES = ("src", "dst", "weight", "time")
_NO_EDGE = (None,) * len(_ROLES)
_UNREADABLE = "\udcff"  # stands for a value that is no text or number; it never passes for valid UTF-8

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
    if isinstance(items, np.ndarray):  # a list for each row would keep the garbage collector busy
        pieces = (items[at : at + _PIECE] for at in range(0, len(items), _PIECE))
        return (
            list(zip(*rows.T.tolist(), strict=True)) if rows.ndim == 2 else rows.tolist() for rows in pieces
        )
    rest = iter(items)
    return iter(lambda: list(islice(rest, _PIECE)), [])


def _from_piece(piece: list[Any], op: int) -> Edges:
    values, width = (piece, 1) if op == REMOVE_NODE else _flattened(piece)
    records = np.arange(len(piece))
    fields = {role: np.where(at < width, width * records + at, -1) for at, role in enumerate(_ROLES)}
    table = Table(_as_fields(values), fields, records)
    return checked_edges(Batch(Spans.of([]), str), table, np.full(len(piece), op, np.uint8))


def _flattened(piece: list[Any]) -> tuple[list[Any], int]:
    """The edges' values, and how many each has. Plain rows of one length need no look at each."""
    if set(map(type, piece)) <= {tuple, list} and set(map(len, piece)) in ({2}, {3}, {4}):
        values, width = list(chain.from_iterable(piece)), len(piece[0])
        if not any(issubclass(kind, Mapping) for kind in set(map(type, values[width - 1 :: width]))):
            return values, width
    return list(chain.from_iterable(map(_row, piece))), len(_ROLES)


def _row(item: Any) -> tuple[object, ...]:
    """A value or None for each of the roles."""
    row = tuple(item) if isinstance(item, tuple | list | np.ndarray) else ()
    if len(row) in (3, 4) and isinstance(row[-1], Mapping):  # from networkx's edges(data=True)
        found, values = _find(tuple(map(str, row[-1]))), list(row[-1].values())
        return (*row[:2], *(values[found[role]] if role in found else None for role in _ROLES[2:]))
    return row + _NO_EDGE[len(row) :] if 2 <= len(row) <= len(_ROLES) else _NO_EDGE


def _as_fields(values: list[Any]) -> bytes:
    """So that they are checked and read as delimited ones are."""
    texts = [str(value) if type(value) in (str, int) else _text(value) for value in values]
    joined = "\0".join([*texts, ""])
    if joined.count("\0") > len(texts):
        joined = "".join(text.replace("\0", _UNREADABLE) + "\0" for text in texts)
    return joined.encode(errors="surrogatepass")


def _text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, (float, np.floating)):
        if value.is_integer() and abs(float(value)) <= 2**53:
            return str(int(value))
    elif isinstance(value, bool) or not isinstance(value, (str, Number, date, np.datetime64)):
        return _UNREADABLE
    return str(value) if value == value else _UNREADABLE  # NaN and NaT mark what is missing
