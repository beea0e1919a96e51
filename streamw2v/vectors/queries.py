"""Queries on vectors, under gensim's names."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import compress, islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamw2v.batch import Floats
from streamw2v.errors import InputError, UnknownTokenError, require_extra
from streamw2v.vectors.senses import Senses, SenseSource
from streamw2v.vectors.subwords import Speller
from streamw2v.vectors.table import Rows, Table, best, unit

Key = str | int | np.integer[Any]
"""A token. An integer stands for the token with its decimal text, never for a row."""
Term = Key | NDArray[Any]
Terms = Term | Iterable[Term | tuple[Term, float]]
"""Tokens or vectors: one, or several, each with a weight if wanted."""
Neighbours = list[tuple[str, float]]

_KEY_TYPES = (str, int, np.integer)


class Found(NamedTuple):
    known: NDArray[np.bool_]  # for each token asked for
    vectors: Floats  # of the known ones


class Vectors:
    """Read-only vectors that answer like gensim's `KeyedVectors`.

    Every query gets a token's vector from `find` and its candidates from `table`. Subclasses replace
    `find_listed` and `table`.
    """

    speller: Speller | None = None  # of a model with subwords
    sense_source: SenseSource | None = None  # of a model with senses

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

    def spelled(self, key: Key) -> str:
        """Input is put into NFC, so a token that is not listed as it is stands for that form.

        So too for lower case, where a model has seen no capital and would otherwise make up a vector.
        """
        plain = unicodedata.normalize("NFC", token := str(key))
        if self.speller and self.speller.lowers:
            plain = plain.lower()
        return token if plain == token or self.find_listed([token]).known[0] else plain

    @property
    def senses(self) -> Senses:
        if self.sense_source is None:
            raise InputError("these vectors have no senses: train with model.senses set to auto or a number")
        return Senses(self, self.sense_source)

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
        return unit(self.vectors)

    def __len__(self) -> int:
        return len(self.table)

    def __iter__(self) -> Iterator[str]:
        return iter(self.index_to_key)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} tokens of {self.vector_size} numbers>"

    def __contains__(self, key: object) -> bool:
        return isinstance(key, _KEY_TYPES) and bool(self.find([str(key)]).known[0])

    def has_index_for(self, key: Key) -> bool:
        return bool(self.find_listed([self.spelled(key)]).known[0])

    def __getitem__(self, keys: Key | Iterable[Key]) -> Floats:
        """One token's vector, or a row for each of several."""
        tokens = _tokens(keys)
        known, vectors = self.find(tokens)
        if len(vectors) < len(tokens):
            raise self._unknown(tokens[known.argmin()])
        return vectors[0] if isinstance(keys, _KEY_TYPES) else vectors

    def get_vector(self, key: Key, norm: bool = False) -> Floats:
        return unit(self[key]) if norm else self[key]

    def get_index(self, key: Key, default: int | None = None) -> int:
        row = int(self.table.rows_of([self.spelled(key)])[0])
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
        terms = _listed(keys)
        shares = np.ones(len(terms), np.float32) if weights is None else np.array(weights, np.float32)
        if not terms or shares.shape != (len(terms),):
            raise InputError("give at least one token or vector, and one weight for each if any")
        rows = np.zeros((len(terms), self.vector_size), np.float32)
        named = []
        for at, term in enumerate(terms):
            if isinstance(term, _KEY_TYPES):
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

    def similarity(self, w1: Key, w2: Key) -> float:
        first, second = unit(self[w1, w2])
        return float(first @ second)

    def distance(self, w1: Key, w2: Key) -> float:
        return 1 - self.similarity(w1, w2)

    def n_similarity(self, ws1: Iterable[Key], ws2: Iterable[Key]) -> float:
        """The cosine between the means of two sets of tokens."""
        first, second = (self.get_mean_vector(keys, None, False, True) for keys in (ws1, ws2))
        return float(first @ second)

    def distances(self, word_or_vector: Term, other_words: Iterable[Key] = ()) -> Floats:
        """Cosine distances to some tokens, or else to all."""
        query, _ = self._query(word_or_vector)
        others = _tokens(other_words)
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
        tokens = [token for token in _tokens(words) if token in self]
        return tokens[self.distances(self.get_mean_vector(tokens), tokens).argmax()]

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
        queries = _listed(queries)
        if all(isinstance(query, _KEY_TYPES) for query in queries):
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
        table, plus = self.table, _listed(positive)
        terms = np.array([self._query(term)[0] for term in plus + _listed(negative)])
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
        if isinstance(positive, _KEY_TYPES) and not _listed(negative):
            return unit(self[positive]), {self.spelled(positive)}
        terms, weights = [], []
        for sign, items in ((1, positive), (-1, negative)):
            for item in _listed(items):
                weighted = isinstance(item, tuple | list) and len(item) == 2
                term, weight = item if weighted else (item, sign)
                terms.append(term)
                weights.append(weight)
        mean = self.get_mean_vector(terms, weights, post_normalize=True, ignore_missing=False)
        return mean, {self.spelled(term) for term in terms if isinstance(term, _KEY_TYPES)}

    def _search(
        self, directions: Floats, named: Sequence[set[str]], topn: int, limit: int | None
    ) -> list[Neighbours]:
        if topn < 1 or not named:
            return [[] for _ in named]
        table = self.table
        return _neighbours(table, *table.nearest(directions, topn + max(map(len, named)), limit), named, topn)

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


def _listed(items: Any) -> list[Any]:
    is_vector = isinstance(items, np.ndarray) and items.ndim == 1 and items.dtype.kind == "f"
    return [] if items is None else [items] if is_vector or isinstance(items, _KEY_TYPES) else list(items)


def _tokens(keys: Key | Iterable[Key]) -> list[str]:
    return [str(key) for key in _listed(keys)]


def _neighbours(
    table: Table, rows: Rows, scores: Floats, named: Sequence[set[str]], topn: int
) -> list[Neighbours]:
    found = zip(table.tokens_at(rows.ravel()), scores.ravel().tolist(), strict=True)
    return [[pair for pair in islice(found, rows.shape[1]) if pair[0] not in own][:topn] for own in named]
