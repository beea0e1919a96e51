"""From raw records to tokens, edges and events."""

from streamw2v.formats.text import TextDecoder

__all__ = ["TextDecoder"]
