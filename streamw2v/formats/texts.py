"""Texts on their way to becoming tokens."""

import unicodedata
from typing import NamedTuple, Self

import numpy as np

from streamw2v.batch import Bytes, Offsets, Spans, offsets_of
from streamw2v.formats.characters import TABLE, learn_characters
from streamw2v.kernels.masks import BLOCK
from streamw2v.kernels.tokens import fold
from streamw2v.kernels.verdicts import GOOD, NOT_NFC, UNSEGMENTED
from streamw2v.kernels.vocabulary import pack
from streamw2v.kernels.words import spell, split

_SPACE = ord(" ")


class Texts(NamedTuple):
    """A text for each record, with its rule and its verdict so far, as in `kernels.verdicts`."""

    spans: Spans
    rules: Bytes
    verdicts: Bytes

    @classmethod
    def of(cls, texts: list[bytes], rules: list[int] | Bytes) -> Self:
        return cls(Spans.of(texts), np.frombuffer(bytearray(rules), np.uint8), np.zeros(len(texts), np.uint8))

    def take(self, which: Offsets) -> "Texts":
        return Texts(self.spans.take(which), self.rules[which], self.verdicts[which])

    def room(self, growth: int = 1) -> tuple[Bytes, Offsets]:
        """A buffer for a kernel to rewrite the texts into, and an array for their bounds in it."""
        size = growth * len(self.spans.data) + self.spans.size + 2 * BLOCK
        return np.empty(size, np.uint8), np.zeros(self.spans.size + 1, np.int64)

    def rewritten(self, out: Bytes, bounds: Offsets) -> Self:
        return self._replace(spans=Spans.over(out[: bounds[-1] + BLOCK], bounds[:-1], bounds[1:]))

    def tokenize(self, keep_unsegmented: bool = False) -> tuple[Spans, Offsets, int]:
        """The good texts' tokens, where each text's begin, and the longest one's size. Sets verdicts."""
        spelled, bounds = self._spell()
        if np.count_nonzero(self.verdicts):
            spelled, bounds = self._normalize(spelled, bounds)
            for record in () if keep_unsegmented else np.flatnonzero(self.verdicts == UNSEGMENTED):
                spelled[bounds[record] : bounds[record + 1]] = 0
        size = int(bounds[-1])
        room = size - np.count_nonzero(spelled[:size]) + BLOCK  # a zero follows each token
        starts, ends, offsets = np.empty(room, np.int64), np.empty(room, np.int64), np.empty_like(bounds)
        longest = split(spelled, bounds, starts, ends, offsets)
        spelled.flags.writeable = False
        count = offsets[-1]
        return Spans(spelled, starts[:count], ends[:count]), offsets, longest

    def _spell(self) -> tuple[Bytes, Offsets]:
        out, bounds = self.room(growth=2)
        done, size = 0, self.spans.size
        while (done := spell(*self.spans, self.rules, self.verdicts, TABLE, out, bounds, done)) < size:
            learn_characters(self.spans.at(done).decode(errors="ignore"))
        return out, bounds

    def _normalize(self, spelled: Bytes, bounds: Offsets) -> tuple[Bytes, Offsets]:
        """Spell again the texts that NFC may change, and put the results in their places."""
        which = np.flatnonzero(self.verdicts == NOT_NFC)
        if not len(which):
            return spelled, bounds
        again = Texts(_nfc(self.spans.take(which)), self.rules[which], np.zeros(len(which), np.uint8))
        respelled, new_bounds = again._spell()
        self.verdicts[which] = np.where(again.verdicts == NOT_NFC, GOOD, again.verdicts)

        starts, ends = bounds[:-1].copy(), bounds[1:].copy()
        starts[which], ends[which] = bounds[-1] + new_bounds[:-1], bounds[-1] + new_bounds[1:]
        both = np.concatenate([spelled[: bounds[-1]], respelled[: new_bounds[-1]]])
        return _packed(Spans.over(both, starts, ends), spare=BLOCK)


def _nfc(texts: Spans) -> Spans:
    """Python is slow at this, so it sees each word about once. NFC neither makes spaces nor joins across them."""
    data, bounds = _packed(texts)
    words = _words(np.insert(data, bounds[:-1], _SPACE))
    (starts, ends, times), places = np.empty((3, words.size), np.int64), np.empty(words.size, np.int32)
    count = fold(words, starts, ends, times, places)
    distinct = _packed(Spans.over(words.data, starts[:count], ends[:count]))[0].tobytes().decode()
    normal = _words(np.frombuffer(unicodedata.normalize("NFC", distinct).encode(), np.uint8))
    data, offsets = _packed(normal.take(places))
    bounds = offsets[words.starts.searchsorted(bounds + np.arange(len(bounds)))]
    return Spans.over(data, bounds[:-1] + 1, bounds[1:])


def _words(data: Bytes) -> Spans:
    """Each runs from a space to the next."""
    cuts = np.append(np.flatnonzero(data == _SPACE), len(data))
    return Spans.over(data, cuts[:-1], cuts[1:])


def _packed(spans: Spans, spare: int = 0) -> tuple[Bytes, Offsets]:
    """Their bytes back to back, and their bounds there."""
    bounds = offsets_of(spans.ends - spans.starts)
    pack(spans, data := np.zeros(bounds[-1] + spare, np.uint8))
    return data, bounds
