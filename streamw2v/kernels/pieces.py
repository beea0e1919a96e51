"""A token as a list of rows. A job composes each of its tokens into one row, trains that, and shares out the change."""

import math
from typing import NamedTuple

import numpy as np
from numpy import uint64 as u  # numba tests a signed index for wrap-around at each use

from streamw2v.batch import Floats, Ids, Offsets
from streamw2v.kernels.arithmetic import add_to, clear
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.memory import prefetch
from streamw2v.kernels.merging import crowding, merge_statistics, share_of
from streamw2v.kernels.rows import ENERGY, STATISTICS, Layout, prefetch_row
from streamw2v.kernels.sgns import Rule, step_size

_PIECE_ENERGY = 1000.0  # of a shared piece: the first token to use it must not have it all its own way
_FASTEST = 3.0  # a piece moves at most this many times as far as the composed row
_AHEAD = 8  # rows between asking for the memory of one and using it


class Side(NamedTuple):
    """The inputs or the outputs. A slot's vector is its own, if it has one, plus the mean of its pieces."""

    own: Floats  # for each slot a whole row, or only a row's statistics
    pieces: Ids  # for each slot some rows of `table`, and -1 for none
    table: Floats


class Listed(NamedTuple):
    """`slots[i]` has `pieces[offsets[i]:offsets[i + 1]]`. From one list, rows can be fetched well ahead."""

    slots: Ids
    pieces: Ids
    offsets: Offsets


@kernel
def renumber(ids: Ids, slots: Ids, count: int, places: Ids) -> int:
    """Replace each slot in `ids` by its place among the first `count` of `slots`, which it joins if it is new.

    Returns the new count. `places` is scratch with room for any slot, and needs no clearing.
    """
    for at in range(ids.size):
        prefetch(places, ids[min(at + 2 * _AHEAD, ids.size - 1)])
        slot = ids[at]
        if slot >= 0:
            place = min(places[u(slot)], count)
            slots[u(count)] = slot
            place = place if slots[u(place)] == slot else count
            ids[at] = places[u(slot)] = place
            count += place == count
    return count


@kernel
def list_pieces(side: Side, slots: Ids, pieces: Ids, offsets: Offsets) -> None:
    """Fill in a `Listed`. `pieces` has room for all that the slots could have."""
    size, width = 0, side.pieces.shape[1]
    offsets[0] = 0
    for i in range(slots.size):
        for column in range(0, width, 16):
            prefetch(side.pieces, slots[min(i + _AHEAD, slots.size - 1)] * width + column)
        for column in range(width):
            pieces[u(size)] = piece = side.pieces[u(slots[i]), column]
            size += piece >= 0
        offsets[i + 1] = size


@kernel
def compose(layout: Layout, side: Side, listed: Listed, rows: Floats) -> None:
    for i in range(listed.slots.size):
        _compose_one(layout, side, listed, i, rows)


@helper
def _compose_one(layout: Layout, side: Side, listed: Listed, i: int, rows: Floats) -> None:
    own, row = side.own[_slot(layout, side, listed, i)], rows[i]
    clear(layout, row)
    for statistic in range(-STATISTICS, 0):
        row[statistic] = own[statistic]
    _add_composed(layout, side, listed, i, row, 1.0)


@helper
def _add_composed(layout: Layout, side: Side, listed: Listed, i: int, row: Floats, factor: float) -> None:
    if side.own.shape[1] > STATISTICS:
        add_to(layout, row, factor, side.own[u(listed.slots[i])])
    first, end = listed.offsets[i], listed.offsets[i + 1]
    for at in range(first, end):
        add_to(layout, row, factor / (end - first), side.table[_piece(layout, side, listed, at)])


@kernel
def share_out(layout: Layout, side: Side, listed: Listed, rows: Floats, befores: Floats, rule: Rule) -> None:
    """Pass on to each slot's rows the change that training has made to its composed row. This spoils `rows`.

    A shared piece follows by its own AdaGrad step, and takes less when other tokens of the job move it too.
    The slot's own row counts as one more piece, so the shared ones explain all that they can.
    """
    energies = np.empty(listed.pieces.size, np.float32)
    _add_energies(side.table, listed, rows, befores, energies)
    for i in range(listed.slots.size):
        _share_out_one(layout, side, listed, i, rows, befores, energies, rule)


@helper
def _add_energies(table: Floats, listed: Listed, rows: Floats, befores: Floats, energies: Floats) -> None:
    """Add to each piece the energy that its tokens have gained, and leave what it had before in `energies`."""
    for at in range(energies.size):
        energies[at] = table[u(listed.pieces[at]), ENERGY]
    for i in range(listed.slots.size):
        energy = max(rows[i, ENERGY] - befores[i, ENERGY], 0)
        for at in range(listed.offsets[i], listed.offsets[i + 1]):
            table[u(listed.pieces[u(at)]), ENERGY] += energy


@helper
def _share_out_one(
    layout: Layout, side: Side, listed: Listed, i: int,
    rows: Floats, befores: Floats, energies: Floats, rule: Rule,
) -> None:  # fmt: skip
    own, change, before = side.own[_slot(layout, side, listed, i)], rows[i], befores[i]
    first, end = listed.offsets[i], listed.offsets[i + 1]
    (share, again), step = share_of(own, change, before, rule), step_size(change[ENERGY], rule)
    energy = max(change[ENERGY] - before[ENERGY], 0)
    crowd = crowding(energy, step / np.float32(rule.wear))
    most = 1 / max(crowd * energy, 1 / _FASTEST)  # a row that has settled must not be overshot
    merge_statistics(own, change, before)
    add_to(layout, change, again - 1, before)
    if again:
        _add_composed(layout, side, listed, i, change, -np.float64(again))
    for at in range(first, end):
        row = side.table[_piece(layout, side, listed, at)]
        piece_step = max(rule.alpha / math.sqrt(row[ENERGY] + _PIECE_ENERGY), rule.min_alpha)
        rate = min(piece_step / float(step), most) if end - first > 1 else 1.0
        others = max(row[ENERGY] - energies[u(at)] - energy, 0)
        add_to(layout, row, share * rate / (1 + crowd * others), change)
    if own.size > STATISTICS:
        add_to(layout, own, share / (end - first + 1), change)


@helper
def _slot(layout: Layout, side: Side, listed: Listed, i: int) -> u:
    """Give one of the slots, and start loading the row of a later one."""
    coming = listed.slots[min(i + _AHEAD, listed.slots.size - 1)]
    if side.own.shape[1] > STATISTICS:
        prefetch_row(layout, side.own, coming)
    else:
        prefetch(side.own, coming * STATISTICS)
    return u(listed.slots[i])


@helper
def _piece(layout: Layout, side: Side, listed: Listed, at: int) -> u:
    """Give one of the pieces, and start loading the row of a later one."""
    prefetch_row(layout, side.table, listed.pieces[u(min(at + _AHEAD, listed.pieces.size - 1))])
    return u(listed.pieces[u(at)])
