"""Node classification and link prediction, as the DeepWalk and node2vec papers score them."""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
from threadpoolctl import ThreadpoolController

from streamw2v.batch import Floats
from streamw2v.errors import require_extra
from streamw2v.evaluation.scores import Score, ranks
from streamw2v.vectors import Vectors, unit

Link = tuple[str | int, str | int]

_SPLITS = 3
_MIN_RANDOM_PAIRS = 10_000


def evaluate_labels(vectors: Vectors, labels: Mapping[str, Collection[str]]) -> Score:
    """Micro-F1 of one-against-the-rest logistic regression, trained on half of the nodes.

    Each other node is given as many labels as it has. One without a vector takes part as zeros.
    """
    regression = require_extra("sklearn.linear_model", "Scoring labels").LogisticRegression
    features, known = _features(vectors, labels)
    names = sorted({name for own in labels.values() for name in own})
    if known.sum() < 2:
        return Score("micro_f1", None, int(known.sum()), len(labels))
    truth = np.array([[name in own for name in names] for own in labels.values()])
    micro, macro, threads = [], [], ThreadpoolController()
    for seed in range(_SPLITS):
        train, test = np.array_split(np.random.default_rng(seed).permutation(len(labels)), 2)
        odds = np.tile(np.where(truth[train].all(axis=0), np.inf, -np.inf), (len(test), 1))
        for label in np.flatnonzero(truth[train].any(axis=0) & ~truth[train].all(axis=0)):
            # Its warnings are about converging, which users cannot act on. Threads slow such small fits down.
            with warnings.catch_warnings(action="ignore"), threads.limit(limits=1):
                fitted = regression(C=10, max_iter=300).fit(features[train], truth[train, label])
            odds[:, label] = fitted.decision_function(features[test])
        chosen = (-odds).argsort(axis=1).argsort(axis=1) < truth[test].sum(axis=1, keepdims=True)
        right, either = (chosen & truth[test]).sum(axis=0), chosen.sum(axis=0) + truth[test].sum(axis=0)
        micro.append(2 * right.sum() / either.sum())
        macro.append(np.mean(2 * right[either > 0] / either[either > 0]))
    details = {"macro_f1": float(np.mean(macro))}
    return Score("micro_f1", float(np.mean(micro)), int(known.sum()), len(labels), details)


def evaluate_links(vectors: Vectors, links: Sequence[Link], non_links: Sequence[Link] = ()) -> Score:
    """The chance (AUC) that a covered link has a higher cosine than a pair that is not linked.

    Without `non_links`, those are seeded random pairs of nodes that are not among `links`.
    Loops are left out, since a node is always nearest to itself.
    """
    links, non_links = ([(a, b) for a, b in pairs if str(a) != str(b)] for pairs in (links, non_links))
    linked = _cosines(vectors, links)
    apart = _cosines(vectors, non_links or _random_pairs(vectors, links))
    covered, total = len(linked) + (len(apart) if non_links else 0), len(links) + len(non_links)
    if not len(linked) or not len(apart):
        return Score("auc", None, covered, total)
    mean_rank = ranks(np.concatenate([linked, apart]))[: len(linked)].mean()
    return Score("auc", float(mean_rank - (len(linked) + 1) / 2) / len(apart), covered, total)


def _features(vectors: Vectors, nodes: Iterable[str | int]) -> tuple[Floats, np.ndarray]:
    """A unit vector, or zeros, for each node, and which of them are known."""
    known, found = vectors.find([str(node) for node in nodes])
    features = np.zeros((len(known), vectors.vector_size), np.float32)
    features[known] = unit(found)
    return features, known


def _cosines(vectors: Vectors, pairs: Sequence[Link]) -> Floats:
    parts = [np.empty(0, np.float32)]
    for at in range(0, len(pairs), 1 << 16):
        ends = zip(*pairs[at : at + (1 << 16)], strict=True)
        (first, known), (second, also_known) = (_features(vectors, nodes) for nodes in ends)
        parts.append(np.vecdot(first, second)[known & also_known])
    return np.concatenate(parts)


def _random_pairs(vectors: Vectors, links: Sequence[Link]) -> list[Link]:
    nodes = sorted(vectors.index_to_key)  # so that two models of one graph meet the same pairs
    if not nodes:
        return []
    taken = {(str(a), str(b)) for a, b in links}
    draws = np.random.default_rng(0).integers(len(nodes), size=(max(len(links), _MIN_RANDOM_PAIRS), 2))
    pairs = ((nodes[a], nodes[b]) for a, b in draws.tolist() if a != b)
    return [pair for pair in pairs if pair not in taken and pair[::-1] not in taken]
