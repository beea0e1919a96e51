"""Past tokens kept for rehearsal, as ids. A slot's birth tells which of them still mean the same token."""

import tempfile
from collections.abc import Iterator

import numpy as np

from streamw2v.batch import Floats, Ids, Offsets, Sequences
from streamw2v.kernels.history import Codes, recall
from streamw2v.kernels.vocabulary import Slots
from streamw2v.model.parts import State, reserve

SPAN = 256  # consecutive tokens that are recalled together


class History:
    """The latest `capacity` tokens of the stream."""

    def __init__(self, capacity: int, slots: Slots, inputs: Floats) -> None:
        self._codes: Codes = reserve((capacity,), np.uint32)
        self._slots, self._inputs = slots, inputs
        self._oldest = self._newest = 0  # stream positions
        self.owed = 0.0  # tokens that are still to be rehearsed

    def __len__(self) -> int:
        return self._newest - self._oldest

    def append(self, sequences: Sequences, position: int) -> None:
        self._write(_encode(sequences), position)

    def sample(self, tokens: int, seed: int) -> Sequences:
        """About that many tokens, from random places. Half are from the latest quarter, which has had least."""
        ages = (np.random.default_rng(seed).random(-(-tokens // SPAN)) ** 2 * len(self)).astype(np.int64)
        starts = np.maximum(self._newest - ages - min(SPAN, tokens), self._oldest)
        return _recall(
            self._codes, 0, starts, min(SPAN, tokens), self._newest, self._slots, self._inputs, True
        )

    def erase(self, slots: Ids) -> None:
        """Blank some slots' sightings. Recall would skip them anyway, but they show how a token was used."""
        for codes in self._stretches():
            codes[np.isin(codes >> 1, slots + 1)] &= 1

    def wipe(self, slots: Ids) -> None:
        pass

    def state(self) -> State:
        older, newer = self._stretches()
        return {"older": older, "newer": newer, "oldest": self._oldest, "owed": self.owed}

    def restore(self, state: State) -> None:
        self._write(state["older"], state["oldest"])
        self._write(state["newer"], state["oldest"] + len(state["older"]))
        self.owed = state["owed"]

    def _stretches(self) -> tuple[Codes, Codes]:
        start = self._oldest % len(self._codes)
        return self._codes[start : start + len(self)], self._codes[
            : max(start + len(self) - len(self._codes), 0)
        ]

    def _write(self, codes: Codes, position: int) -> None:
        capacity = len(self._codes)
        if position != self._newest:
            self._oldest = position
        self._newest = position + len(codes)
        self._oldest = max(self._oldest, self._newest - capacity)
        codes = codes[-capacity:]
        start = (self._newest - len(codes)) % capacity
        before_wrap, after_wrap = codes[: capacity - start], codes[capacity - start :]
        self._codes[start : start + len(before_wrap)] = before_wrap
        self._codes[: len(after_wrap)] = after_wrap


class Spool:
    """Every token from stream position `first` on, in a temporary file, for further passes."""

    def __init__(self, first: int, slots: Slots, inputs: Floats) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as this object)
        self._first = self._newest = first
        self._slots, self._inputs = slots, inputs

    def append(self, sequences: Sequences) -> None:
        self._file.write(_encode(sequences).data)
        self._newest += len(sequences.ids)

    def shuffled(self, tokens: int, seed: int) -> Iterator[tuple[Sequences, float]]:
        """All of it in random order, about `tokens` at a time, each with the share that is then done."""
        if self._newest == self._first:
            return
        self._file.flush()
        codes = np.asarray(np.memmap(self._file, np.uint32, "r+"))
        starts = np.random.default_rng(seed).permutation(np.arange(self._first, self._newest, SPAN))
        step = tokens // SPAN
        for done in range(0, len(starts), step):
            chosen = starts[done : done + step]
            sequences = _recall(
                codes, self._first, chosen, SPAN, self._newest, self._slots, self._inputs, False
            )
            yield sequences, (done + len(chosen)) / len(starts)


def _encode(sequences: Sequences) -> Codes:
    codes = (sequences.ids + 1).view(np.uint32) << np.uint32(1)
    if len(codes):
        codes[sequences.offsets[1:] - 1] |= 1
    return codes


def _recall(
    codes: Codes,
    origin: int,
    starts: Offsets,
    span: int,
    newest: int,
    slots: Slots,
    inputs: Floats,
    since_change: bool,
) -> Sequences:
    ids, offsets = np.empty(len(starts) * span, np.int32), np.empty(len(starts) * span + 1, np.int64)
    count = recall(codes, origin, starts, span, newest, slots, inputs, since_change, ids, offsets)
    return Sequences(ids[: offsets[count]], offsets[: count + 1])
