"""A token as a list of rows. A job composes each of its tokens into one row, trains that, and shares out the change."""

from typing import NamedTuple

import numpy as np

from streamw2v.batch import Floats, Ids
from streamw2v.kernels.arithmetic import add_to, clear
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.merging import crowding, merge_statistics, share_of
from streamw2v.kernels.rows import ENERGY, STATISTICS, Layout, prefetch_row
from streamw2v.kernels.sgns import Rule, step_size


class Side(NamedTuple):
    """The inputs or the outputs. A slot's vector is its own, if it has one, plus the mean of its pieces."""

    own: Floats  # for each slot a whole row, or only a row's statistics
    pieces: Ids  # for each slot some rows of `table`, and -1 for none
    table: Floats


@kernel
def compose(layout: Layout, side: Side, slots: Ids, rows: Floats) -> None:
    for i in range(slots.size):
        _prefetch(layout, side, slots, i)
        own, pieces, row = side.own[slots[i]], side.pieces[slots[i]], rows[i]
        clear(layout, row)
        for statistic in range(-STATISTICS, 0):
            row[statistic] = own[statistic]
        if own.size > STATISTICS:
            add_to(layout, row, 1.0, own)
        weight = 1 / _count(pieces)
        for piece in pieces:
            if piece >= 0:
                add_to(layout, row, weight, side.table[piece])


@kernel
def share_out(
    layout: Layout,
    side: Side,
    slots: Ids,
    rows: Floats,
    befores: Floats,
    rule: Rule,
    A: float,
    B: float,
    C: float,
) -> None:
    """Move each slot's vector as training has moved its composed row. This spoils `rows`.

    A piece follows by its own AdaGrad step, so one that serves many tokens takes little from each and their
    sum cannot overshoot. The slot's own row makes up the rest.
    """
    loads = np.empty(
        (slots.size, side.pieces.shape[1]), np.float32
    )  # the energy that this job gives each piece
    for i in range(slots.size):
        for j, piece in enumerate(side.pieces[slots[i]]):
            loads[i, j] = side.table[max(piece, 0), ENERGY]
    for i in range(slots.size):
        for piece in side.pieces[slots[i]]:
            if piece >= 0:
                side.table[piece, ENERGY] += max(rows[i, ENERGY] - befores[i, ENERGY], 0)
    for i in range(slots.size):
        _prefetch(layout, side, slots, i)
        own, pieces, change, before = side.own[slots[i]], side.pieces[slots[i]], rows[i], befores[i]
        share, step = share_of(own, change, before, rule), step_size(change[ENERGY], rule)
        energy, count, rest = max(change[ENERGY] - before[ENERGY], 0), _count(pieces), 1.0
        crowd = crowding(energy, step)
        merge_statistics(own, change, before)
        add_to(layout, change, -1.0, before)
        for j, piece in enumerate(pieces):
            if piece >= 0:
                row = side.table[piece]
                rate = min(A * step_size(row[ENERGY] + 20, rule) / step, 1.0) if count > 1 else 1.0
                rate /= 1 + crowd * max(row[ENERGY] - loads[i, j] - energy, 0)
                add_to(layout, row, share * rate, change)
                rest -= rate / count
        if own.size > STATISTICS:
            add_to(layout, own, share * rest * (C if count else 1.0), change)
            if count:
                add_to(layout, own, -B, own)


@helper
def _count(pieces: Ids) -> int:
    count = 0
    for piece in pieces:
        count += piece >= 0
    return count


@helper
def _prefetch(layout: Layout, side: Side, slots: Ids, i: int) -> None:
    for piece in side.pieces[slots[min(i + 1, slots.size - 1)]]:
        if piece >= 0:
            prefetch_row(layout, side.table, piece)
