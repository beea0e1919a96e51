"""Word vectors from text."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

from streamw2v.batch import Batch, Reject, Tokens
from streamw2v.config import Settings
from streamw2v.formats import TextDecoder
from streamw2v.model.sequences import SequenceModel
from streamw2v.model.vocabulary import folded
from streamw2v.snapshots import Snapshot


class StreamingWord2Vec(SequenceModel):
    """Incremental skip-gram with negative sampling (Kaji and Kobayashi 2017).

    Its keywords are the `model` and `input` settings, which have gensim's names where gensim has them.

    >>> model = StreamingWord2Vec(vector_size=16, min_count=2)
    >>> model.update(["The cat sat.", ["the", "dog", "sat"]])
    >>> model.wv.index_to_key
    ['the', 'sat']
    """

    kind = "words"

    def __init__(self, settings: Settings | None = None, /, **keywords: Any) -> None:
        super().__init__(settings, **keywords)
        self._decoder = TextDecoder(self.settings.input)
        config = self.settings.model
        self.weights.bias = math.log(config.negative + 1) / (8 if config.subwords else 2)

    def update(self, records: Iterable[str | Iterable[str | int]], epochs: int = 1) -> None:
        """Learn from strings, which are tokenised, or lists of tokens, which are kept as they are.

        Any iterable will do, and it is read once. Further `epochs` train on it again and count nothing.
        """
        if epochs > 1:
            self.remember()
        try:
            for tokens in self._decoder.from_python(records):
                self.learn(tokens)
            for _ in range(1, epochs):
                for _ in self.epoch():
                    pass
        finally:
            self._spool = None
            self.finish()

    @classmethod
    def from_gensim(cls, model: Any, **keywords: Any) -> Self:
        """Go on from a gensim `Word2Vec`, with its output weights and counts, or from its `KeyedVectors`."""
        from streamw2v.model.importing import from_gensim

        return from_gensim(cls, model, **keywords)

    @classmethod
    def restore(cls, snapshot: Snapshot, settings: Settings | None = None) -> Self:
        model = super().restore(snapshot, settings)
        # A folder must not get to choose a function for this process to call.
        model._decoder = TextDecoder(model.settings.input, given=(settings or Settings()).input)
        return model

    def decode(self, batch: Batch) -> Tokens:
        decoded = self._decoder.decode(batch)
        return replace(decoded, folded=folded(decoded.tokens))

    def absorb(self, decoded: Tokens) -> Sequence[Reject]:
        self.learn_sequences(decoded.tokens, decoded.offsets, decoded.folded)
        return ()

    def split(self, text: str) -> list[str]:
        return self._decoder.split(text)

    def fixed(self) -> dict[str, Any]:
        undecided = not (self.tokens or self.settings.input.format or self.settings.input.tokenizer)
        return super().fixed() | ({} if undecided else {"the tokenizer": self._decoder.tokenizer})
