"""A thread's own copies of the hottest rows.

Threads that share a hot row take its cache lines from each other all the time, and two are then no faster than one.
So a job borrows the rows that it uses most, trains the copies, and adds their changes back at its end.
"""

import numpy as np

from streamw2v.batch import Floats, Ids
from streamw2v.kernels.jit import kernel
from streamw2v.kernels.merging import merge_statistics, share_of
from streamw2v.kernels.sgns import Rule

PLACES = 2048  # a slot can only be borrowed into place `slot % PLACES`
ROWS = 2 * PLACES  # the working copies, then the rows as they were borrowed
_SAMPLE = 8192


@kernel
def choose(ids: Ids, owners: Ids) -> None:
    """Give each place the slot that wins a majority vote among a sample of `ids`, or -1 if none stands out."""
    votes = np.empty(PLACES, np.int32)
    for place in range(PLACES):
        owners[place], votes[place] = -1, 0
    for at in range(0, ids.size, ids.size // _SAMPLE + 1):
        slot, place = ids[at], ids[at] & (PLACES - 1)
        owners[place] = slot if votes[place] == 0 else owners[place]
        votes[place] += 1 if owners[place] == slot else -1
    for place in range(PLACES):
        if votes[place] < 2:
            owners[place] = -1


@kernel
def redirect(ids: Ids, owners: Ids, base: int) -> None:
    """Point the borrowed slots in `ids` at their copies, which start at row `base`."""
    for at in range(ids.size):
        place = ids[at] & (PLACES - 1)
        ids[at] = base + place if owners[place] == ids[at] else ids[at]


@kernel
def borrow(rows: Floats, owners: Ids, base: int) -> None:
    for place in range(PLACES):
        if owners[place] >= 0:
            shared, copy, before = rows[owners[place]], rows[base + place], rows[base + PLACES + place]
            for column in range(shared.size):
                copy[column] = before[column] = shared[column]


@kernel
def give_back(rows: Floats, owners: Ids, base: int, size: int, rule: Rule) -> None:
    """Add the copies' changes to the shared rows."""
    for place in range(PLACES):
        if owners[place] >= 0:
            shared, copy, before = rows[owners[place]], rows[base + place], rows[base + PLACES + place]
            share, again = share_of(shared, copy, before, rule)
            for column in range(size):
                mine, theirs = copy[column] - before[column], shared[column] - before[column]
                shared[column] += share * (mine - again * theirs)
            merge_statistics(shared, copy, before)
