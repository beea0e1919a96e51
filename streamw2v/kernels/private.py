"""A thread's own copies of the hottest rows.

Threads that share a hot row take its cache lines from each other all the time, and two are then no faster than one.
So a job borrows the rows that it uses most, trains the copies, and adds their changes back at its end.
"""

import math

import numpy as np

from streamw2v.batch import Floats, Ids
from streamw2v.kernels.jit import kernel
from streamw2v.kernels.rows import ENERGY, STATISTICS, WINDOWS
from streamw2v.kernels.sgns import Rule, step_size

PLACES = 2048  # a slot can only be borrowed into place `slot % PLACES`
ROWS = 2 * PLACES  # the working copies, then the rows as they were borrowed
_SAMPLE = 8192
_CURVATURE = 2.0  # measured: at 0.1, sixteen workers diverge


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
    """Add the copies' changes to the shared rows.

    A copy that has trained much has gone all the way to where the other workers' copies are going too, and
    summing those changes would overshoot. So the more it has trained, the nearer the sum comes to a mean.
    """
    for place in range(PLACES):
        if owners[place] >= 0:
            shared, copy, before = rows[owners[place]], rows[base + place], rows[base + PLACES + place]
            step = step_size(copy[ENERGY], rule)
            mine, theirs = abs(copy[ENERGY] - before[ENERGY]), abs(shared[ENERGY] - before[ENERGY])
            settled = 1 - math.exp(-_CURVATURE * step * mine)
            share = np.float32(1 / (1 + settled * theirs / mine) if mine else 1)
            for column in range(size):
                shared[column] += share * (copy[column] - before[column])
            for statistic in range(-STATISTICS, 0):
                change = copy[statistic] - before[statistic]
                if statistic >= WINDOWS and change >= 0:
                    shared[statistic] += change
                elif change:
                    shared[statistic] = copy[statistic]
