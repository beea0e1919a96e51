"""Hashed character n-grams (Bojanowski et al. 2017), for the models that train them and for their readers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamw2v.batch import Floats, Ids, Spans, offsets_of

_LENGTHS = (3, 4, 5, 6)
_STARTS = 16  # a longer token keeps the n-grams of its two ends
WIDTH = _STARTS * len(_LENGTHS)

_EDGE = 0x110000  # stands before and after a token, and is no character
_MULTIPLIER = 0x9E3779B97F4A7C15
_LOW_64 = (1 << 64) - 1


def ngrams_of(tokens: Spans, rows: int) -> Ids:
    """[token, WIDTH]: the n-grams' places in a table of `rows`, with -1 for none. The tokens lie back to back."""
    utf32 = str(tokens.data.data, "utf-8", "surrogatepass").encode("utf-32-le", "surrogatepass")
    letters = np.frombuffer(utf32, np.uint32)
    before = offsets_of(tokens.data & 0xC0 != 0x80)  # letters before each byte
    firsts, sizes = before[tokens.starts], before[tokens.ends] - before[tokens.starts]
    text = np.insert(letters, firsts, _EDGE)
    text = np.concatenate([text, np.full(_STARTS + _LENGTHS[-1], _EDGE, np.uint32)]).astype(np.uint64)
    starts = np.arange(_STARTS)
    starts = starts + (starts >= _STARTS // 2) * np.maximum(sizes - _STARTS, 0)[:, None]
    room, places = sizes[:, None] + 2 - starts, starts + (firsts + np.arange(tokens.size))[:, None]
    hashes, found = np.zeros(len(text), np.uint64), []
    for length in range(1, _LENGTHS[-1] + 1):
        hashes = hashes[: len(text) - length + 1]
        hashes = (hashes ^ (hashes >> 29) ^ text[length - 1 :]) * _MULTIPLIER
        if length in _LENGTHS:
            found.append(np.where(length <= room, ((hashes >> 32) * rows >> 32).astype(np.int32)[places], -1))
    return np.hstack(found)


def ngrams_of_one(token: str, rows: int) -> list[int]:
    """The same places for one token, for which making arrays would cost several times more than hashing."""
    text, starts, found = [_EDGE, *map(ord, token), _EDGE], range(len(token)), []
    for start in starts if len(starts) <= _STARTS else (*starts[: _STARTS // 2], *starts[-_STARTS // 2 :]):
        hashed = 0
        for length, letter in enumerate(text[start : start + _LENGTHS[-1]], 1):
            hashed = (hashed ^ (hashed >> 29) ^ letter) * _MULTIPLIER & _LOW_64
            if length in _LENGTHS:
                found.append((hashed >> 32) * rows >> 32)
    return found


class Speller(NamedTuple):
    """Makes the vectors of tokens that have none of their own."""

    ngrams: Floats  # [row, column]: vectors, then columns that only training needs
    size: int
    lowers: bool  # whether the model's tokenizer does, so that it has seen no n-gram with a capital

    def __call__(self, tokens: Sequence[str]) -> Floats:
        """The mean of each token's n-grams, which is zero if none of them has been learned."""
        spans = Spans.of([token.encode(errors="surrogatepass") for token in tokens])
        vectors = np.zeros((len(tokens), self.size), np.float32)
        for vector, pieces in zip(vectors, ngrams_of(spans, len(self.ngrams)), strict=True):
            vector += self._mean(pieces[pieces >= 0])
        return vectors

    def one(self, token: str) -> Floats:
        return self._mean(np.array(ngrams_of_one(token, len(self.ngrams)), np.int32))

    def _mean(self, rows: Ids) -> Floats:
        rows.sort()  # so that a token's vector is rounded alike, alone or among others
        mean: Floats = self.ngrams.take(rows, axis=0).sum(axis=0)[: self.size] / max(len(rows), 1)
        return mean
