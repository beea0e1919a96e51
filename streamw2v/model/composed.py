"""Weights in which a token is a list of rows, some of them shared with other tokens, and their trainer."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from streamw2v.batch import Floats, Ids, Offsets, Sequences
from streamw2v.config import ModelConfig
from streamw2v.kernels.pieces import Listed, Side, compose, list_pieces, renumber, share_out
from streamw2v.kernels.sgns import Rule
from streamw2v.model.parts import State, copy_into, reserve
from streamw2v.model.vocabulary import Vocabulary
from streamw2v.model.weights import Rows, Weights

_BLOCK = 1 << 14  # slots that are composed at a time for publishing
_GLANCE = 2048  # tokens


class ComposedWeights(Weights, ABC):
    largest_job = 1 << 14  # a job does not see what its other tokens do to the rows that they share

    def __init__(
        self, config: ModelConfig, vocabulary: Vocabulary, width: int, columns: int | None = None
    ) -> None:
        super().__init__(config, vocabulary, columns)
        self.pieces: Ids = reserve((config.max_vocab_size, width), np.int32)
        self._scratch = threading.local()

    @abstractmethod
    def sides(self, state: State) -> tuple[Side, Side]:
        """The inputs and the outputs in a `state`."""

    @contextmanager
    def lend(self, ids: Ids, noise: Ids, rule: Rule) -> Iterator[Rows]:
        sides, (rows, lists) = self.sides(self.state()), self._lay_out(ids, noise)
        befores = [self._room(f"before {i}", len(listed.slots)) for i, listed in enumerate(lists)]
        matrices = rows.inputs, rows.outputs
        for before, matrix in zip(befores, matrices, strict=True):
            before[:] = matrix[: len(before)]
        yield rows
        for side, listed, matrix, before in zip(sides, lists, matrices, befores, strict=True):
            share_out(self.layout, side, listed, matrix, before, rule)

    def glance(self, sequences: Sequences, noise: Ids) -> tuple[Rows, Offsets]:
        ids, offsets = sequences.ids[:_GLANCE], sequences.offsets
        rows, _ = self._lay_out(ids.copy(), noise[:: len(noise) // _GLANCE + 1].copy())
        return rows, np.append(offsets[: offsets.searchsorted(len(ids))], len(ids))

    def vectors(self, slots: Ids, state: State) -> Floats:
        vectors = np.empty((len(slots), self._config.vector_size), np.float32)
        for at in range(0, len(slots), _BLOCK):
            block = slots[at : at + _BLOCK]
            inputs, outputs = self._composed(block, state)
            composed = {**state, "inputs": inputs, "outputs": outputs}
            vectors[at : at + _BLOCK] = super().vectors(np.arange(len(block), dtype=np.int32), composed)
        return vectors

    def wipe(self, slots: Ids) -> None:
        super().wipe(slots)
        self.pieces[slots] = -1

    def state(self) -> State:
        return {**super().state(), "pieces": self.pieces[: self._used]}

    def restore(self, state: State) -> None:
        super().restore(state)
        copy_into(self.pieces[: self._used], state["pieces"])

    def _composed(self, slots: Ids, state: State) -> Floats:
        """[side, slot, column]"""
        rows = np.empty((2, len(slots), self.layout.stride), np.float32)
        for side, matrix in zip(self.sides(state), rows, strict=True):
            self._compose(side, slots, matrix)
        return rows

    def _lay_out(self, ids: Ids, noise: Ids) -> tuple[Rows, list[Listed]]:
        """Compose some tokens in this thread's scratch, and point `ids` and `noise` at their rows there.

        Also returns what the rows of each matrix are made of.
        """
        if not hasattr(self._scratch, "places"):
            self._scratch.places = reserve((self._config.max_vocab_size,), np.int32)
        slots = np.empty(len(ids) + len(noise), np.int32)
        tokens = renumber(ids, slots, 0, self._scratch.places)  # noise needs no input row, so it goes last
        wanted = slots[:tokens], slots[: renumber(noise, slots, tokens, self._scratch.places)]
        matrices = self._room("inputs", tokens), self._room("outputs", len(wanted[1]))
        return Rows(*matrices, ids, noise), list(
            map(self._compose, self.sides(self.state()), wanted, matrices)
        )

    def _compose(self, side: Side, slots: Ids, rows: Floats) -> Listed:
        pieces, offsets = (
            np.empty(len(slots) * side.pieces.shape[1], np.int32),
            np.empty(len(slots) + 1, np.int64),
        )
        list_pieces(side, slots, pieces, offsets)
        listed = Listed(slots, pieces[: offsets[-1]], offsets)
        compose(self.layout, side, listed, rows)
        return listed

    def _room(self, name: str, rows: int) -> Floats:
        rooms = self._scratch.__dict__
        if len(rooms.get(name, ())) < max(rows, 1):
            rooms[name] = reserve((2 * rows + 1, self.layout.stride), np.float32)
        room: Floats = rooms[name][:rows]
        return room
