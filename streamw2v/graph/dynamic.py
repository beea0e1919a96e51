"""A graph that changes, over vocabulary slots."""

from collections import Counter
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Ids, Sequences
from streamw2v.config import GraphConfig
from streamw2v.errors import InputError
from streamw2v.kernels.adjacency import CHANGE, TALLY, Adjacency
from streamw2v.kernels.edge_events import NEEDS_CELLS, NEEDS_QUEUE, NEEDS_SLOT, OUTCOMES, Events, apply_events
from streamw2v.kernels.expiry import CLOCK, DUE, Expiry, queue_oldest
from streamw2v.kernels.neighbours import CELL, CELLS_PER_SUM, TABLE, Neighbours, compact
from streamw2v.kernels.walks import walk
from streamw2v.model.parts import State, copy_into

MAX_CHANGES = 1 << 14  # from one call of `apply`
_SPARE_CELLS = 1 / 16  # room for tables to move into, as a share of the cells in use
_QUEUED_EDGES = 1 / 16  # the share of edges that the expiry queue has room for
_LEAST_ROOM = 256
_MOST_CELLS = np.iinfo(TABLE["start"]).max


class Applied(NamedTuple):
    done: int  # events
    changes: NDArray[Any]  # CHANGE
    blocked: bool  # the next event adds a node that has no slot


class DynamicGraph:
    """Owns the arrays of `kernels.adjacency`. Any number of threads may walk it while none changes it."""

    def __init__(self, config: GraphConfig, capacity: int) -> None:
        self._config = config
        sides = 1 + config.directed
        store = Neighbours(
            tables=np.zeros(capacity * sides, TABLE),
            cells=np.zeros(0, CELL),
            stamps=np.zeros(0, np.float32),
            sums=np.zeros(0),
            used=np.zeros(1, np.int64),
        )
        live, ranks = np.zeros((2, capacity), np.int32)
        self.adjacency = Adjacency(store, sides, live, ranks, np.zeros(1, TALLY))
        self._expiry = Expiry(
            config.expire_after or inf, np.zeros(0, DUE), np.array([(-inf, -inf, 0)], CLOCK)
        )
        self._outcomes = np.zeros(len(OUTCOMES), np.int64)
        self._changes = np.empty(MAX_CHANGES, CHANGE)

    @property
    def nodes(self) -> Ids:
        """The slots that have an edge. The next change overwrites the array."""
        return self.adjacency.live[: self.adjacency.tally["nodes"][0]]

    @property
    def edges(self) -> int:
        return int(self.adjacency.tally["edges"][0])

    @property
    def outcomes(self) -> Counter[str]:
        """What became of all events so far."""
        return Counter(dict(zip(OUTCOMES, self._outcomes.tolist(), strict=True)))

    def degrees(self, slots: Ids) -> NDArray[np.int32]:
        sizes = self.adjacency.store.tables["size"]
        return sizes[2 * slots] + sizes[2 * slots + 1] if self._config.directed else sizes[slots]

    def apply(self, events: Events) -> Applied:
        """Apply events in order, until MAX_CHANGES edges have changed. The next call reuses the result."""
        done = logged = 0
        while True:
            done, logged, need = apply_events(
                self.adjacency, self._expiry, events, self._config.weighted, self._outcomes, self._changes,
                done, logged,
            )  # fmt: skip
            if need == NEEDS_CELLS:
                self._make_room()
            elif need == NEEDS_QUEUE:
                self._queue_oldest()
            else:
                return Applied(done, self._changes[:logged], need == NEEDS_SLOT)

    def walks(self, middles: Ids, seed: int) -> Sequences:
        """One walk through each of `middles` [n, 2]: an edge, or a node and NOBODY."""
        config, reach = self._config, self._config.walk_length // 2
        ids, offsets = (
            np.empty(len(middles) * (2 * reach + 2), np.int32),
            np.empty(len(middles) + 1, np.int64),
        )
        walk(self.adjacency, middles, reach, config.p, config.q, seed, ids, offsets)
        return Sequences(ids[: offsets[-1]], offsets)

    def state(self) -> dict[str, NDArray[Any]]:
        adjacency, slots = self.adjacency, self.nodes.max(initial=-1) + 1
        return adjacency.store._asdict() | {
            "tables": adjacency.store.tables[: slots * adjacency.sides],
            "live": self.nodes,
            "ranks": adjacency.ranks[:slots],
            "tally": adjacency.tally,
            "heap": self._expiry.heap,
            "clock": self._expiry.clock,
            "outcomes": self._outcomes,
        }

    def restore(self, state: State) -> None:
        self._resize_cells(len(state["cells"]))
        self._expiry = self._expiry._replace(heap=np.empty(len(state["heap"]), DUE))
        whole = self.state() | self.adjacency._asdict() | self.adjacency.store._asdict()
        for name, saved in state.items():
            copy_into(whole[name][: len(saved)], saved)

    def wipe(self, slots: Ids) -> None:
        """Nothing is tied to a slot that has no edge, and no other is released."""

    def _make_room(self) -> None:
        store, tables = self.adjacency.store, self.state()["tables"]
        in_use = np.flatnonzero(tables["capacity"])
        by_start = np.sort(tables["start"][in_use].astype(np.uint64) << 32 | in_use.view(np.uint64))
        compact(store, by_start.astype(np.uint32))  # several times as fast as `argsort`
        spare = max(int(store.used[0] * _SPARE_CELLS), _LEAST_ROOM)
        self._resize_cells(store.used[0] + spare + self.adjacency.tally["wanted"][0])

    def _resize_cells(self, count: int) -> None:
        """In place, which spares holding the graph twice. No view of these arrays outlives a change."""
        if count > _MOST_CELLS:
            raise InputError(
                f"the graph is full at {self.edges:,} edges: expire some with graph.expire_after"
            )
        store = self.adjacency.store
        store.cells.resize(count, refcheck=False)
        store.sums.resize(count // CELLS_PER_SUM, refcheck=False)
        store.stamps.resize(count if self._config.expire_after else 0, refcheck=False)

    def _queue_oldest(self) -> None:
        room = max(int(self.edges * _QUEUED_EDGES), _LEAST_ROOM)
        self._expiry = self._expiry._replace(heap=np.zeros(room, DUE))
        queue_oldest(self.adjacency, self._expiry, room * 3 // 4)  # the rest is for edges that come late
