"""The `edges` format: changes to a graph."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Batch, Bytes, Decoded, Floats, Offsets, Spans
from streamw2v.config import InputConfig
from streamw2v.errors import ConfigError
from streamw2v.formats.column_reader import ColumnReader
from streamw2v.formats.columns import EDGES, SETTING, Columns
from streamw2v.formats.fields import find_words, numbers
from streamw2v.formats.table import Table
from streamw2v.kernels.edge_ops import ADD, DELETE, REMOVE_NODE, SET_WEIGHT

_OP_WORDS = {
    ADD: "+ +1 1 a i c add added insert create link follow add_edge",
    DELETE: "- -1 d del delete deleted remove removed rm drop unlink unfollow unfriend delete_edge remove_edge",
    SET_WEIGHT: "= u set set_weight update reweight update_edge",
    REMOVE_NODE: "remove_node delete_node del_node drop_node remove-node delete-node",
}
_OPS = {word: op for op, words in _OP_WORDS.items() for word in words.split()}


@dataclass(frozen=True)
class Edges(Decoded):
    """Edge events, in the order in which they were read."""

    ops: Bytes  # constants of kernels.edge_ops
    nodes: Spans  # src, dst, src, dst ...; for REMOVE_NODE, src twice
    weights: Floats  # finite and not negative, or NaN where not given
    times: NDArray[np.float64]  # seconds since 1970, or NaN where not given
    records: Offsets  # each event's index in the batch


class EdgeDecoder:
    def __init__(self, input: InputConfig, *, timed: bool = True) -> None:
        columns = replace(Columns.parse(EDGES, input.columns), timed=timed)
        if columns.order and not set(EDGES.ids) <= set(columns.order):
            raise ConfigError(f"input.columns must have both src and dst, as in {EDGES.example}")
        self._reader = ColumnReader(columns)

    def decode(self, batch: Batch) -> Edges:
        table, _ = self._reader.read(batch)
        return checked_edges(batch, table, _ops(table))


def _ops(table: Table) -> Bytes:
    stated, labels = table.has("op"), table.has("kind")
    if not (stated | labels).any():
        return np.full(len(stated), ADD, np.uint8)
    table.swap(~stated, "op", "kind")
    found = find_words(table["op"], list(_OPS))
    table.reject(
        stated & (found < 0),
        "bad_op",
        f"its op is unknown: write +, -, add, delete, set or remove_node, or check {SETTING}",
    )
    ops = np.array([*_OPS.values(), ADD], np.uint8)[found]
    terse = np.array([len(word) <= 2 and word not in ("-", "=") for word in _OPS] + [False])[found]
    table.reject(
        ~stated & terse & (ops != ADD),
        "bad_op",
        f"its action or type may be an op or a label: put op=NAME in {SETTING}, or op=_ if there is none",
    )
    return ops


def checked_edges(batch: Batch, table: Table, ops: Bytes) -> Edges:
    table.check_ids("src")
    table.check_ids("dst", ops != REMOVE_NODE)
    with np.errstate(over="ignore"):
        weights = numbers(table["weight"]).astype(np.float32)
    table.reject(
        ~(np.isfinite(weights) & (weights >= 0)) & (table.has("weight") | (ops == SET_WEIGHT)),
        "bad_weight",
        f"its weight is not a finite number of 0 or more: write it like 1234.5, or skip it with {SETTING}",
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
