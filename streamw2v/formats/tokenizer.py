"""The user's own function for splitting text."""

import pkgutil
import unicodedata
from collections.abc import Callable, Iterable
from functools import cached_property
from threading import RLock

import numpy as np

from streamw2v.batch import Spans
from streamw2v.errors import ConfigError
from streamw2v.formats.texts import Texts
from streamw2v.kernels.verdicts import GOOD, INVALID_UTF8, LISTED, TOKENIZER_FAILED, VERBATIM

_TURN = RLock()  # queries are split on other threads, and MeCab, for one, is not made for that


class Tokenizer:
    """Importing runs code, so it waits for the first text, and is refused unless the user chose the name."""

    def __init__(self, name: str, trusted: bool) -> None:
        self._name, self._trusted = name, trusted

    @cached_property
    def _function(self) -> Callable[[str], Iterable[str]]:
        name = self._name
        if not self._trusted:
            raise ConfigError(
                f"this model splits text with {name}, and code that only a model folder names is never run: "
                f"if you trust it, name it again as input.tokenizer (to `load`, as tokenizer={name!r})"
            )
        try:
            function: Callable[[str], Iterable[str]] = pkgutil.resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            raise ConfigError(
                f"input.tokenizer {name} cannot be imported ({error}): "
                "install it, or add its folder to PYTHONPATH"
            ) from error
        if not callable(function):
            raise ConfigError(f"input.tokenizer {name} is not a function: name one that takes a text")
        return function

    def apply(self, texts: Texts) -> tuple[Texts, dict[int, str]]:
        """Split each text that is not yet a list. Also returns the kind of error for each that failed."""
        lists, errors = [texts.spans.at(record) for record in range(texts.spans.size)], {}
        for record in np.flatnonzero((texts.verdicts == GOOD) & (texts.rules < LISTED)).tolist():
            if not is_utf8(lists[record]):
                texts.verdicts[record] = INVALID_UTF8
                continue
            function = self._function  # a failure to import it is not this record's fault
            try:
                lists[record], texts.rules[record] = _split(function, lists[record].decode()), VERBATIM
            except Exception as error:
                texts.verdicts[record], errors[record] = TOKENIZER_FAILED, type(error).__name__
        return texts._replace(spans=Spans.of(lists)), errors


def _split(function: Callable[[str], Iterable[str]], text: str) -> bytes:
    with _TURN:
        tokens = function(unicodedata.normalize("NFC", text))
        if isinstance(tokens, str):
            raise TypeError("a string is not a list of tokens")
        return "\0".join(filter(str.strip, tokens)).encode()


def is_utf8(data: bytes) -> bool:
    """Zero bytes do not pass: they are what UTF-16 looks like."""
    try:
        return "\0" not in data.decode()
    except UnicodeDecodeError:
        return False
