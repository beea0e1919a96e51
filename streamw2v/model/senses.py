"""The senses of the most frequent words: who has them, and where they are kept."""

import numpy as np

from streamw2v.batch import Floats, Ids, Offsets, Sequences
from streamw2v.config import ModelConfig
from streamw2v.kernels import senses as kernels
from streamw2v.kernels.sgns import Rule
from streamw2v.model.noise import Noise
from streamw2v.model.parts import State, reserve
from streamw2v.model.seats import Seats
from streamw2v.model.vocabulary import Vocabulary
from streamw2v.model.weights import Rows, Weights

_MOST_SENSES = 6  # under `senses: auto`
_MIN_COUNT = 20
_ALWAYS_SEEN = 1000  # a word of less weight has all its sightings looked at
_MEAN_OF = 2048


class SenseModel:
    def __init__(self, config: ModelConfig, vocabulary: Vocabulary, noise: Noise, weights: Weights) -> None:
        self._vocabulary, self._noise, self._weights = vocabulary, noise, weights
        self.seats = Seats(config.sense_words, vocabulary, max(config.min_count, _MIN_COUNT))
        stride = weights.layout.stride
        shape = (
            config.sense_words,
            config.senses if isinstance(config.senses, int) else _MOST_SENSES,
            stride,
        )
        self._arrays: dict[str, Floats] = {
            "chances": reserve(shape[:1], np.float32),
            "weights": reserve(shape[:2], np.float32),
            "centroids": reserve(shape, np.float32),
            "vectors": reserve(shape, np.float32),
            "mean": np.zeros(stride, np.float32),
        }
        self._table = kernels.Table(self.seats.numbers, **self._arrays)
        misfit, twins = (0.1, 0.7) if config.senses == "auto" else (2.0, 2.0)
        self.policy = kernels.Policy(10, misfit, twins, 0.02, 500.0, 200.0, 1e9)

    def review(self, position: int) -> None:
        _, gained = self.seats.review(position)
        self._clear(self.seats.of(gained))
        held, noise = self.seats.holders >= 0, self._noise.table
        if held.any() and len(noise):
            weights = self._vocabulary.slots["weight"][self.seats.holders[held]]
            self._table.chances[held] = max(2 * np.median(weights), _ALWAYS_SEEN) / weights
            sample = np.ascontiguousarray(noise[:: len(noise) // _MEAN_OF + 1])
            rows, _ = self._weights.glance(Sequences(sample, np.array([0, len(sample)])), noise)
            self._table.mean[:] = rows.inputs[rows.ids].mean(axis=0)

    def learn(self, slots: Ids, rows: Rows, offsets: Offsets, rule: Rule, seed: int) -> None:
        kernels.learn(self._weights.layout, self._table, self.policy, slots, *rows, offsets, rule, seed)

    def wipe(self, slots: Ids) -> None:
        self._clear(self.seats.of(slots))
        self.seats.wipe(slots)

    def state(self) -> State:
        return {**self.seats.state(), **self._arrays}

    def restore(self, state: State) -> None:
        self.seats.restore(state)
        for name, array in self._arrays.items():
            array[:] = state[name]

    def _clear(self, seats: Ids) -> None:
        table = self._table
        table.chances[seats] = table.weights[seats] = table.centroids[seats] = table.vectors[seats] = 0
