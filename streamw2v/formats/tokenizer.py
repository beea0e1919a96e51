"""The user's own function for splitting text."""

import pkgutil
import unicodedata

import numpy as np

from streamw2v.batch import Spans
from streamw2v.errors import ConfigError
from streamw2v.formats.texts import Texts
from streamw2v.kernels.verdicts import GOOD, INVALID_UTF8, LISTED, TOKENIZER_FAILED, VERBATIM


class Tokenizer:
    def __init__(self, name: str) -> None:
        try:
            self._function = pkgutil.resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            raise ConfigError(
                f"input.tokenizer {name} cannot be imported ({error}): "
                "install it, or add its folder to PYTHONPATH"
            ) from error
        if not callable(self._function):
            raise ConfigError(f"input.tokenizer {name} is not a function: name one that takes a text")

    def apply(self, texts: Texts) -> tuple[Texts, dict[int, str]]:
        """Split each text that is not yet a list. Also returns the kind of error for each that failed."""
        lists, errors = [texts.spans.at(record) for record in range(texts.spans.size)], {}
        for record in np.flatnonzero((texts.verdicts == GOOD) & (texts.rules < LISTED)).tolist():
            if not is_utf8(lists[record]):
                texts.verdicts[record] = INVALID_UTF8
                continue
            try:
                lists[record], texts.rules[record] = self._split(lists[record].decode()), VERBATIM
            except Exception as error:
                texts.verdicts[record], errors[record] = TOKENIZER_FAILED, type(error).__name__
        return texts._replace(spans=Spans.of(lists)), errors

    def _split(self, text: str) -> bytes:
        tokens = self._function(unicodedata.normalize("NFC", text))
        if isinstance(tokens, str):
            raise TypeError("a string is not a list of tokens")
        return "\0".join(filter(str.strip, tokens)).encode()


def is_utf8(data: bytes) -> bool:
    """Zero bytes do not pass: they are what UTF-16 looks like."""
    try:
        return "\0" not in data.decode()
    except UnicodeDecodeError:
        return False
