"""How a copy of a row, trained by one worker, goes back into the row that all of them share."""

import math

import numpy as np

from streamw2v.batch import Floats
from streamw2v.kernels.jit import helper
from streamw2v.kernels.rows import ENERGY, STATISTICS, WINDOWS
from streamw2v.kernels.sgns import Rule, step_size

_CURVATURE = 2.0  # measured: at 0.1, sixteen workers diverge


@helper
def share_of(shared: Floats, copy: Floats, before: Floats, rule: Rule) -> tuple[np.float32, np.float32]:
    """How much of the copy's change to add, and how much of the others' change it has merely made again."""
    mine, theirs = abs(copy[ENERGY] - before[ENERGY]), abs(shared[ENERGY] - before[ENERGY])
    step = step_size(copy[ENERGY], rule) / np.float32(rule.wear)  # for each unit of energy
    crowd = crowding(mine, step)
    return np.float32(1 / (1 + crowd * theirs)), np.float32(crowd * min(mine, theirs))


@helper
def crowding(energy: float, step: np.float32) -> float:
    """How much each unit of energy that others have put into a row cuts a change that came with `energy`.

    A copy that has trained much has gone all the way to where the other copies are going too, and summing
    those changes would overshoot. So the more it has trained, the nearer the sum comes to a mean.
    """
    return (1 - math.exp(-_CURVATURE * step * energy)) / energy if energy else 0.0


@helper
def merge_statistics(shared: Floats, copy: Floats, before: Floats) -> None:
    for statistic in range(-STATISTICS, 0):
        change = copy[statistic] - before[statistic]
        if statistic >= WINDOWS and change >= 0:
            shared[statistic] += change
        elif change:
            shared[statistic] = copy[statistic]
