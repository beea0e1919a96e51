"""Tokens, the stable slots that they hold, and their counts."""

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import MAX_TOKEN_BYTES, Folded, Ids, Offsets, Spans, offsets_of
from streamw2v.errors import ConfigError
from streamw2v.kernels import vocabulary as kernels
from streamw2v.kernels.tokens import fold
from streamw2v.kernels.vocabulary import FREE, SLOT, Slots, Table
from streamw2v.model.parts import State, reserve

_BUCKETS_PER_SLOT = 3
_NO_SLOTS = np.empty(0, np.int32)


class Vocabulary:
    """At most `capacity` tokens. One thread changes it; `slots` has a `SLOT` record for each."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.slots: Slots = reserve((capacity,), SLOT)
        self.used = 0  # no slot from here on has been handed out
        self._free = _NO_SLOTS  # handed out from the end
        self._text_used = 0
        self._table = Table(np.zeros(1, np.int32), self.slots, np.zeros(0, np.uint8), np.zeros(0, np.uint64))

    def __len__(self) -> int:
        return self.used - len(self._free)

    def held(self) -> Ids:
        """The slots that hold a token."""
        return np.flatnonzero(self.slots["born"][: self.used] != FREE).astype(np.int32)

    def tokens(self, slots: Ids) -> Spans:
        return packed_tokens(self.slots, self._table.text, slots)

    def digests(self, slots: Ids) -> NDArray[np.uint64]:
        """A 64-bit hash of each slot's token, the same in every model."""
        out = np.empty(len(slots), np.uint64)
        kernels.slot_digests(self._table, slots, out)
        return out

    def find(self, tokens: Spans) -> Ids:
        """Each token's slot, or -1."""
        ids = np.empty(tokens.size, np.int32)
        kernels.intern(self._table, tokens, 0, ids, _NO_SLOTS, 0, 0, False)
        return ids

    def intern(self, tokens: Spans, ids: Ids, first: int, position: int) -> tuple[int, Ids]:
        """Write the slots of the tokens from `first` on into `ids`, admitting new ones, with -1 for banned ones.

        Returns the index reached, short of the end only if the vocabulary is full, and the new slots.
        """
        admitted = []
        while True:
            first, left, self._text_used = kernels.intern(
                self._table, tokens, first, ids, self._free, self._text_used, position, True
            )
            admitted.append(self._free[left:])
            self._free = self._free[:left]
            if first == tokens.size or len(self) == self.capacity:
                return first, np.concatenate(admitted)
            if left:
                self._repack(tokens.ends[first] - tokens.starts[first])
            else:
                self._open_slots()

    def count(self, ids: Ids, times: Offsets, clock: float) -> NDArray[np.float64]:
        """Count each id so many `times`. Returns their weights as rows of [before, after], zeros for an id of -1."""
        weights = np.empty((len(ids), 2))
        kernels.count(self.slots, ids, times, clock, weights)
        return weights

    def ban(self, tokens: Spans) -> None:
        """Never admit these tokens. Only their digests are kept."""
        self._table = self._table._replace(banned=np.union1d(self._table.banned, digests_of(tokens)))

    def wipe(self, slots: Ids) -> None:
        kernels.unlink(self._table, slots)
        self.slots[slots] = np.zeros((), SLOT)
        self.slots["born"][slots] = FREE
        self._free = np.concatenate([self._free, slots])

    def state(self) -> State:
        text = self._table.text[: self._text_used]
        return {
            "slots": self.slots[: self.used],
            "text": text,
            "room": len(self._table.text),
            "free": self._free,
            "banned": self._table.banned,
        }

    def restore(self, state: State) -> None:
        self.used = len(state["slots"])
        if self.used > self.capacity:
            raise ConfigError(
                f"model.max_vocab_size is {self.capacity}, but this model has {self.used} slots in use: "
                "it can be raised, not lowered"
            )
        self.slots[: self.used] = state["slots"]
        self._free, self._text_used = np.array(state["free"]), len(state["text"])
        text = np.zeros(state["room"], np.uint8)
        text[: self._text_used] = state["text"]
        self._table = self._table._replace(text=text, banned=np.array(state["banned"]))
        self._relink()

    def _open_slots(self) -> None:
        used = min(self.used + min(self.used // 4 + 16, 4096), self.capacity)
        self._free = np.arange(used - 1, self.used - 1, -1, dtype=np.int32)
        self.slots["born"][self.used : used] = FREE
        self.used = used
        if used * _BUCKETS_PER_SLOT > len(self._table.buckets):
            self._relink()

    def _relink(self) -> None:
        buckets = reserve((1 << (self.used * _BUCKETS_PER_SLOT).bit_length(),), np.int32)
        self._table = self._table._replace(buckets=buckets)
        kernels.link(self._table, self.held())

    def _repack(self, room: int) -> None:
        """Move the text to a new buffer, without the holes that removed tokens have left."""
        held = self.held()
        tokens = self.tokens(held)
        self._text_used = len(tokens.data)
        text = np.zeros(2 * self._text_used + room + 16 * MAX_TOKEN_BYTES, np.uint8)
        text[: self._text_used] = tokens.data
        self.slots["start"][held] = tokens.starts
        self._table = self._table._replace(text=text)


def folded(tokens: Spans) -> Folded:
    """Any thread can do this, and leave the vocabulary's own thread about a token in eight to look up."""
    (starts, ends, times), places = np.empty((3, tokens.size), np.int64), np.empty(tokens.size, np.int32)
    size = fold(tokens, starts, ends, times, places)
    return Folded(Spans(tokens.data, starts[:size], ends[:size]), times[:size], places)


def digests_of(tokens: Spans) -> NDArray[np.uint64]:
    """A 64-bit hash of each token, as `Vocabulary.digests` gives it."""
    out = np.empty(tokens.size, np.uint64)
    kernels.digests(tokens, out)
    return out


def packed_tokens(records: Slots, text: NDArray[np.uint8], slots: Ids) -> Spans:
    """A copy of some slots' tokens, back to back."""
    starts, lengths = records["start"][slots], records["length"][slots]
    offsets = offsets_of(lengths)
    data = np.empty(offsets[-1], np.uint8)
    kernels.pack(Spans.over(text, starts, starts + lengths), data)
    return Spans.over(data, offsets[:-1], offsets[1:])
