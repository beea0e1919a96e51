"""The vocabulary, the noise table, the weights and the trainer, and the models that are made of them."""

from streamw2v.model.base import StreamingModel
from streamw2v.model.published import Published
from streamw2v.model.words import StreamingWord2Vec

__all__ = ["Published", "StreamingModel", "StreamingWord2Vec"]
