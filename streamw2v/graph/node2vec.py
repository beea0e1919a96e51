"""Node vectors from a stream of edge events."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from streamw2v.batch import Batch, Ids, Reject
from streamw2v.config import Settings
from streamw2v.errors import ConfigError, InputError
from streamw2v.formats.edges import EdgeDecoder, Edges
from streamw2v.formats.python_edges import edges_from_python
from streamw2v.graph.dynamic import MAX_CHANGES, Applied, DynamicGraph
from streamw2v.graph.policy import UpdatePolicy
from streamw2v.graph.times import select, with_sound_times
from streamw2v.kernels.edge_events import BANNED, Events
from streamw2v.kernels.edge_ops import ADD, DELETE, REMOVE_NODE, SET_WEIGHT
from streamw2v.model import StreamingModel


class StreamingNode2Vec(StreamingModel):
    """node2vec (Grover and Leskovec 2016) on a graph that changes.

    Its keywords are the `graph` and `model` settings. An edge is `(src, dst)`, `(src, dst, weight)` or
    `(src, dst, weight, time)`, and ids are strings or integers. Arrays, data frames and networkx graphs will do.

    >>> graph = StreamingNode2Vec(vector_size=16)
    >>> graph.add_edges([("ann", "bob"), ("bob", "cy"), ("cy", "di")])
    >>> graph.remove_nodes(["cy"])
    >>> sorted(graph.wv.index_to_key)
    ['ann', 'bob']
    """

    kind = "graph"
    sections = ("graph", "model", "input")
    implied = {"format": "edges"}  # noqa: RUF012 (declared in the base class)

    def __init__(self, settings: Settings | None = None, /, **keywords: Any) -> None:
        super().__init__(settings, **keywords)
        if self.settings.model.expire_after:
            raise ConfigError("model.expire_after does not apply to graphs: set graph.expire_after")
        self.weights.maturity = 1e30  # unlike words, nodes gain from their output rows at any age
        self.graph = DynamicGraph(self.settings.graph, self.settings.model.max_vocab_size)
        self._policy = UpdatePolicy(self, self.graph)
        self._decoder = EdgeDecoder(self.settings.input, timed=bool(self.settings.graph.expire_after))
        self.parts |= {"graph": self.graph, "policy": self._policy}

    def add_edges(self, edges: Iterable[Any]) -> None:
        """Add edges, or add to the weights of those that exist."""
        self._update(edges, ADD)

    def set_weights(self, edges: Iterable[Any]) -> None:
        """Give edges these weights. An unknown edge is added, and weight 0 deletes one."""
        self._update(edges, SET_WEIGHT)

    def remove_edges(self, edges: Iterable[Any]) -> None:
        """Delete edges, whatever their weight."""
        self._update(edges, DELETE)

    def remove_nodes(self, nodes: Iterable[str | int]) -> None:
        """Delete all edges of some nodes. Unlike after `forget`, they may come back."""
        self._update(nodes, REMOVE_NODE)

    def refine(self, epochs: int = 1) -> None:
        """Train further on the graph as it stands."""
        for _ in range(epochs):
            for _ in self.epoch():
                pass

    @property
    def nodes(self) -> int:
        return len(self.graph.nodes)

    @property
    def edges(self) -> int:
        return self.graph.edges

    @property
    def outcomes(self) -> Counter[str]:
        """How many events added an edge, repeated one, were a self-loop, and so on."""
        return self.graph.outcomes

    def decode(self, batch: Batch) -> Edges:
        edges = self._decoder.decode(batch)
        return with_sound_times(edges) if self.settings.graph.expire_after else edges

    def absorb(self, decoded: Edges) -> Sequence[Reject]:
        """Raises InputError at the first node too many. The events before that one are then in the model."""
        done, size, stuck = 0, MAX_CHANGES, False
        while done < len(decoded.ops):
            piece = slice(done, done + size)
            applied = self._apply(self._events(decoded, piece))
            done += applied.done
            self.tokens += 2 * applied.done
            if applied.blocked and stuck and not (applied.done or len(applied.changes)):
                self.records += done
                raise InputError(
                    f"the edge {_ends(decoded, done)} would take the graph past "
                    f"{self.vocabulary.capacity} nodes: raise model.max_vocab_size and go on"
                )
            stuck = applied.blocked
            size = min(2 * applied.done + 16 if stuck else 2 * size, MAX_CHANGES)
        return ()

    def idle(self) -> bool:
        return self._policy.refine()

    def epoch(self) -> Iterator[float]:
        yield from self._policy.epoch()
        self.finish()

    def erase(self, slots: Ids) -> None:
        while len(slots):
            ops, unset = np.full(len(slots), REMOVE_NODE, np.uint8), np.full(len(slots), np.nan)
            slots = slots[self._apply(Events(ops, slots.repeat(2), unset.astype(np.float32), unset)).done :]
        self._policy.tidy(now=True)

    def summary(self) -> dict[str, Any]:
        sizes = {"vocabulary": self.nodes, "nodes": self.nodes, "edges": self.edges}
        return super().summary() | sizes | {"outcomes": dict(self.outcomes)}

    def fixed(self) -> dict[str, Any]:
        config = self.settings.graph
        return super().fixed() | {
            "graph.directed": config.directed,
            "graph.weighted": config.weighted,
            "graph.expire_after": "set" if config.expire_after else "unset",
        }

    def _update(self, items: Iterable[Any], op: int) -> None:
        try:
            for edges in edges_from_python(items, op):
                if self.settings.graph.expire_after and (rejects := with_sound_times(edges).rejects):
                    first = rejects[0].record
                    self.learn(select(edges, np.arange(len(edges.ops)) < first))
                    raise InputError(f"the edge {_ends(edges, first)} is refused: {rejects[0].detail}")
                self.learn(edges)
        finally:
            self.finish()

    def _events(self, edges: Edges, piece: slice) -> Events:
        """Some of the events, with slots for their nodes as far as there is room."""
        nodes = edges.nodes.take(slice(2 * piece.start, 2 * piece.stop))
        ends = np.empty(nodes.size, np.int32)
        reached = self.admit(nodes, ends)
        ends[ends < 0] = BANNED
        if reached < nodes.size:
            ends[reached:] = self.vocabulary.find(nodes.take(slice(reached, None)))
        return Events(edges.ops[piece], ends, edges.weights[piece], edges.times[piece])

    def _apply(self, events: Events) -> Applied:
        if self._policy.walking:
            self.finish()
        applied = self.graph.apply(events)
        self._policy.account(applied.changes)
        self._policy.tidy(now=applied.blocked)
        self._policy.react(applied.changes)
        return applied


def _ends(edges: Edges, index: int) -> tuple[str, ...]:
    return tuple(edges.nodes.take(slice(2 * index, 2 * index + 2)).strings())
