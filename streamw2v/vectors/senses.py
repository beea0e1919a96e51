"""Queries on the senses of words (Neelakantan et al. 2014)."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from streamw2v.batch import Floats
from streamw2v.errors import InputError
from streamw2v.vectors.table import unit

if TYPE_CHECKING:
    from streamw2v.vectors.queries import Key, Neighbours, Vectors

REACH = 10  # tokens on either side of a word that make up its context
LEAST_SHARE = 0.03  # a sense with less is not listed, and can be replaced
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


class Clusters(NamedTuple):
    """One word's senses, the commonest first."""

    numbers: list[int]
    shares: Floats
    vectors: Floats
    centroids: Floats
    mean: Floats


def clusters_of(state: Mapping[str, Any], slot: int, size: int) -> Clusters | None:
    """Copy a vocabulary slot's senses from the arrays that a model keeps, if it has any."""
    seats = np.flatnonzero(state["holders"] == slot)
    if slot < 0 or not len(seats) or not (weights := state["weights"][seats[0]].copy()).any():
        return None
    numbers = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights > LEAST_SHARE * weights.sum())]
    vectors, centroids = (state[name][seats[0], numbers, :size] for name in ("vectors", "centroids"))
    shares = weights[numbers] / weights[numbers].sum()
    return Clusters(numbers.tolist(), shares, vectors, centroids, state["mean"][:size].copy())


class Senses:
    """`wv.senses`. A word that is too rare to have senses has one, number 0, which is its global vector.

    A context is a list of tokens. If it holds the word itself, only the tokens near that count.
    """

    def __init__(self, vectors: "Vectors", find: Callable[[str], Clusters | None]) -> None:
        self._vectors, self._find = vectors, find

    def of(self, word: "Key", topn: int = 10) -> list[Sense]:
        """A word's senses, the commonest first, each with the `topn` tokens nearest to it."""
        clusters = self._clusters(word)
        return [self._sense(word, clusters, at, topn) for at in range(len(clusters.numbers))]

    def pick(self, word: "Key", context: Iterable["Key"], topn: int = 10) -> Sense:
        """The sense that fits a context best, or the commonest if none of its tokens is known."""
        clusters = self._clusters(word)
        return self._sense(word, clusters, int(self._odds(word, clusters, context).argmax()), topn)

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

    def _clusters(self, word: "Key") -> Clusters:
        vectors = self._vectors[[word]]
        return self._find(str(word)) or Clusters([0], np.ones(1, np.float32), vectors, vectors, vectors[0])

    def _sense(self, word: "Key", clusters: Clusters, at: int, topn: int) -> Sense:
        vector = clusters.vectors[at]
        nearest = self._vectors.similar_by_vector(vector, topn + 1) if topn > 0 else []
        neighbours = [pair for pair in nearest if pair[0] != str(word)][:topn]
        return Sense(clusters.numbers[at], float(clusters.shares[at]), vector, neighbours)

    def _odds(self, word: "Key", clusters: Clusters, context: Iterable["Key"]) -> Floats:
        if isinstance(context, str):
            raise InputError("give a context as a list of tokens, such as model.split(text)")
        tokens, own = [str(token) for token in context], str(word)
        if own in tokens:
            at = tokens.index(own)
            tokens = tokens[max(at - REACH, 0) : at + REACH + 1]
        known = self._vectors.find_listed([token for token in tokens if token != own]).vectors
        if not len(known):
            return clusters.shares
        odds: Floats = np.exp(
            _SHARPNESS * unit(clusters.centroids) @ unit(known.mean(axis=0) - clusters.mean)
        )
        return odds / np.sum(odds)
