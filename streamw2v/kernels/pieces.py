"""A token as a list of rows. A job composes each of its tokens into one row, trains that, and shares out the change."""

import math
from typing import NamedTuple

import numpy as np

from streamw2v.batch import Floats, Ids
from streamw2v.kernels.arithmetic import add_to, clear
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.merging import crowding, merge_statistics, share_of
from streamw2v.kernels.rows import ENERGY, STATISTICS, Layout, prefetch_row
from streamw2v.kernels.sgns import Rule, step_size

_PIECE_ENERGY = 1000.0  # of a shared piece: the first token to use it must not have it all its own way
_FASTEST = 3.0  # a piece moves at most this many times as far as the composed row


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
        weight = 1 / max(_count(pieces), 1)
        for piece in pieces:
            if piece >= 0:
                add_to(layout, row, weight, side.table[piece])


@kernel
def share_out(layout: Layout, side: Side, slots: Ids, rows: Floats, befores: Floats, rule: Rule) -> None:
    """Pass on to each slot's rows the change that training has made to its composed row. This spoils `rows`.

    A shared piece follows by its own AdaGrad step, and takes less when other tokens of the job move it too.
    The slot's own row counts as one more piece, so the shared ones explain all that they can.
    """
    energies = np.empty((slots.size, side.pieces.shape[1]), np.float32)  # the pieces', before this job
    for i in range(slots.size):
        for j, piece in enumerate(side.pieces[slots[i]]):
            energies[i, j] = side.table[max(piece, 0), ENERGY]
    for i in range(slots.size):
        for piece in side.pieces[slots[i]]:
            if piece >= 0:
                side.table[piece, ENERGY] += max(rows[i, ENERGY] - befores[i, ENERGY], 0)
    for i in range(slots.size):
        _prefetch(layout, side, slots, i)
        own, pieces, change, before = side.own[slots[i]], side.pieces[slots[i]], rows[i], befores[i]
        share, step = share_of(own, change, before, rule), step_size(change[ENERGY], rule)
        energy, count = max(change[ENERGY] - before[ENERGY], 0), _count(pieces)
        crowd = crowding(energy, step / np.float32(rule.wear))
        most = 1 / max(crowd * energy, 1 / _FASTEST)  # a row that has settled must not be overshot
        merge_statistics(own, change, before)
        add_to(layout, change, -1.0, before)
        for j, piece in enumerate(pieces):
            if piece >= 0:
                row = side.table[piece]
                piece_step = max(rule.alpha / math.sqrt(row[ENERGY] + _PIECE_ENERGY), rule.min_alpha)
                rate = min(piece_step / float(step), most) if count > 1 else 1.0
                others = max(row[ENERGY] - energies[i, j] - energy, 0)
                add_to(layout, row, share * rate / (1 + crowd * others), change)
        if own.size > STATISTICS:
            add_to(layout, own, share / (count + 1), change)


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
