"""A fixed number of numbered places, which go to the most frequent tokens."""

from typing import Protocol

import numpy as np

from streamw2v.batch import Ids
from streamw2v.model.parts import State, reserve
from streamw2v.model.vocabulary import Vocabulary

_TENURE = 2  # a holder's weight counts this many times, so that seats do not go back and forth
_PATIENCE = 4  # tokens between two reviews, for each slot in use


class Seats:
    def __init__(self, capacity: int, vocabulary: Vocabulary, min_count: int) -> None:
        self._vocabulary, self._min_count = vocabulary, min_count
        self.holders: Ids = np.full(capacity, -1, np.int32)
        self.numbers: Ids = reserve((vocabulary.capacity,), np.int32)  # for each slot its seat plus one, or 0
        self._reviewed = 0

    def due(self, position: int) -> bool:
        """Whether it is time for a `review`, which takes time in proportion to the vocabulary."""
        return position - self._reviewed >= _PATIENCE * self._vocabulary.used

    def review(self, position: int) -> tuple[Ids, Ids]:
        """Reseat the tokens. Returns the slots that have lost a seat and those that have gained one."""
        self._reviewed = position
        slots = self._vocabulary.slots[: self._vocabulary.used]
        best = np.flatnonzero(slots["count"] >= self._min_count).astype(np.int32)
        if len(best) > len(self.holders):
            standing = slots["weight"][best] * np.where(self.numbers[best], _TENURE, 1)
            best = np.sort(best[np.argpartition(-standing, len(self.holders))[: len(self.holders)]])
        lost = self.holders[(self.holders >= 0) & np.isin(self.holders, best, invert=True, kind="table")]
        self.wipe(lost)
        gained = best[self.numbers[best] == 0]
        seats = np.flatnonzero(self.holders < 0)[: len(gained)]
        self.holders[seats], self.numbers[gained] = gained, seats + 1
        return lost, gained

    def of(self, slots: Ids) -> Ids:
        """The seats of those slots that have one."""
        numbers = self.numbers[slots]
        return numbers[numbers > 0] - 1

    def wipe(self, slots: Ids) -> None:
        self.holders[self.of(slots)] = -1
        self.numbers[slots] = 0

    def state(self) -> State:
        return {
            "holders": self.holders,
            "numbers": self.numbers[: self._vocabulary.used],
            "reviewed": self._reviewed,
        }

    def restore(self, state: State) -> None:
        self.holders[:], self._reviewed = state["holders"], state["reviewed"]
        self.numbers[: len(state["numbers"])] = state["numbers"]


class Seated(Protocol):
    """A part of a model that keeps something for the holders of its seats."""

    seats: Seats

    def review(self, position: int) -> None:
        """Review the seats and act on the changes. No training is under way."""
