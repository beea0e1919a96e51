"""The two matrices of skip-gram, and the vectors that are published from them."""

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Floats, Ids
from streamw2v.config import ModelConfig
from streamw2v.kernels import private
from streamw2v.kernels import weights as kernels
from streamw2v.kernels.rows import Layout
from streamw2v.model.parts import State, reserve

FIRST_ENERGY = 20.0
_LONGEST = 1000


class Weights:
    """An input and an output row for each slot: the vector, then statistics (see `kernels.rows`)."""

    def __init__(self, config: ModelConfig) -> None:
        self._config = config
        self.layout = Layout(config.vector_size, config.negative)
        spare_rows = config.threads * private.ROWS  # after the slots: each worker's private copies
        self.inputs: Floats = reserve((config.max_vocab_size + spare_rows, self.layout.stride), np.float32)
        self.outputs: Floats = reserve(self.inputs.shape, np.float32)
        self.scale = 1.0  # published vectors are the rows times this; only an import changes it
        self.maturity = 600.0  # windows after which an output row counts half in what is published; 0: never
        self.bias = 0.0  # see `sgns.Rule`
        self._used = 0

    def start(self, slots: Ids, digests: NDArray[np.uint64]) -> None:
        """Give new tokens their first vectors, which depend only on the token and the seed."""
        config = self._config
        reach = config.init_scale / config.vector_size
        kernels.start(
            self.inputs, self.outputs, slots, digests, config.seed, config.vector_size, reach, FIRST_ENERGY
        )
        self._used = max(self._used, int(slots.max()) + 1)

    def vectors(self, slots: Ids, state: State) -> Floats:
        """What is published for some slots, from the rows in a `state`."""
        vectors = np.empty((len(slots), self._config.vector_size), np.float32)
        kernels.blend(state["inputs"], state["outputs"], slots, state["maturity"], vectors)
        if state["scale"] != 1:
            vectors *= state["scale"]
        return vectors

    def sound(self, state: State) -> bool:
        """Whether the rows in a `state` are finite, and short enough to have come from learning."""
        for rows in (state["inputs"], state["outputs"]):
            vectors = rows[:, : self._config.vector_size]
            if not np.einsum("ij,ij->i", vectors, vectors).max(initial=0) < _LONGEST**2:
                return False
        return True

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
        self.inputs[: self._used], self.outputs[: self._used] = state["inputs"], state["outputs"]
