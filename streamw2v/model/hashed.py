"""Frequency-based double hashing (Zhang et al. 2020): frequent tokens own a row, and each of the rest shares two."""

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Floats, Ids, Spans
from streamw2v.config import ModelConfig
from streamw2v.kernels.pieces import Side
from streamw2v.kernels.rows import ENERGY, STATISTICS
from streamw2v.model.composed import ComposedWeights
from streamw2v.model.parts import State, copy_into, reserve
from streamw2v.model.seats import Seats
from streamw2v.model.vocabulary import Vocabulary, digests_of
from streamw2v.model.weights import FIRST_ENERGY


class HashedWeights(ComposedWeights):
    """A slot keeps only its statistics. Each side's table has the shared rows first, and then the owned ones."""

    def __init__(self, config: ModelConfig, vocabulary: Vocabulary, own_rows: int) -> None:
        super().__init__(config, vocabulary, width=2, columns=STATISTICS)
        self._shared = config.shared_rows
        self.seats = Seats(own_rows, vocabulary, min_count=1)
        self._tables: Floats = reserve((2, self._shared + own_rows, self.layout.stride), np.float32)
        self._renew(np.arange(self._shared, dtype=np.int32))

    def sides(self, state: State) -> tuple[Side, Side]:
        pieces, tables = state["pieces"], state["tables"]
        return Side(state["inputs"], pieces, tables[0]), Side(state["outputs"], pieces, tables[1])

    def start(self, slots: Ids) -> None:
        self._hash(slots)
        self.inputs[slots, ENERGY] = self.outputs[slots, ENERGY] = FIRST_ENERGY
        self._used = max(self._used, int(slots.max()) + 1)

    def review(self, position: int) -> None:
        """A token that has become frequent takes its vectors along into rows of its own."""
        lost, gained = self.seats.review(position)
        self._hash(lost)
        rows = self._shared + self.seats.of(gained)
        self._tables[:, rows] = self._composed(gained, self.state())
        self.pieces[gained, 0], self.pieces[gained, 1] = rows, -1

    def erase(self, tokens: Spans) -> None:
        self._renew(self._shared_rows(digests_of(tokens)).ravel())

    def wipe(self, slots: Ids) -> None:
        super().wipe(slots)
        self._tables[:, self._shared + self.seats.of(slots)] = 0
        self.seats.wipe(slots)

    def state(self) -> State:
        return {**super().state(), **self.seats.state(), "tables": self._tables}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.seats.restore(state)
        copy_into(self._tables, state["tables"])

    def _matrices(self, state: State) -> tuple[Floats, ...]:
        return tuple(state["tables"])

    def _renew(self, rows: Ids) -> None:
        self._tables[:, rows] = 0
        self._randomise(self._tables[0], self._tables[1], rows, rows.astype(np.uint64))

    def _hash(self, slots: Ids) -> None:
        self.pieces[slots] = self._shared_rows(self._vocabulary.digests(slots))

    def _shared_rows(self, hashes: NDArray[np.uint64]) -> Ids:
        return (hashes.view(np.uint32).reshape(-1, 2) % self._shared).astype(np.int32)
