"""Queries on the senses of words (Neelakantan et al. 2014)."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from streamw2v.batch import Floats, Ids
from streamw2v.errors import InputError
from streamw2v.vectors.table import unit

if TYPE_CHECKING:
    from streamw2v.vectors.lookups import Key
    from streamw2v.vectors.queries import Neighbours, Vectors

_REACH = 16
NEARNESS = np.arange(0.5, _REACH + 1, dtype=np.float32) ** -0.5  # of a token in a context, by its distance
LEAST_SHARE = 0.03  # a sense with less is not listed, and can be replaced
_NEIGHBOURS_AMONG = 20_000  # the most frequent tokens; rarer ones would not tell a reader what a sense is
_SHARPNESS = 10  # turns the cosines between a context and the senses into odds


class Sense(NamedTuple):
    number: int  # stays the same while the sense lasts
    share: float  # of the word's recent contexts
    vector: Floats
    neighbours: "Neighbours"

    def to_json(self) -> dict[str, Any]:
        neighbours = [{"token": token, "similarity": round(cosine, 6)} for token, cosine in self.neighbours]
        return {"sense": self.number, "share": round(self.share, 6), "neighbours": neighbours}


class Similarities(NamedTuple):
    global_sim: float  # of the two words' global vectors
    avg_sim: float  # the mean over all pairs of their senses
    avg_sim_c: float  # the same, with each sense weighted by how well it fits its word's context
    local_sim: float  # of the two senses that fit best


class _Clusters(NamedTuple):
    """One word's senses, the commonest first."""

    numbers: list[int]
    shares: Floats
    vectors: Floats
    centroids: Floats


class SenseSource(NamedTuple):
    arrays: Mapping[str, Any]  # those of `kernels.senses.Table`
    slots_of: Callable[[Sequence[str]], Ids]  # -1 for a token that is not published
    scale: float  # of published vectors over those arrays


def salience_of(salience: Floats, seats: Ids) -> Floats:
    return np.where(seats >= 0, salience[seats], np.float32(1))


class Senses:
    """`wv.senses`. A word that is too rare to have senses has one, number 0, which is its global vector.

    A context is a list of tokens. If it holds the word itself, the nearest tokens to that count most.
    """

    def __init__(self, vectors: "Vectors", source: SenseSource) -> None:
        self._vectors, (self._arrays, self._slots_of, self._scale) = vectors, source

    def of(self, word: "Key", topn: int = 10) -> list[Sense]:
        """A word's senses, the commonest first, each with the `topn` tokens nearest to it."""
        clusters = self._clusters(word)
        return self._senses(word, clusters, range(len(clusters.numbers)), topn)

    def pick(self, word: "Key", context: Iterable["Key"], topn: int = 10) -> Sense:
        """The sense that fits a context best, or the commonest if none of its tokens is known."""
        clusters = self._clusters(word)
        return self._senses(word, clusters, [int(self._odds(word, clusters, context).argmax())], topn)[0]

    def similarities(
        self,
        first: "Key",
        second: "Key",
        first_context: Iterable["Key"] = (),
        second_context: Iterable["Key"] = (),
    ) -> Similarities:
        """The paper's four measures. Without a context, a word's senses are weighted by their shares."""
        one, other = self._clusters(first), self._clusters(second)
        odds, other_odds = self._odds(first, one, first_context), self._odds(second, other, second_context)
        cosines = unit(one.vectors) @ unit(other.vectors).T
        return Similarities(
            global_sim=self._vectors.similarity(first, second),
            avg_sim=float(cosines.mean()),
            avg_sim_c=float(odds @ cosines @ other_odds),
            local_sim=float(cosines[odds.argmax(), other_odds.argmax()]),
        )

    def _seats(self, tokens: Sequence[str]) -> Ids:
        slots = self._slots_of(tokens)
        seats = np.full(len(slots), -1, np.int32)
        seats[slots >= 0] = self._arrays["numbers"][slots[slots >= 0]] - 1
        return seats

    def _clusters(self, word: "Key") -> _Clusters:
        own, (seat,) = self._vectors[[word]], self._seats([self._vectors.spelled(word)])
        weights = self._arrays["weights"][seat].copy()
        if seat < 0 or not weights.any():
            return _Clusters([0], np.ones(1, np.float32), own, own)
        numbers = np.argsort(-weights, kind="stable")[
            : np.count_nonzero(weights > LEAST_SHARE * weights.sum())
        ]
        vectors, centroids = (
            self._arrays[name][seat, numbers, : own.size] for name in ("vectors", "centroids")
        )
        return _Clusters(
            numbers.tolist(), weights[numbers] / weights[numbers].sum(), vectors * self._scale, centroids
        )

    def _senses(self, word: "Key", clusters: _Clusters, which: Sequence[int], topn: int) -> list[Sense]:
        found = self._neighbours(self._vectors.spelled(word), clusters.vectors[which], topn)
        return [
            Sense(clusters.numbers[at], float(clusters.shares[at]), clusters.vectors[at], neighbours)
            for at, neighbours in zip(which, found, strict=True)
        ]

    def _neighbours(self, token: str, vectors: Floats, topn: int) -> list["Neighbours"]:
        if topn < 1:
            return [[] for _ in vectors]
        table, found = self._vectors.table, []
        for direction in unit(vectors):  # for so few, BLAS takes longer over one matrix product
            (rows,), (cosines,) = table.nearest(direction[None], topn + 1, _NEIGHBOURS_AMONG)
            nearest = zip(table.tokens_at(rows), cosines.tolist(), strict=True)
            found.append([pair for pair in nearest if pair[0] != token][:topn])
        return found

    def _odds(self, word: "Key", clusters: _Clusters, context: Iterable["Key"]) -> Floats:
        if isinstance(context, str):
            raise InputError("give a context as a list of tokens, such as model.split(text)")
        tokens, own = list(map(self._vectors.spelled, context)), self._vectors.spelled(word)
        nearness = np.ones(len(tokens), np.float32)
        if own in tokens:
            at = tokens.index(own)
            tokens, at = tokens[max(at - _REACH, 0) : at + _REACH + 1], min(at, _REACH)
            nearness = np.array([NEARNESS[abs(i - at)] * (token != own) for i, token in enumerate(tokens)])
        known, vectors = self._vectors.find_listed(tokens)
        weights = (nearness * salience_of(self._arrays["salience"], self._seats(tokens)))[known]
        if not weights.any():
            return clusters.shares
        direction = unit(
            weights @ (vectors / self._scale - self._arrays["mean"][: self._vectors.vector_size])
        )
        odds: Floats = np.exp(_SHARPNESS * unit(clusters.centroids) @ direction)
        return odds / np.sum(odds)
