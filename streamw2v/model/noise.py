"""The distribution that negatives are drawn from."""

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Ids
from streamw2v.kernels import noise as kernels
from streamw2v.model.parts import State, reserve

_FIRST_DENSITY = 2.0  # entries for a unit of mass, until the table is full
_REBUILT_ENTRIES = 32  # for each slot, as far as the table allows
_TOLERANCE = 0.02


class Noise:
    """A table in which each slot has entries in proportion to its weight ** exponent, its mass."""

    def __init__(self, max_slots: int, exponent: float) -> None:
        self._max_slots = max_slots
        self._exponent = exponent
        self._entries: Ids = reserve((min(max(4 * max_slots, 1 << 14), 1 << 31),), np.int32)
        self._size = 0
        self._total = 0.0
        self._lost = 0.0

    @property
    def table(self) -> Ids:
        return self._entries[: self._size]

    @property
    def stale(self) -> bool:
        """Whether it wants a `rebuild`: entries can follow masses that rise, but not those that fall."""
        return self._size == 0 or self._lost > _TOLERANCE * self._total

    def follow(self, slots: Ids, weights: NDArray[np.float64], seed: int) -> None:
        """Take in the change of some slots' weights, given as rows of [before, after]."""
        self._add(slots, weights, self._size / self._total if self._size else _FIRST_DENSITY, seed)

    def rebuild(self, slots: Ids, weights: NDArray[np.float64], seed: int) -> None:
        """Start again from these slots and their weights, at a cost in proportion to their number."""
        self._size, self._total, self._lost = 0, 0.0, 0.0
        mass = kernels.total_mass(np.ascontiguousarray(weights, np.float64), self._exponent)
        if mass:
            size = min(_REBUILT_ENTRIES * len(slots) + 1024, len(self._entries) - 1)
            self._add(slots, np.column_stack([np.zeros(len(slots)), weights]), size / mass, seed)

    def fade(self, factor: float) -> None:
        """All weights have been multiplied by `factor`. The shares stay, but new sightings count for more."""
        if self._exponent >= 0:
            self._total *= factor**self._exponent
        else:
            self._lost = self._total  # masses stop rising at a weight of 1, so the shares do move

    def wipe(self, slots: Ids) -> None:
        if self._size:
            gone = np.zeros(self._max_slots, np.bool_)
            gone[slots] = True
            size = kernels.drop(self.table, gone)
            self._size, self._total = size, self._total * size / self._size

    def state(self) -> State:
        return {"table": self.table, "total": self._total, "lost": self._lost, "exponent": self._exponent}

    def restore(self, state: State) -> None:
        if state["exponent"] == self._exponent and len(state["table"]) <= len(self._entries):
            self._size, self._total, self._lost = len(state["table"]), state["total"], state["lost"]
            self.table[:] = state["table"]

    def _add(self, slots: Ids, weights: NDArray[np.float64], density: float, seed: int) -> None:
        self._size, self._total, lost = kernels.add(
            self._entries, self._size, self._total, density, self._exponent, slots, weights, seed
        )
        self._lost += lost
