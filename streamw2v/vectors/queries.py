"""Comparing vectors and searching among them, under gensim's names."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from streamw2v.batch import Floats
from streamw2v.errors import InputError, require_extra
from streamw2v.vectors.lookups import KEY_TYPES, Key, Lookups, Term, listed, tokens_of
from streamw2v.vectors.senses import Senses, SenseSource
from streamw2v.vectors.table import Rows, Table, best, unit

Terms = Term | Iterable[Term | tuple[Term, float]]
"""Tokens or vectors: one, or several, each with a weight if wanted."""
Neighbours = list[tuple[str, float]]


class Vectors(Lookups):
    """Read-only vectors that answer like gensim's `KeyedVectors`. Searches take their candidates from `table`."""

    sense_source: SenseSource | None = None  # of a model with senses

    @property
    def senses(self) -> Senses:
        if self.sense_source is None:
            raise InputError("these vectors have no senses: train with model.senses set to auto or a number")
        return Senses(self, self.sense_source)

    def similarity(self, w1: Key, w2: Key) -> float:
        first, second = self[w1], self[w2]
        return float(first.dot(second)) / (
            math.sqrt(float(first.dot(first)) * float(second.dot(second))) or 1
        )

    def distance(self, w1: Key, w2: Key) -> float:
        return 1 - self.similarity(w1, w2)

    def n_similarity(self, ws1: Iterable[Key], ws2: Iterable[Key]) -> float:
        """The cosine between the means of two sets of tokens."""
        first, second = (self.get_mean_vector(keys, None, False, True) for keys in (ws1, ws2))
        return float(first @ second)

    def distances(self, word_or_vector: Term, other_words: Iterable[Key] = ()) -> Floats:
        """Cosine distances to some tokens, or else to all."""
        query, _ = self._query(word_or_vector)
        others = tokens_of(other_words)
        return 1 - (unit(self[others]) @ query if others else self.table.cosines(query[None]).ravel())

    def closer_than(self, key1: Key, key2: Key) -> list[str]:
        """The tokens that are nearer to `key1` than `key2` is, most frequent first."""
        table, own = self.table, (self.spelled(key1), self.spelled(key2))
        nearer = table.cosines(unit(self[[key1]])).ravel() > self.similarity(key1, key2)
        return [token for token in table.tokens_at(np.flatnonzero(nearer)) if token not in own]

    def rank(self, key1: Key, key2: Key) -> int:
        return len(self.closer_than(key1, key2)) + 1

    def doesnt_match(self, words: Iterable[Key]) -> str:
        """The known token that lies farthest from the mean of them all."""
        tokens = [token for token in tokens_of(words) if token in self]
        if not tokens:
            raise InputError("none of these tokens has a vector: give some that do")
        units = unit(self[tokens])
        return tokens[int(units.dot(units.sum(axis=0)).argmin())]

    @overload
    def most_similar(
        self,
        positive: Terms = ...,
        negative: Terms = ...,
        topn: int = ...,
        *,
        restrict_vocab: int | None = ...,
    ) -> Neighbours: ...
    @overload
    def most_similar(
        self, positive: Terms = ..., negative: Terms = ..., *, topn: None, restrict_vocab: int | None = ...
    ) -> Floats: ...
    def most_similar(
        self,
        positive: Terms = (),
        negative: Terms = (),
        topn: int | None = 10,
        *,
        restrict_vocab: int | None = None,
    ) -> Neighbours | Floats:
        """The tokens nearest to the sum of `positive` less that of `negative`, leaving those out.

        `restrict_vocab` searches only that many of the most frequent. `topn=None` gives every row's cosine.
        """
        direction, named = self._query(positive, negative)
        if topn is None:
            return self.table.cosines(direction[None], restrict_vocab).ravel()
        return self._search(direction[None], [named], topn, restrict_vocab)[0]

    def most_similar_batch(
        self, queries: Iterable[Terms], topn: int = 10, *, restrict_vocab: int | None = None
    ) -> list[Neighbours]:
        """`most_similar` for each of many queries, in one search. For a negative term, give (term, -1)."""
        queries = listed(queries)
        if all(isinstance(query, KEY_TYPES) for query in queries):
            tokens = list(map(self.spelled, queries))
            return self._search(unit(self[tokens]), [{token} for token in tokens], topn, restrict_vocab)
        directions, named = zip(*map(self._query, queries), strict=True)
        return self._search(np.array(directions), named, topn, restrict_vocab)

    def similar_by_word(self, word: Key, topn: int = 10, restrict_vocab: int | None = None) -> Neighbours:
        return self.most_similar(word, topn=topn, restrict_vocab=restrict_vocab)

    similar_by_key = similar_by_word

    def similar_by_vector(
        self, vector: ArrayLike, topn: int = 10, restrict_vocab: int | None = None
    ) -> Neighbours:
        return self.most_similar(self._checked(vector), topn=topn, restrict_vocab=restrict_vocab)

    def most_similar_cosmul(
        self, positive: Terms = (), negative: Terms = (), topn: int = 10, restrict_vocab: int | None = None
    ) -> Neighbours:
        """Analogies by Levy and Goldberg's 3CosMul, which multiplies similarities in place of adding."""
        _, named = self._query(positive, negative)
        table, plus = self.table, listed(positive)
        terms = np.array([self._query(term)[0] for term in plus + listed(negative)])
        shifted = (1 + table.cosines(terms, restrict_vocab)) / 2
        scores = shifted[: len(plus)].prod(axis=0) / (shifted[len(plus) :].prod(axis=0) + 1e-6)
        return _neighbours(table, *best(scores[None], max(topn, 0) + len(named)), [named], topn)[0]

    def build_index(self) -> None:
        """Make searches approximate, and far faster on many vectors, until these vectors change."""
        from streamw2v.vectors.approximate import ApproximateIndex

        table = self.table
        table.index = ApproximateIndex(table)

    def export(self, path: str | PathLike[str]) -> None:
        """Write a file of the kind that its suffix names, such as .bin, .txt, .npz or .parquet."""
        from streamw2v.vectors.exports import export

        export(self.table, Path(path))

    def save_word2vec_format(self, fname: str | PathLike[str], *, binary: bool = False) -> None:
        from streamw2v.vectors.exports import export

        export(self.table, Path(fname), ".bin" if binary else ".txt")

    def to_gensim(self) -> Any:
        """A copy as gensim's `KeyedVectors`."""
        table = self.table
        result = require_extra("gensim.models", "to_gensim()").KeyedVectors(self.vector_size)
        result.index_to_key, result.key_to_index = list(table.index_to_key), dict(table.key_to_index)
        result.vectors = np.array(table.vectors())
        if table.counts is not None:
            result.expandos["count"] = np.array(table.counts)
        return result

    def _query(self, positive: Terms, negative: Terms = ()) -> tuple[Floats, set[str]]:
        """The direction to search in, and the tokens that were named."""
        if isinstance(positive, KEY_TYPES) and not listed(negative):
            return unit(self[positive]), {self.spelled(positive)}
        terms, weights = [], []
        for sign, items in ((1, positive), (-1, negative)):
            for item in listed(items):
                weighted = isinstance(item, tuple | list) and len(item) == 2
                term, weight = item if weighted else (item, sign)
                terms.append(term)
                weights.append(weight)
        mean = self.get_mean_vector(terms, weights, post_normalize=True, ignore_missing=False)
        return mean, {self.spelled(term) for term in terms if isinstance(term, KEY_TYPES)}

    def _search(
        self, directions: Floats, named: Sequence[set[str]], topn: int, limit: int | None
    ) -> list[Neighbours]:
        if topn < 1 or not named:
            return [[] for _ in named]
        wanted = topn + max(map(len, named))
        table = self.table if limit else self._candidates(directions, wanted)
        return _neighbours(table, *table.nearest(directions, wanted, limit), named, topn)

    def _candidates(self, directions: Floats, count: int) -> Table:
        """A table that holds the `count` tokens nearest to each direction."""
        return self.table


def _neighbours(
    table: Table, rows: Rows, scores: Floats, named: Sequence[set[str]], topn: int
) -> list[Neighbours]:
    found = zip(table.tokens_at(rows.ravel()), scores.ravel().tolist(), strict=True)
    return [[pair for pair in islice(found, rows.shape[1]) if pair[0] not in own][:topn] for own in named]
