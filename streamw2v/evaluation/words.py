"""Similarity ratings and analogies, scored by the rules of gensim's evaluators."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import compress

import numpy as np

from streamw2v.evaluation.scores import Score, ranks
from streamw2v.vectors import Table, Vectors, unit

RESTRICT_VOCAB = 300_000
_GUESSES = 5  # besides the question's own three rows


def evaluate_pairs(
    vectors: Vectors,
    pairs: Sequence[tuple[str, str, float]],
    restrict_vocab: int = RESTRICT_VOCAB,
    case_insensitive: bool = True,
) -> Score:
    """Spearman's correlation between ratings and cosines, over the pairs that are covered."""
    table = vectors.table
    folded = [(list(_folded((a, b), case_insensitive)), rating) for a, b, rating in pairs]
    rows = _rows_of({word for pair, _ in folded for word in pair}, table, restrict_vocab, case_insensitive)
    known = [(rows[a], rows[b], rating) for (a, b), rating in folded if a in rows and b in rows]
    ratings = [rating for *_, rating in known]
    ends = unit(table.vectors(np.array([pair[:2] for pair in known], np.int64).reshape(-1, 2)))
    cosines = np.vecdot(ends[:, 0], ends[:, 1])
    if len(set(ratings)) < 2 or np.ptp(cosines) == 0:
        return Score("spearman", None, len(known), len(pairs))
    spearman, pearson = np.corrcoef(ranks(ratings), ranks(cosines)), np.corrcoef(ratings, cosines)
    return Score("spearman", float(spearman[0, 1]), len(known), len(pairs), {"pearson": float(pearson[0, 1])})


def evaluate_analogies(
    vectors: Vectors,
    analogies: Sequence[Sequence[str]],
    restrict_vocab: int = RESTRICT_VOCAB,
    case_insensitive: bool = True,
) -> Score:
    """The share of covered (a, b, c, d[, section]) for which d is nearest to b - a + c, by 3CosAdd."""
    table = vectors.table
    folded = [[*_folded(row[:4], case_insensitive), row[4] if len(row) > 4 else ""] for row in analogies]
    rows = _rows_of({word for row in folded for word in row[:4]}, table, restrict_vocab, case_insensitive)
    known = [question for question in folded if all(word in rows for word in question[:4])]
    given = np.array([[rows[word] for word in question[:3]] for question in known], np.int64).reshape(-1, 3)
    a, b, c = unit(table.vectors(given.T))
    nearest, _ = table.nearest(unit(b - a + c), _GUESSES + 3, restrict_vocab)
    sections = defaultdict(list)
    for (*asked, expected, section), own, found in zip(known, given, nearest, strict=True):
        tokens = table.tokens_at(found[(found[:, None] != own).all(axis=1)][:_GUESSES])
        # The question's own words may come back in another case.
        guesses = [word for word in _folded(tokens, case_insensitive) if word not in asked]
        sections[section].append(guesses[:1] == [expected])
    accuracy = sum(map(sum, sections.values())) / len(known) if known else None
    details = {name: sum(right) / len(right) for name, right in sections.items() if name}
    return Score("accuracy", accuracy, len(known), len(analogies), details)


def _folded(words: Iterable[str], ignore_case: bool) -> Iterator[str]:
    return map(partial(unicodedata.normalize, "NFC"), map(str.upper, words) if ignore_case else words)


def _rows_of(words: set[str], table: Table, limit: int, ignore_case: bool) -> dict[str, int]:
    """For each of these folded words that has one, the row of the most frequent token."""
    tokens = list(_folded(table.tokens.take(slice(limit)).strings(), ignore_case))
    rows = list(compress(range(len(tokens)), map(words.__contains__, tokens)))
    return {tokens[row]: row for row in reversed(rows)}
