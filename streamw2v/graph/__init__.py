"""A graph that changes, and node vectors that follow it."""

from streamw2v.graph.node2vec import StreamingNode2Vec

__all__ = ["StreamingNode2Vec"]
