"""The adaptive noise table of Kaji and Kobayashi (2017), kept in random order."""

import math

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Ids
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.memory import prefetch
from streamw2v.kernels.random import below, draw, uniform

_AHEAD = 32
_RUN = 1024


@helper
def _mass(weight: float, exponent: float) -> float:
    if weight <= 0:
        return 0.0
    if exponent == 0.75:
        root = math.sqrt(weight)
        return root * math.sqrt(root)
    return math.pow(weight if exponent > 0 else max(weight, 1.0), exponent)  # or the faded would take over


@kernel
def add(
    table: Ids, size: int, total: float, density: float, exponent: float,
    slots: Ids, weights: NDArray[np.float64], seed: int,
) -> tuple[int, float, float]:  # fmt: skip
    """Follow the change of some slots' weights, given as rows of [before, after].

    While the table has room, a unit of mass appends `density` entries; then it overwrites its share of them.
    Returns the new size, the new total mass, and the mass that was lost, which the table cannot follow.
    """
    lost, draws = 0.0, slots.size
    rounding = uniform(draw(seed, -1))
    for i in range(slots.size):
        mass = _mass(weights[i, 1], exponent) - _mass(weights[i, 0], exponent)
        if mass <= 0:
            lost -= mass
            continue
        appended = min(mass, (table.size - size) / density)
        wanted = appended * density
        if appended < mass:  # so many random places cover the share (mass - appended) / new total
            share = (mass - appended) / (total + appended)
            wanted += table.size * (share if share < 1e-3 else math.log1p(share))
        total += mass
        rounding += wanted
        for _ in range(int(rounding)):
            draws += 1
            prefetch(table, below(draw(seed, draws + _AHEAD), min(size + 1 + _AHEAD, table.size)))
            place = below(draw(seed, draws), min(size + 1, table.size))
            if size < table.size:
                table[size] = table[place]
                size += 1
            table[place] = slots[i]
        rounding -= int(rounding)
    return size, total, lost


@kernel
def total_mass(weights: NDArray[np.float64], exponent: float) -> float:
    total = 0.0
    for weight in weights:
        total += _mass(weight, exponent)
    return total


@kernel
def drop(table: Ids, gone: NDArray[np.bool_]) -> int:
    """Close up the entries that name a slot marked in `gone`. Returns how many are left."""
    size = 0
    for slot in table:
        table[size] = slot
        size += not gone[np.uint32(slot)]
    return size


@kernel
def sample(table: Ids, seed: int, out: Ids) -> None:
    """Fill `out` with draws. The table is in random order, so a few runs of it will do."""
    for start in range(0, out.size, _RUN):
        at = below(draw(seed, -1 - start), table.size)
        for i in range(start, min(start + _RUN, out.size)):
            out[np.uint64(i)] = table[np.uint64(at)]
            at = at + 1 if at + 1 < table.size else 0
