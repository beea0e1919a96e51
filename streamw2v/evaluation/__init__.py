"""How good vectors are, and how they have moved."""

from streamw2v.evaluation.drift import Drift, Move, measure_drift
from streamw2v.evaluation.files import read_analogies, read_labels, read_links, read_pairs
from streamw2v.evaluation.nodes import evaluate_labels, evaluate_links
from streamw2v.evaluation.scores import Score
from streamw2v.evaluation.words import evaluate_analogies, evaluate_pairs

__all__ = [
    "Drift",
    "Move",
    "Score",
    "evaluate_analogies",
    "evaluate_labels",
    "evaluate_links",
    "evaluate_pairs",
    "measure_drift",
    "read_analogies",
    "read_labels",
    "read_links",
    "read_pairs",
]
