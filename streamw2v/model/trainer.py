"""Runs the SGNS kernel over sequences, on a pool of threads."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Self

import numpy as np

from streamw2v.batch import Ids, Sequences
from streamw2v.config import ModelConfig
from streamw2v.errors import DivergedError
from streamw2v.kernels import sgns
from streamw2v.kernels.memory import touch
from streamw2v.kernels.noise import sample
from streamw2v.kernels.vocabulary import thin
from streamw2v.kernels.weights import loss
from streamw2v.model.noise import Noise
from streamw2v.model.vocabulary import Vocabulary
from streamw2v.model.weights import Weights

if TYPE_CHECKING:
    from streamw2v.model.senses import SenseModel

_SMALLEST_JOB = 1 << 12  # tokens; fewer are not worth a hand-over
_ROWS_FOR_A_WORKER, _TOKENS_FOR_A_WORKER = 1 << 11, 1 << 18
_LOSS_SAMPLES = 256
_WORST_LOSS = 8  # for each score in a pair's loss; an untrained model has 0.7. Fewer samples get more slack


class Trainer:
    """The calling thread is one of the workers, whenever it is ahead of the others.

    If it is the only one, each job runs at once, so results repeat bit for bit.
    """

    def __init__(self, config: ModelConfig, vocabulary: Vocabulary, noise: Noise, weights: Weights) -> None:
        self.workers = config.threads
        self._config = config
        self._pace = self._wear = 1.0
        self.loss: float | None = None
        self.senses: SenseModel | None = None
        self._vocabulary, self._noise, self._weights = vocabulary, noise, weights
        self._pool = ThreadPoolExecutor(max(self.workers - 1, 1), "trainer")
        self._jobs: dict[Future[None], Callable[[], None]] = {}
        self._done: Counter[str] = Counter()  # shared with `slowed` copies, as the jobs are

    @property
    def rule(self) -> sgns.Rule:
        config = self._config
        steps = config.alpha * self._pace, config.min_alpha * self._pace
        return sgns.Rule(config.window, config.negative, *steps, self._weights.bias, self._wear)

    @property
    def width(self) -> int:
        """How many jobs may run at once: two, and more as the model gains rows and training.

        Jobs that run at once merge their hottest rows into nearly a mean. In a small or young model, where
        all rows are hot or have far to go, sixteen would learn little more than one.
        """
        config = self._config
        rows = len(self._vocabulary) or self._vocabulary.capacity  # a Ray worker's rows have no tokens
        if config.subwords or config.own_rows:
            rows = min(rows, config.shared_rows)
        earned = min(rows // _ROWS_FOR_A_WORKER, self._done["tokens"] // _TOKENS_FOR_A_WORKER)
        return min(self.workers, 2 + earned)

    def slowed(self, pace: float, wear: float = 1.0) -> Self:
        """A trainer on the same threads whose steps are `pace` times these. `wear` is as in `sgns.Rule`."""
        slowed = copy(self)
        slowed._pace, slowed._wear = pace, wear
        return slowed

    def train(self, sequences: Sequences, threshold: float, seed: int, position: int = -1) -> None:
        """Start training. Tokens heavier than `threshold` are thinned out; 0 keeps all.

        News comes with its `position` in the stream, and is watched for changes of meaning.
        """
        ids, offsets = sequences
        if len(ids) < 2 * _SMALLEST_JOB:
            self.run(sequences, threshold, seed, position=position)
            return
        idle = self.width - sum(not future.done() for future in self._jobs)
        jobs = max(min(idle, len(ids) // _SMALLEST_JOB), -(-len(ids) // self._weights.largest_job))
        cuts = np.arange(jobs + 1) * len(ids) // jobs
        starts = offsets[offsets.searchsorted(cuts, "right") - 1]
        cuts = np.where(cuts - starts < _SMALLEST_JOB, starts, cuts)  # only a very long sequence is cut
        for job, (low, high) in enumerate(pairwise(cuts.tolist())):
            within = offsets[offsets.searchsorted(low, "right") - 1 : offsets.searchsorted(high) + 1]
            part, origin = Sequences(ids[low:high], within - low), position + low if position >= 0 else -1
            self.submit(partial(self.run, part, threshold, seed + job, position=origin))

    def expect_rows(self, growth: int) -> None:
        """Have workers map the rows that will be next if the vocabulary keeps growing by so much a batch.

        The first touch of a page can cost the counting thread more than all its other work.
        """
        if growth >= _SMALLEST_JOB and self.workers > 2:
            used = self._vocabulary.used
            for rows in self._weights.inputs, self._weights.outputs:
                self.submit(partial(touch, rows[used : used + min(3 * growth, used // 4)]))

    def submit(self, job: Callable[[], None]) -> None:
        """Have a worker call `job`."""
        if self.workers == 1:
            job()
            return
        self._jobs[self._pool.submit(job)] = job
        self._work_down_to(3 * self.workers if self.width == self.workers else self.width - 1)

    def run(
        self, sequences: Sequences, threshold: float, seed: int, noise: Ids | None = None, position: int = -1
    ) -> None:
        """Train on the calling thread. `noise`, in random order, stands in for the noise table."""
        table = self._noise.table if noise is None else noise
        if not len(table):
            return
        ids, offsets = np.empty(len(sequences.ids) + 1, np.int32), np.empty_like(sequences.offsets)
        ids = ids[: thin(self._vocabulary.slots, *sequences, threshold or 1e150, ~seed, ids, offsets)]
        rule, layout = self.rule, self._weights.layout
        noise = np.empty(sgns.noise_needed(len(ids), rule), np.int32)
        sample(table, seed, noise)
        with self._weights.lend(ids.copy() if self.senses else ids, noise, rule) as rows:
            inputs, outputs, places, noise = rows
            sgns.learn(layout, inputs, outputs, places, offsets, noise, rule, seed, position)
            if self.senses:
                self.senses.learn(ids, rows, offsets, rule, seed)
        self._done["tokens"] += len(ids)

    def measure(self, sequences: Sequences, seed: int, noise: Ids | None = None) -> None:
        """Score a sample of some sequences before they are learned."""
        weights, noise = self._weights, self._noise.table if noise is None else noise
        samples = min(len(sequences.ids) // 8 + 1, _LOSS_SAMPLES)
        if not (len(noise) and len(sequences.ids)):
            return
        (inputs, outputs, ids, noise), offsets = weights.glance(sequences, noise)
        value = loss(weights.layout, inputs, outputs, ids, offsets, noise, self.rule, samples, seed)
        if not value < _WORST_LOSS * (self.rule.negative + 1) * _LOSS_SAMPLES / samples:
            raise self.divergence()
        if value >= 0:
            self.loss = value

    def divergence(self) -> DivergedError:
        return DivergedError(
            f"training has diverged: lower model.alpha (now {self.rule.alpha}) "
            f"or model.min_alpha (now {self.rule.min_alpha})"
        )

    def finish(self) -> None:
        self._work_down_to(0)

    def _work_down_to(self, jobs: int) -> None:
        """Take over jobs that have not begun, and wait only when there are none."""
        while len(self._jobs) > jobs:
            future = next((f for f in self._jobs if f.done() or f.cancel()), next(iter(self._jobs)))
            if future.cancelled():
                self._jobs.pop(future)()
            else:
                future.result()
                del self._jobs[future]
