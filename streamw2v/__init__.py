"""Word and node embeddings that stay fresh from endless streams."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from streamw2v.errors import Streamw2vError

if TYPE_CHECKING:
    from streamw2v.graph import StreamingNode2Vec
    from streamw2v.model import StreamingWord2Vec
    from streamw2v.vectors import load_vectors

__all__ = ["StreamingNode2Vec", "StreamingWord2Vec", "Streamw2vError", "load_vectors"]

# Imported on first use, so that a program that only reads vectors never loads numba.
_HOMES = {"StreamingNode2Vec": "graph", "StreamingWord2Vec": "model", "load_vectors": "vectors"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
