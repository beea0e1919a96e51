"""The senses of the most frequent words: who has them, and where they are kept."""

import numpy as np

from streamw2v.batch import Ids, Offsets
from streamw2v.config import ModelConfig
from streamw2v.kernels import senses as kernels
from streamw2v.kernels.sgns import Rule
from streamw2v.model.parts import State, reserve
from streamw2v.model.seats import Seats
from streamw2v.model.vocabulary import Vocabulary
from streamw2v.model.weights import Rows, Weights
from streamw2v.vectors.senses import LEAST_SHARE, NEARNESS, salience_of

# Opens a sense whenever there is room, so there must be none while a new one has its first context.
_FIXED = kernels.Policy(NEARNESS, misfit=np.inf, twins=2.0, least=0.001)
_AUTO = kernels.Policy(NEARNESS, misfit=0.3, twins=0.55, least=LEAST_SHARE)
_MOST_SENSES = 6  # under `senses: auto`
_MIN_COUNT = 20
_ALWAYS_SEEN = 500  # a word of less weight, or less than the median's, has all its sightings looked at
_COMMON = 3e-4  # a word with this share of the stream counts half in a context
_MEAN_MEMORY = 1 << 20  # tokens
_MEAN_SPACING = 64


class SenseModel:
    def __init__(self, config: ModelConfig, vocabulary: Vocabulary, weights: Weights) -> None:
        self._vocabulary, self._weights = vocabulary, weights
        self.seats = Seats(config.sense_words, vocabulary, max(config.min_count, _MIN_COUNT))
        self.policy, senses = (
            (_FIXED, config.senses) if isinstance(config.senses, int) else (_AUTO, _MOST_SENSES)
        )
        shape = config.sense_words, senses, weights.layout.stride
        dimensions = {"chances": 1, "salience": 1, "weights": 2, "centroids": 3, "vectors": 3}
        self._by_seat = {name: reserve(shape[:count], np.float32) for name, count in dimensions.items()}
        self.table = kernels.Table(self.seats.numbers, mean=np.zeros(shape[2], np.float32), **self._by_seat)
        self._seen = 0  # tokens

    def review(self, position: int) -> None:
        _, gained = self.seats.review(position)
        self._clear(gained)
        held, table = self.seats.holders >= 0, self.table
        if held.any():
            weights = self._vocabulary.slots["weight"][: self._vocabulary.used]
            seated = weights[self.seats.holders[held]]
            table.chances[held] = max(np.median(seated), _ALWAYS_SEEN) / seated
            table.salience[held] = _COMMON / (_COMMON + seated / weights.sum())

    def learn(self, slots: Ids, rows: Rows, offsets: Offsets, rule: Rule, seed: int) -> None:
        if not len(slots):
            return
        self._follow_mean(slots, rows)
        text = kernels.Text(slots, offsets, *rows)
        kernels.learn(self._weights.layout, self.table, self.policy, text, rule, seed)

    def wipe(self, slots: Ids) -> None:
        self._clear(slots)
        self.seats.wipe(slots)

    def state(self) -> State:
        return {**self.seats.state(), **self._by_seat, "mean": self.table.mean, "seen": self._seen}

    def restore(self, state: State) -> None:
        self.seats.restore(state)
        self.table.mean[:], self._seen = state["mean"], state["seen"]
        for name, array in self._by_seat.items():
            array[:] = state[name]

    def _follow_mean(self, slots: Ids, rows: Rows) -> None:
        """Keep it to the last quarter of a young stream, in which all rows move fast."""
        self._seen += len(slots)
        salience = salience_of(self.table.salience, self.seats.numbers[slots[::_MEAN_SPACING]] - 1)
        latest = salience @ rows.inputs[rows.ids[::_MEAN_SPACING]] / salience.sum()
        self.table.mean[:] += (latest - self.table.mean) * min(
            len(slots) / min(self._seen / 4, _MEAN_MEMORY), 1
        )

    def _clear(self, slots: Ids) -> None:
        for array in self._by_seat.values():
            array[self.seats.of(slots)] = 0
