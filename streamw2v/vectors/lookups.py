"""From tokens to their vectors, under gensim's names."""

import math
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamw2v.batch import Floats
from streamw2v.errors import InputError, UnknownTokenError
from streamw2v.vectors.subwords import Speller
from streamw2v.vectors.table import TINY, Table, unit

Key = str | int | np.integer[Any]
"""A token. An integer stands for the token with its decimal text, never for a row."""
Term = Key | NDArray[Any]

KEY_TYPES = (str, int, np.integer)


class Found(NamedTuple):
    known: NDArray[np.bool_]  # for each token asked for
    vectors: Floats  # of the known ones


class Lookups:
    """The half of `Vectors` that compares nothing.

    A subclass with another store of vectors replaces `table`, `find_listed` and the two forms of that for
    one token, which spare a loop over tokens the cost of making arrays.
    """

    speller: Speller | None = None  # of a model with subwords

    def __init__(self, table: Table, min_count: int = 1) -> None:
        self._table = table
        self.min_count = min_count
        self.vector_size = table.vector_size

    @property
    def table(self) -> Table:
        return self._table

    def find(self, tokens: Sequence[str]) -> Found:
        """Which of these tokens have a vector, and those vectors. With subwords, nearly any token has one."""
        found = self.find_listed(tokens)
        if len(found.vectors) < len(tokens) and (spelled := list(map(self.spelled, tokens))) != list(tokens):
            tokens, found = spelled, self.find_listed(spelled)
        if self.speller is None or found.known.all():
            return found
        vectors = np.empty((len(tokens), self.vector_size), np.float32)
        vectors[found.known] = found.vectors
        vectors[~found.known] = self.speller(list(compress(tokens, ~found.known)))
        known = found.known | vectors.any(axis=1)
        return Found(known, vectors[known])

    def find_listed(self, tokens: Sequence[str]) -> Found:
        """Like `find`, for the published tokens only."""
        table = self.table
        rows = table.rows_of(tokens)
        known = rows >= 0
        return Found(known, table.vectors(rows[known]))

    def _lists(self, token: str) -> bool:
        return self._table.row_of(token) >= 0

    def _listed_vector(self, token: str) -> Floats | None:
        row = self._table.row_of(token)
        return self._table.vectors(row).copy() if row >= 0 else None

    def _unlisted_vector(self, token: str) -> Floats | None:
        """What `find` gives for one token that is not listed as it is."""
        plain = self.spelled(token)
        vector = self._listed_vector(plain) if plain != token else None
        if vector is None and self.speller and np.count_nonzero(made := self.speller.one(plain)):
            return made
        return vector

    def spelled(self, key: Key) -> str:
        """Input is put into NFC, so a token that is not listed as it is stands for that form.

        So too for lower case, where a model has seen no capital and would otherwise make up a vector.
        """
        plain = unicodedata.normalize("NFC", token := str(key))
        if self.speller and self.speller.lowers:
            plain = plain.lower()
        return token if plain == token or self._lists(token) else plain

    @property
    def index_to_key(self) -> list[str]:
        return self.table.index_to_key

    @property
    def key_to_index(self) -> dict[str, int]:
        return self.table.key_to_index

    @property
    def vectors(self) -> Floats:
        return self.table.vectors()

    def get_normed_vectors(self) -> Floats:
        table = self.table
        return table.vectors() * table.inverse_norms[:, None]

    def __len__(self) -> int:
        return len(self.table)

    def __iter__(self) -> Iterator[str]:
        return iter(self.index_to_key)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} tokens of {self.vector_size} numbers>"

    def __contains__(self, key: object) -> bool:
        if not isinstance(key, KEY_TYPES):
            return False
        return self.has_index_for(key) or bool(self.speller and self._unlisted_vector(str(key)) is not None)

    def has_index_for(self, key: Key) -> bool:
        token = str(key)
        return self._lists(token) or ((plain := self.spelled(token)) != token and self._lists(plain))

    def __getitem__(self, keys: Key | Iterable[Key]) -> Floats:
        """One token's vector, or a row for each of several."""
        if isinstance(keys, KEY_TYPES):
            vector = self._listed_vector(token := str(keys))
            if vector is None and (vector := self._unlisted_vector(token)) is None:
                raise self._unknown(token)
            return vector
        tokens = tokens_of(keys)
        known, vectors = self.find(tokens)
        if len(vectors) < len(tokens):
            raise self._unknown(tokens[known.argmin()])
        return vectors

    def get_vector(self, key: Key, norm: bool = False) -> Floats:
        vector = self[key]
        if norm and vector.ndim == 1:
            vector /= math.sqrt(vector.dot(vector) + TINY)
            return vector
        return unit(vector) if norm else vector

    def get_index(self, key: Key, default: int | None = None) -> int:
        row = self.table.row_of(self.spelled(key))
        if row >= 0:
            return row
        if default is None:
            raise self._unknown(str(key))
        return default

    def get_vecattr(self, key: Key, attr: str) -> int:
        """How often a token was seen: `count` is the only attribute."""
        counts = self.table.counts
        if attr != "count" or counts is None:
            raise InputError(f"these vectors have no {attr!r}: a model's tokens have only a 'count'")
        return int(counts[self.get_index(key)])

    def get_mean_vector(
        self,
        keys: Term | Iterable[Term],
        weights: ArrayLike | None = None,
        pre_normalize: bool = True,
        post_normalize: bool = False,
        ignore_missing: bool = True,
    ) -> Floats:
        """The weighted mean of tokens and vectors; zeros if all are missing and that is ignored."""
        terms = listed(keys)
        shares = np.ones(len(terms), np.float32) if weights is None else np.array(weights, np.float32)
        if not terms or shares.shape != (len(terms),):
            raise InputError("give at least one token or vector, and one weight for each if any")
        rows = np.zeros((len(terms), self.vector_size), np.float32)
        named = []
        for at, term in enumerate(terms):
            if isinstance(term, KEY_TYPES):
                named.append(at)
            else:
                rows[at] = self._checked(term)
        known, vectors = self.find([str(terms[at]) for at in named])
        places = np.array(named, np.int64)
        if not (ignore_missing or known.all()):
            raise self._unknown(str(terms[places[known.argmin()]]))
        rows[places[known]] = unit(vectors) if pre_normalize else vectors
        shares[places[~known]] = 0
        mean: Floats = shares @ rows / (np.abs(shares).sum() or 1)
        return unit(mean) if post_normalize else mean

    def _checked(self, vector: ArrayLike) -> Floats:
        with suppress(TypeError, ValueError), np.errstate(over="ignore"):
            array = np.asarray(vector, np.float32)
            if array.shape == (self.vector_size,) and np.isfinite(array @ array):
                return array
        raise InputError(f"a vector must be {self.vector_size} finite numbers")

    def _unknown(self, token: str) -> UnknownTokenError:
        plain = unicodedata.normalize("NFC", token.strip())
        for other in (plain, plain.lower(), plain.title(), plain.upper()):
            if self.has_index_for(other):
                return UnknownTokenError(f"{token!r} has no vector: did you mean {other!r}?")
        if len(words := plain.split()) > 1 and all(self.has_index_for(word.lower()) for word in words):
            return UnknownTokenError(f"{token!r} has no vector: give its words as separate tokens")
        rare = f", or it was seen fewer than {self.min_count} times (min_count)" if self.min_count > 1 else ""
        return UnknownTokenError(f"{token!r} has no vector: it is not in the vocabulary{rare}")


def listed(items: Any) -> list[Any]:
    is_vector = isinstance(items, np.ndarray) and items.ndim == 1 and items.dtype.kind == "f"
    return [] if items is None else [items] if is_vector or isinstance(items, KEY_TYPES) else list(items)


def tokens_of(keys: Key | Iterable[Key]) -> list[str]:
    return [str(key) for key in listed(keys)]
