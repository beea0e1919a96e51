"""Ways to unlearn a deleted edge, on nodes that leave one community for another."""

from unittest.mock import patch

import numpy as np

from benchmarks.common import report
from benchmarks.graph_data import communities
from streamw2v import StreamingNode2Vec
from streamw2v.batch import Sequences
from streamw2v.errors import DivergedError
from streamw2v.graph import policy
from streamw2v.vectors import unit

NODES, CLASSES, MOVERS = 2000, 10, 200


class Reversing(StreamingNode2Vec):
    """Peng et al. 2019: walk through a vanishing edge, and reverse the gradient of the pairs across it."""

    walks = 1

    def remove_edges(self, edges):
        middles = self.lookup(edges.ravel()).reshape(-1, 2).repeat(self.walks, axis=0)
        ids = self.graph.walks(middles, self.next_seed()).ids.reshape(len(middles), -1)
        rule, middle = self.trainer.rule, ids.shape[1] // 2
        before, after = np.indices((rule.window, rule.window)).reshape(2, -1)
        pairs = np.stack([ids[:, middle - 1 - before], ids[:, middle + after]], axis=-1)
        # Training takes a pair less often the farther apart it is.
        odds = np.random.default_rng(0).integers(rule.window, size=pairs.shape[:2])
        pairs = pairs[before + after <= odds].ravel()
        backward = rule._replace(alpha=-1e9, min_alpha=-rule.min_alpha)  # the floor is then the step
        with patch.object(type(self.trainer), "rule", backward):
            self.trainer.run(Sequences(pairs, np.arange(0, len(pairs) + 1, 2)), 0, self.next_seed())
        super().remove_edges(edges)


def share_moved(model, order):
    """The share of movers nearest to their new community's centre, and its lead in cosine over the old."""
    random = np.random.default_rng(1)
    edges, labels = communities(NODES, 8 * NODES, CLASSES, 0.8)
    old = edges[edges.min(axis=1) < MOVERS]
    movers = np.arange(MOVERS).repeat(4 if order == "leave_one_of_two" else 16)
    origins = labels[:MOVERS].copy()
    labels[:MOVERS] = (labels[:MOVERS] + random.integers(1, CLASSES, MOVERS)) % CLASSES
    hosts = random.integers(MOVERS // CLASSES, NODES // CLASSES, len(movers)) * CLASSES + labels[movers]
    new = random.permutation(np.column_stack([movers, hosts]))
    if order == "leave_one_of_two":
        model.add_edges(random.permutation(np.concatenate([edges, new])))
    else:
        model.add_edges(edges)
    model.refine()
    if order == "join_then_leave":
        model.add_edges(new)
    try:
        model.remove_edges(old)
    except DivergedError:
        return "diverged"
    if order == "leave_then_join":
        model.add_edges(new)
    vectors = unit(model.vectors_at(model.lookup(range(NODES))))
    centres = unit(np.array([vectors[MOVERS:][labels[MOVERS:] == c].mean(axis=0) for c in range(CLASSES)]))
    cosines, each = vectors[:MOVERS] @ centres.T, np.arange(MOVERS)
    lead = cosines[each, labels[:MOVERS]] - cosines[each, origins]
    return f"{np.mean(cosines.argmax(axis=1) == labels[:MOVERS]):.1%} by {lead.mean():.2f}"


def deletions():
    orders = ("leave_then_join", "join_then_leave", "leave_one_of_two")
    for name, pull, reversed_walks in [
        ("re-walking alone", False, 0),
        ("re-walking and reversal", False, 1),
        ("re-walking and 4 times the reversal", False, 4),
        ("re-walking and pulling (shipped)", True, 0),
        ("re-walking, pulling and reversal", True, 1),
    ]:
        kind = Reversing if reversed_walks else StreamingNode2Vec
        rates = {} if pull else {"PULL": 0.0, "SMOOTHING": 0.0}
        with patch.dict(vars(policy), rates), patch.object(Reversing, "walks", reversed_walks):
            report(name, **{order: share_moved(kind(workers=1), order) for order in orders})
