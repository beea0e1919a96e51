"""The two matrices of skip-gram, and the vectors that are published from them."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Floats, Ids, Offsets, Sequences, Spans
from streamw2v.config import ModelConfig
from streamw2v.kernels import private
from streamw2v.kernels import weights as kernels
from streamw2v.kernels.rows import Layout
from streamw2v.kernels.sgns import Rule
from streamw2v.model.parts import State, copy_into, reserve
from streamw2v.model.vocabulary import Vocabulary

FIRST_ENERGY = 20.0
_LONGEST = 1000
_SMALLEST_PRIVATE_JOB = 1 << 11


class Rows(NamedTuple):
    """Two matrices, and where in them some tokens and some noise have their rows."""

    inputs: Floats
    outputs: Floats
    ids: Ids
    noise: Ids


class Weights:
    """An input and an output row for each slot: the vector, then statistics (see `kernels.rows`)."""

    largest_job = 1 << 17  # tokens; so that a signal never waits long

    def __init__(self, config: ModelConfig, vocabulary: Vocabulary, columns: int | None = None) -> None:
        self._config, self._vocabulary = config, vocabulary
        self.layout = Layout(config.vector_size, config.negative)
        end = config.max_vocab_size + config.threads * private.ROWS
        self._spare_rows: SimpleQueue[int] = SimpleQueue()  # after the slots: each worker's private copies
        for base in range(config.max_vocab_size, end, private.ROWS):
            self._spare_rows.put(base)
        self.inputs: Floats = reserve((end, columns or self.layout.stride), np.float32)
        self.outputs: Floats = reserve(self.inputs.shape, np.float32)
        self.scale = 1.0  # published vectors are the rows times this; only an import changes it
        self.maturity = 600.0  # windows after which an output row counts half in what is published; 0: never
        self.bias = 0.0  # see `sgns.Rule`
        self._used = 0
        self._crowded = config.threads > 1

    def start(self, slots: Ids) -> None:
        """Give new tokens their first vectors, which depend only on the token and the seed."""
        self._randomise(self.inputs, self.outputs, slots, self._vocabulary.digests(slots))
        self._used = max(self._used, int(slots.max()) + 1)

    def lend(self, ids: Ids, noise: Ids, rule: Rule) -> AbstractContextManager[Rows]:
        """The rows that one job trains. It may overwrite `ids` and `noise`."""
        rows = Rows(self.inputs, self.outputs, ids, noise)
        crowded = self._crowded and len(ids) >= _SMALLEST_PRIVATE_JOB
        return self._privately(rows, rule) if crowded else nullcontext(rows)

    def glance(self, sequences: Sequences, noise: Ids) -> tuple[Rows, Offsets]:
        """Rows to read, for these sequences and this noise or for a sample of them."""
        return Rows(self.inputs, self.outputs, sequences.ids, noise), sequences.offsets

    def vectors(self, slots: Ids, state: State) -> Floats:
        """What is published for some slots, from the rows in a `state`."""
        vectors = np.empty((len(slots), self._config.vector_size), np.float32)
        kernels.blend(self.layout, state["inputs"], state["outputs"], slots, state["maturity"], vectors)
        if state["scale"] != 1:
            vectors *= state["scale"]
        return vectors

    def sound(self, state: State) -> bool:
        """Whether the rows in a `state` are finite, and short enough to have come from learning."""
        for rows in self._matrices(state):
            vectors = rows[:, : self._config.vector_size]
            if not np.einsum("ij,ij->i", vectors, vectors).max(initial=0) < _LONGEST**2:
                return False
        return True

    def erase(self, tokens: Spans) -> None:
        """Remove what some tokens, held or long evicted, have left in shared rows."""

    def wipe(self, slots: Ids) -> None:
        self.inputs[slots] = self.outputs[slots] = 0

    def state(self) -> State:
        return {
            "inputs": self.inputs[: self._used],
            "outputs": self.outputs[: self._used],
            "scale": self.scale,
            "maturity": self.maturity,
            "bias": self.bias,
        }

    def restore(self, state: State) -> None:
        self.scale, self.maturity, self.bias = state["scale"], state["maturity"], state["bias"]
        self._used = len(state["inputs"])
        copy_into(self.inputs[: self._used], state["inputs"])
        copy_into(self.outputs[: self._used], state["outputs"])

    def _matrices(self, state: State) -> tuple[Floats, ...]:
        return state["inputs"], state["outputs"]

    def _randomise(self, inputs: Floats, outputs: Floats, rows: Ids, seeds: NDArray[np.uint64]) -> None:
        config = self._config
        reach = config.init_scale / config.vector_size
        kernels.start(inputs, outputs, rows, seeds, config.seed, config.vector_size, reach, FIRST_ENERGY)

    @contextmanager
    def _privately(self, rows: Rows, rule: Rule) -> Iterator[Rows]:
        """Point the commonest slots at private copies of their rows, for the duration."""
        matrices, owners = (rows.inputs, rows.outputs), np.empty(private.PLACES, np.int32)
        base = self._spare_rows.get()
        try:
            private.choose(rows.ids, owners)
            for slots, matrix in zip((rows.ids, rows.noise), matrices, strict=True):
                private.redirect(slots, owners, base)
                private.borrow(matrix, owners, base)
            yield rows
            for matrix in matrices:
                private.give_back(matrix, owners, base, self._config.vector_size, rule)
        finally:
            self._spare_rows.put(base)
