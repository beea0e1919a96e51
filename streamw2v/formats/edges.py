"""The `edges` format: changes to a graph, from records or from Python."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Batch, Bytes, Decoded, Floats, Offsets, Spans
from streamw2v.config import InputConfig
from streamw2v.errors import ConfigError, InputError
from streamw2v.formats.column_reader import ColumnReader
from streamw2v.formats.columns import EDGES, Columns
from streamw2v.formats.fields import find_words, join, numbers
from streamw2v.formats.table import Table
from streamw2v.kernels.edge_ops import ADD, DELETE, REMOVE_NODE, SET_WEIGHT

_OP_WORDS = {
    ADD: "+ +1 1 a i c add added insert create link follow add_edge",
    DELETE: "- -1 d del delete deleted remove removed rm drop unlink unfollow delete_edge remove_edge",
    SET_WEIGHT: "= u set set_weight update reweight update_edge",
    REMOVE_NODE: "remove_node delete_node del_node drop_node remove-node delete-node",
}
_OPS = {word: op for op, words in _OP_WORDS.items() for word in words.split()}
_PYTHON_PIECE = 1 << 16


@dataclass(frozen=True)
class Edges(Decoded):
    """Edge events, in the order in which they were read."""

    ops: Bytes  # constants of kernels.edge_ops
    nodes: Spans  # src, dst, src, dst ...; for REMOVE_NODE, src twice
    weights: Floats  # finite and not negative, or NaN where not given
    times: NDArray[np.float64]  # seconds since 1970, or NaN where not given
    records: Offsets  # each event's index in the batch


class EdgeDecoder:
    def __init__(self, input: InputConfig) -> None:
        columns = Columns.parse(EDGES, input.columns)
        if columns.order and not set(EDGES.ids) <= set(columns.order):
            raise ConfigError(f"input.columns must have both src and dst, as in {EDGES.example}")
        self._reader = ColumnReader(columns)

    def decode(self, batch: Batch) -> Edges:
        table, _ = self._reader.read(batch)
        return _edges(batch, table, _ops(table))


def edges_from_python(items: Iterable[Any], op: int) -> Iterator[Edges]:
    """Turn `(src, dst[, weight[, time]])` rows, or node ids for REMOVE_NODE, into bounded pieces.

    A bad item raises InputError, once all the items before it have been yielded.
    """
    if op == REMOVE_NODE and isinstance(items, str | int | np.integer):
        items = [items]
    for number, piece in enumerate(_pieces(items)):
        edges = _from_piece(piece, op)
        if edges.rejects:
            bad = edges.rejects[0]
            yield _from_piece(piece[: bad.record], op)
            form = "node ids" if op == REMOVE_NODE else "rows of (src, dst[, weight[, time]]), with ids"
            raise InputError(
                f"item {number * _PYTHON_PIECE + bad.record + 1}, {piece[bad.record]!r:.80}: "
                f"{bad.detail.partition(':')[0]}; give {form} that are strings or integers"
            )
        yield edges


def _pieces(items: Iterable[Any]) -> Iterator[Any]:
    if isinstance(items, np.ndarray):
        return (items[at : at + _PYTHON_PIECE].tolist() for at in range(0, len(items), _PYTHON_PIECE))
    rest = iter(items)
    return iter(lambda: list(islice(rest, _PYTHON_PIECE)), [])


def _from_piece(piece: list[Any], op: int) -> Edges:
    rows = [(item, None, None, None) for item in piece] if op == REMOVE_NODE else map(_python_row, piece)
    records = np.arange(len(piece))
    fields = {role: 4 * records + at for at, role in enumerate(("src", "dst", "weight", "time"))}
    table = Table(join([value for row in rows for value in row]), fields, records)
    return _edges(Batch(Spans.of([]), str), table, np.full(len(piece), op, np.uint8))


def _python_row(item: Any) -> tuple[object, ...]:
    """Four values. Anything that is no edge becomes a row without a `dst`, to be refused like one."""
    if type(item) in (tuple, list) and len(item) == 2:
        return (*item, None, None)
    row = tuple(item) if isinstance(item, tuple | list | np.ndarray) else ()
    if len(row) == 3 and isinstance(row[2], Mapping):  # from networkx's edges(data=True)
        return (*row[:2], row[2].get("weight"), row[2].get("time"))
    return row + (None,) * (4 - len(row)) if 0 < len(row) <= 4 else ("?", None, None, None)


def _ops(table: Table) -> Bytes:
    ops = np.full(len(table.records), ADD, np.uint8)
    for role in ("kind", "op"):
        given = table.has(role)
        if given.any():
            # A column of labels may well hold "d" or "1" and not mean an op by it.
            words = [word for word in _OPS if role == "op" or word in "+-=" or len(word) > 2]
            found = find_words(table[role], words)
            ops = np.where(found >= 0, np.array([_OPS[word] for word in words], np.uint8)[found], ops)
            if role == "op":
                table.reject(
                    given & (found < 0),
                    "bad_op",
                    "its op is unknown: write +, -, add, delete, set or remove_node, or check --columns",
                )
    return ops


def _edges(batch: Batch, table: Table, ops: Bytes) -> Edges:
    table.check_ids("src")
    table.check_ids("dst", ops != REMOVE_NODE)
    with np.errstate(over="ignore"):
        weights = numbers(table["weight"]).astype(np.float32)
    table.reject(
        ~(np.isfinite(weights) & (weights >= 0)) & (table.has("weight") | (ops == SET_WEIGHT)),
        "bad_weight",
        "its weight is not a finite number of 0 or more: write it like 1234.5, or skip it with --columns",
    )
    times = table.times()

    good = np.flatnonzero(table.good)
    src, dst, alone = table["src"], table["dst"], ops == REMOVE_NODE
    starts = np.column_stack((src.starts[good], np.where(alone, src.starts, dst.starts)[good]))
    ends = np.column_stack((src.ends[good], np.where(alone, src.ends, dst.ends)[good]))
    nodes = Spans.over(src.data, starts.ravel(), ends.ravel())
    return Edges(
        batch,
        len(good),
        sorted(table.rejects),
        ops[good],
        nodes,
        weights[good],
        times[good],
        table.records[good],
    )
