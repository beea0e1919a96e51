"""Subwords: a token's input is its own row plus the mean of its character n-grams' rows."""

import numpy as np

from streamw2v.batch import Floats, Ids, Spans
from streamw2v.config import ModelConfig
from streamw2v.kernels.pieces import Side
from streamw2v.kernels.rows import ENERGY
from streamw2v.model.composed import ComposedWeights
from streamw2v.model.parts import State, copy_into, reserve
from streamw2v.model.vocabulary import Vocabulary
from streamw2v.model.weights import FIRST_ENERGY
from streamw2v.vectors.subwords import WIDTH, ngrams_of

_CROWD = 20  # a token cannot be told from a row of which it has less than one part in this many


class SubwordWeights(ComposedWeights):
    largest_job = 1 << 12  # so many words share n-grams that longer jobs give worse vectors

    def __init__(self, config: ModelConfig, vocabulary: Vocabulary) -> None:
        # What is random in a token's own row never fades, and would set it apart from unseen tokens like it.
        super().__init__(config.model_copy(update={"init_scale": config.init_scale / 6}), vocabulary, WIDTH)
        self.maturity = 0.0  # its output row, which an unseen token lacks, would too
        self.ngrams: Floats = reserve((config.shared_rows, self.layout.stride), np.float32)
        self._no_pieces = np.empty((config.max_vocab_size, 0), np.int32)

    def sides(self, state: State) -> tuple[Side, Side]:
        ngrams = state["ngrams"]
        return Side(state["inputs"], state["pieces"], ngrams), Side(state["outputs"], self._no_pieces, ngrams)

    def start(self, slots: Ids) -> None:
        self.pieces[slots] = ngrams_of(self._vocabulary.tokens(slots), len(self.ngrams))
        super().start(slots)

    def erase(self, tokens: Spans) -> None:
        """Clear their n-grams, but for those that many others use and have trained far more."""
        pieces, slots = ngrams_of(tokens, len(self.ngrams)), self._vocabulary.find(tokens)
        trained = np.where(slots >= 0, self.inputs[slots, ENERGY] - FIRST_ENERGY, 0)[:, None]
        in_use = self.pieces[self._vocabulary.held()]
        users = np.bincount(in_use[in_use >= 0], minlength=len(self.ngrams))[pieces]
        telling = (users <= _CROWD) | (trained * _CROWD >= self.ngrams[pieces, ENERGY])
        self.ngrams[pieces[telling & (pieces >= 0)]] = 0

    def state(self) -> State:
        return {**super().state(), "ngrams": self.ngrams}

    def restore(self, state: State) -> None:
        super().restore(state)
        copy_into(self.ngrams, state["ngrams"])

    def _matrices(self, state: State) -> tuple[Floats, ...]:
        return *super()._matrices(state), state["ngrams"]
