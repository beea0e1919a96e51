"""Rows on their way between a cluster's driver and its workers.

Vectors travel as bfloat16, the upper half of a float32. Only changes come back, so the model keeps its precision.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as u
from numpy.typing import NDArray

from streamw2v.batch import Floats, Ids
from streamw2v.kernels.arithmetic import add_to, dot
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.memory import prefetch
from streamw2v.kernels.merging import crowding, merge_statistics
from streamw2v.kernels.rows import ENERGY, STATISTICS, Layout
from streamw2v.kernels.sgns import SPENT_ENERGY, Rule, step_size

Halves = NDArray[np.uint16]

_AHEAD = 4
_SLIGHT = 0.3  # a row that others have moved less than this is simply summed


class Packed(NamedTuple):
    vectors: Halves
    statistics: Floats  # [rows, STATISTICS]


class Changes(NamedTuple):
    vectors: Halves  # after less before
    before: Floats  # statistics
    after: Floats


class Pull(NamedTuple):
    """How fast training settles a row in each direction: the eigenvalues of the rows that it is scored against."""

    directions: Floats  # the strongest, as orthonormal rows
    strengths: Floats  # theirs in falling order, then the mean of the rest


@kernel
def pack(rows: Floats, slots: Ids, out: Packed) -> None:
    for i in range(slots.size):
        _look_ahead(rows, slots, i)
        row, vector = rows[slots[i]], out.vectors[i]
        for column in range(vector.size):
            vector[u(column)] = _narrow(row[u(column)])
        for statistic in range(-STATISTICS, 0):
            out.statistics[i, statistic] = row[statistic]


@kernel
def unpack(packed: Packed, rows: Floats, slots: Ids) -> None:
    for i in range(slots.size):
        row, vector = rows[slots[i]], packed.vectors[i]
        for column in range(vector.size):
            row[u(column)] = _widen(vector[u(column)])
        for statistic in range(-STATISTICS, 0):
            row[statistic] = packed.statistics[i, statistic]


@kernel
def subtract(rows: Floats, slots: Ids, before: Packed, out: Changes) -> None:
    """Write how some rows differ from `before` into the same rows of `out`."""
    for i in range(slots.size):
        row, vector, change = rows[slots[i]], before.vectors[i], out.vectors[slots[i]]
        for column in range(vector.size):
            change[u(column)] = _narrow(row[u(column)] - _widen(vector[u(column)]))
        for statistic in range(-STATISTICS, 0):
            out.before[slots[i], statistic] = before.statistics[i, statistic]
            out.after[slots[i], statistic] = row[statistic]


@kernel
def merge(
    layout: Layout, changes: Changes, pull: Pull, rows: Floats, slots: Ids, rule: Rule, others: int
) -> None:
    """Add a worker's changes to the shared rows, skipping negative slots.

    Where others have trained a row meanwhile, `crowding` cuts the change, in each direction by that one's strength.
    `others` is the number of rounds that have been merged since these rows were lent.
    """
    change = np.zeros(rows.shape[1], np.float32)
    for i in range(slots.size):
        _look_ahead(rows, slots, i)
        if slots[i] < 0:
            continue
        row, halves, before, after = rows[slots[i]], changes.vectors[i], changes.before[i], changes.after[i]
        for column in range(halves.size):
            change[u(column)] = _widen(halves[u(column)])
        mine, theirs = abs(after[ENERGY] - before[ENERGY]), abs(row[ENERGY] - before[ENERGY])
        if (
            max(row[ENERGY], after[ENERGY]) >= SPENT_ENERGY
        ):  # it wraps around there, so take rounds to be alike
            mine = np.float32((after[ENERGY] - before[ENERGY]) % SPENT_ENERGY)
            theirs = np.float32(others * mine)
        step, share = step_size(after[ENERGY], rule), 1.0
        if theirs * step * pull.strengths[0] > _SLIGHT:
            share = 1 / (1 + crowding(mine, step * pull.strengths[-1]) * theirs)
            for k in range(pull.directions.shape[0]):
                cut = 1 / (1 + crowding(mine, step * pull.strengths[k]) * theirs) - share
                add_to(layout, row, cut * dot(layout, change, pull.directions[k]), pull.directions[k])
        add_to(layout, row, share, change)
        merge_statistics(row, after, before)


@helper
def _look_ahead(rows: Floats, slots: Ids, i: int) -> None:
    start = slots[min(i + _AHEAD, slots.size - 1)] * rows.shape[1]
    for column in range(0, rows.shape[1], 16):
        prefetch(rows, start + column)


@helper
def _narrow(value: np.float32) -> np.uint16:
    return np.uint16(np.uint32(np.float32(value).view(np.uint32) + 0x8000) >> 16)


@helper
def _widen(half: np.uint16) -> np.float32:
    return np.uint32(np.uint32(half) << 16).view(np.float32)
