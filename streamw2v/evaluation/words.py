"""Similarity ratings and analogies, scored by the rules of gensim's evaluators."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from streamw2v.evaluation.scores import Score, ranks
from streamw2v.vectors import Vectors, unit

RESTRICT_VOCAB = 300_000


def evaluate_pairs(
    vectors: Vectors,
    pairs: Sequence[tuple[str, str, float]],
    restrict_vocab: int = RESTRICT_VOCAB,
    case_insensitive: bool = True,
) -> Score:
    """Spearman's correlation between ratings and cosines, over the pairs that are covered."""
    fold, tokens = _spellings(vectors, restrict_vocab, case_insensitive)
    known = [
        (tokens[fold(a)], tokens[fold(b)], r) for a, b, r in pairs if {fold(a), fold(b)} <= tokens.keys()
    ]
    ratings = [rating for *_, rating in known]
    cosines = np.vecdot(unit(vectors[[a for a, *_ in known]]), unit(vectors[[b for _, b, _ in known]]))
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
    fold, tokens = _spellings(vectors, restrict_vocab, case_insensitive)
    known = [row for row in analogies if all(fold(word) in tokens for word in row[:4])]
    questions = [[fold(word) for word in row[:4]] for row in known]
    queries = [[tokens[b], tokens[c], (tokens[a], -1.0)] for a, b, c, _ in questions]
    answers = vectors.most_similar_batch(queries, 5, restrict_vocab=restrict_vocab)  # type: ignore[arg-type]
    sections = defaultdict(list)
    for row, (*given, expected), neighbours in zip(known, questions, answers, strict=True):
        # The question's own words may come back in another case.
        guesses = [fold(token) for token, _ in neighbours if fold(token) not in given]
        sections[row[4] if len(row) > 4 else ""].append(guesses[:1] == [expected])
    accuracy = sum(map(sum, sections.values())) / len(known) if known else None
    details = {name: sum(right) / len(right) for name, right in sections.items() if name}
    return Score("accuracy", accuracy, len(known), len(analogies), details)


def _spellings(
    vectors: Vectors, limit: int, ignore_case: bool
) -> tuple[Callable[[str], str], dict[str, str]]:
    """How to fold a word, and the most frequent token for each folded one."""

    def fold(word: str) -> str:
        return unicodedata.normalize("NFC", word.upper() if ignore_case else word)

    return fold, {fold(token): token for token in reversed(vectors.index_to_key[:limit])}
