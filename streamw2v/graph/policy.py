"""Keeps counts, noise and vectors in step with the graph."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Ids
from streamw2v.graph.dynamic import DynamicGraph
from streamw2v.kernels.policy import plan, pull, recount, smooth
from streamw2v.kernels.walks import NOBODY
from streamw2v.model import StreamingModel
from streamw2v.model.parts import State
from streamw2v.model.trainer import Trainer

# For each end of a changed edge, times the root of the share of that node's weight that changed:
WALKS = 1.5
PULL = 0.5  # of the way to a neighbour

QUIET = 0.5  # the share of those walks that go through random nodes instead
SMOOTHING = 0.25  # of the way to a neighbour, over the root of the degree, for each walk through a node
EPOCH_WALKS = 10  # for each node
_IDLE_EPOCHS = 3  # the most refinement that can be owed
_IDLE_WALKS = 4  # owed for each walk that a change earns
_JOB_TOKENS = 1 << 16
_JOBS_AHEAD = 3  # for each worker, the jobs whose walks are drawn in one go
_SMALLEST_JOB = 64  # walks; fewer are not worth a hand-over
_FREE_SCAN = 1 << 16  # noise entries that take no longer to scan than a call takes anyway


class UpdatePolicy:
    """Walks through what changed, and through quiet regions, and trains on the walks (Peng et al. 2019).

    A node without edges is unpublished and wiped at once. Freeing its slot takes a scan of the noise table,
    so that waits for enough other work to pay for it. Until then, jobs leave the node out of their noise.
    """

    def __init__(self, model: StreamingModel, graph: DynamicGraph) -> None:
        self._model, self._graph = model, graph
        config = model.settings.model
        self._refiner = model.trainer.slowed(0.5)  # lets vectors settle
        self._replay = config.replay
        extra = 0 if self._replay == "auto" else self._replay
        self._walks = WALKS * model.settings.graph.effort * (1 + extra)
        self._quiet = (QUIET + extra) / (1 + extra)
        self._rows = model.weights.layout, (model.weights.inputs, model.weights.outputs)
        self._job_walks = max(_JOB_TOKENS // model.settings.graph.walk_length, 1)
        self.walking = False  # whether workers may be reading the graph; only an error leaves it so
        self._owed = 0  # walks of refinement
        self._work = 0  # events and walks since slots were last freed

    def account(self, changes: NDArray[Any]) -> None:
        """Follow some changes with counts and noise."""
        model, graph = self._model, self._graph
        slots, weights = np.empty(2 * len(changes), np.int32), np.empty((2 * len(changes), 2))
        with model.lock:
            size = recount(graph.adjacency, changes, model.vocabulary.slots, slots, weights)
            slots, weights = slots[:size], weights[:size]
            pull(*self._rows, graph.adjacency, changes, PULL, model.next_seed())
        if len(gone := slots[weights[:, 1] == 0]):
            model.finish()  # earlier walks may pass through them
            with model.lock:
                model.weights.wipe(gone)
                model.start(gone)
        model.noise.follow(slots, weights, model.next_seed())
        if model.noise.stale:
            model.noise.rebuild(graph.nodes, model.vocabulary.slots["weight"][graph.nodes], model.next_seed())
        self._work += len(changes) + 1

    def react(self, changes: NDArray[Any]) -> None:
        """Start training on the walks that some changes earn."""
        middles = np.empty((int(2 * len(changes) * self._walks) + 2, 2), np.int32)
        seed = self._model.next_seed()
        size = plan(self._graph.adjacency, changes, self._walks, self._quiet, seed, middles)
        self._train(middles[:size], self._model.trainer)
        if self._replay == "auto":
            self._owed = min(self._owed + _IDLE_WALKS * size, _IDLE_EPOCHS * self._epoch_walks)

    def tidy(self, now: bool) -> None:
        """Free the slots of nodes that have no edge, if that is due or needed `now`."""
        model = self._model
        scan = len(model.noise.table) + model.vocabulary.used
        if self._unused_slots and (now or scan <= _FREE_SCAN + 256 * self._work):
            held = model.vocabulary.held()
            model.release(held[self._graph.degrees(held) == 0])
            self._work = 0

    def refine(self) -> bool:
        """Do a moment's worth of the refinement that changes have earned."""
        walks = min(self._owed, self._job_walks * self._model.trainer.width, self._epoch_walks)
        self._owed -= walks
        if walks:
            self._wander(walks)
        return walks > 0

    def epoch(self) -> Iterator[float]:
        total, piece = self._epoch_walks, self._job_walks * self._model.trainer.width
        for done in range(0, total, piece):
            self._wander(min(piece, total - done))
            yield min(done + piece, total) / total

    def state(self) -> State:
        return {"owed": self._owed, "work": self._work}

    def restore(self, state: State) -> None:
        self._owed, self._work = state["owed"] if self._replay == "auto" else 0, state["work"]

    def wipe(self, slots: Ids) -> None:
        pass

    @property
    def _epoch_walks(self) -> int:
        return EPOCH_WALKS * len(self._graph.nodes)

    @property
    def _unused_slots(self) -> int:
        return len(self._model.vocabulary) - len(self._graph.nodes)

    def _wander(self, walks: int) -> None:
        nodes = np.random.default_rng(self._model.next_seed()).choice(self._graph.nodes, walks)
        self._train(np.column_stack([nodes, np.full_like(nodes, NOBODY)]), self._refiner)

    def _train(self, middles: Ids, trainer: Trainer) -> None:
        """Return once all walks are drawn. The graph can then change, while the last of them are trained on."""
        if len(middles) > _SMALLEST_JOB:
            count = max(
                min(trainer.width, len(middles) // _SMALLEST_JOB), -(-len(middles) // self._job_walks)
            )
            jobs, step = np.array_split(middles, count), _JOBS_AHEAD * trainer.width
            for first in range(0, count, step):
                self._train_side_by_side(jobs[first : first + step], trainer)
        elif len(middles):
            self._walk(middles, trainer, self._model.next_seed(), measure=True)()
        self._work += len(middles)
        self._model.version += 1

    def _train_side_by_side(self, jobs: list[Ids], trainer: Trainer) -> None:
        trainings: list[Callable[[], None]] = []

        def walk(middles: Ids, seed: int, measure: bool) -> None:
            trainings.append(self._walk(middles, trainer, seed, measure))

        self.walking = True
        for number, middles in enumerate(jobs):
            trainer.submit(partial(walk, middles, self._model.next_seed(), number == 0))
        trainer.finish()
        self.walking = False
        for training in trainings:
            trainer.submit(training)

    def _walk(self, middles: Ids, trainer: Trainer, seed: int, measure: bool) -> Callable[[], None]:
        """Do the part of a job that reads the graph, and return the rest."""
        model, graph = self._model, self._graph
        config, noise = model.settings.model, model.noise.table
        walks = graph.walks(middles, seed)
        if (rounds := len(middles) * model.settings.graph.walk_length // len(walks.ids)) > 1:
            walks = graph.walks(np.tile(middles, (rounds, 1)), seed)  # dead ends cut them short, so take more
        if self._unused_slots:
            wanted = min(len(walks.ids) * config.negative, len(noise))
            noise = noise[np.random.default_rng(seed).integers(len(noise) - wanted + 1) :][:wanted]
            noise = noise[graph.degrees(noise) > 0]
        if measure:
            trainer.measure(walks, seed + 1, noise)
        smooth(*self._rows, graph.adjacency, middles, SMOOTHING, seed + 2)
        return partial(trainer.run, walks, config.sample * 2 * graph.edges, seed + 3, noise)
