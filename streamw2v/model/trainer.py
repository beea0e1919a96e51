"""Runs the SGNS kernel over sequences, on a pool of threads."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import pairwise
from queue import SimpleQueue

import numpy as np

from streamw2v.batch import Ids, Sequences
from streamw2v.config import ModelConfig
from streamw2v.errors import DivergedError
from streamw2v.kernels import private, sgns
from streamw2v.kernels.noise import sample
from streamw2v.kernels.vocabulary import thin
from streamw2v.kernels.weights import loss
from streamw2v.model.noise import Noise
from streamw2v.model.vocabulary import Vocabulary
from streamw2v.model.weights import Weights

_SMALLEST_JOB = 1 << 12  # tokens; fewer are not worth a hand-over
_SMALLEST_PRIVATE_JOB = 1 << 11
_LARGEST_JOB = 1 << 17  # so that a signal never waits long
_LOSS_SAMPLES = 256
_WORST_LOSS = 8  # for each score in a pair's loss; an untrained model has 0.7. Fewer samples get more slack


class Trainer:
    """With one worker, each job runs at once on the calling thread, so results repeat bit for bit."""

    def __init__(self, config: ModelConfig, vocabulary: Vocabulary, noise: Noise, weights: Weights) -> None:
        self.workers = config.threads
        self._config = config
        self.loss: float | None = None
        self._vocabulary, self._noise, self._weights = vocabulary, noise, weights
        self._pool = ThreadPoolExecutor(self.workers, "trainer")
        self._spare_rows: SimpleQueue[int] = SimpleQueue()
        for base in range(config.max_vocab_size, len(weights.inputs), private.ROWS):
            self._spare_rows.put(base)
        self._jobs: deque[Future[None]] = deque()

    @property
    def rule(self) -> sgns.Rule:
        config = self._config
        return sgns.Rule(config.window, config.negative, config.alpha, config.min_alpha, self._weights.bias)

    def train(self, sequences: Sequences, threshold: float, seed: int, position: int = -1) -> None:
        """Start training. Tokens heavier than `threshold` are thinned out; 0 keeps all.

        News comes with its `position` in the stream, and is watched for changes of meaning.
        """
        ids, offsets = sequences
        if len(ids) < 2 * _SMALLEST_JOB:
            self.run(sequences, threshold, seed, position=position)
            return
        jobs = max(min(self.workers, len(ids) // _SMALLEST_JOB), -(-len(ids) // _LARGEST_JOB))
        cuts = np.arange(jobs + 1) * len(ids) // jobs
        starts = offsets[offsets.searchsorted(cuts, "right") - 1]
        cuts = np.where(cuts - starts < _SMALLEST_JOB, starts, cuts)  # only a very long sequence is cut
        for job, (low, high) in enumerate(pairwise(cuts.tolist())):
            within = offsets[offsets.searchsorted(low, "right") - 1 : offsets.searchsorted(high) + 1]
            part, origin = Sequences(ids[low:high], within - low), position + low if position >= 0 else -1
            self.submit(partial(self.run, part, threshold, seed + job, position=origin))

    def submit(self, job: Callable[[], None]) -> None:
        """Have a worker call `job`, after waiting for those that are too far ahead."""
        if self.workers == 1:
            job()
            return
        self._jobs.append(self._pool.submit(job))
        while len(self._jobs) > 3 * self.workers:
            self._jobs.popleft().result()

    def run(
        self, sequences: Sequences, threshold: float, seed: int, noise: Ids | None = None, position: int = -1
    ) -> None:
        """Train on the calling thread. `noise`, in random order, stands in for the noise table."""
        table = self._noise.table if noise is None else noise
        if not len(table):
            return
        ids, offsets = np.empty(len(sequences.ids) + 1, np.int32), np.empty_like(sequences.offsets)
        ids = ids[: thin(self._vocabulary.slots, *sequences, threshold or 1e150, ~seed, ids, offsets)]
        noise = np.empty(sgns.noise_needed(len(ids), self.rule), np.int32)
        sample(table, seed, noise)
        weights = self._weights
        crowded = self.workers > 1 and len(ids) >= _SMALLEST_PRIVATE_JOB
        with self._private_rows(ids, noise) if crowded else nullcontext():
            sgns.learn(
                weights.layout,
                weights.inputs,
                ids,
                weights.outputs,
                ids,
                offsets,
                noise,
                self.rule,
                seed,
                position,
            )

    @contextmanager
    def _private_rows(self, ids: Ids, noise: Ids) -> Iterator[None]:
        """Point the commonest slots in `ids` and `noise` at private copies of their rows, for the duration."""
        matrices, owners = (self._weights.inputs, self._weights.outputs), np.empty(private.PLACES, np.int32)
        base = self._spare_rows.get()
        try:
            private.choose(ids, owners)
            for slots, rows in zip((ids, noise), matrices, strict=True):
                private.redirect(slots, owners, base)
                private.borrow(rows, owners, base)
            yield
            for rows in matrices:
                private.give_back(rows, owners, base, self._config.vector_size, self.rule)
        finally:
            self._spare_rows.put(base)

    def measure(self, sequences: Sequences, seed: int, noise: Ids | None = None) -> None:
        """Score a sample of some sequences before they are learned."""
        weights, noise = self._weights, self._noise.table if noise is None else noise
        samples = min(len(sequences.ids) // 8 + 1, _LOSS_SAMPLES)
        if not (len(noise) and len(sequences.ids)):
            return
        value = loss(
            weights.layout, weights.inputs, weights.outputs, *sequences, noise, self.rule, samples, seed
        )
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
        while self._jobs:
            self._jobs[0].result()
            self._jobs.popleft()
