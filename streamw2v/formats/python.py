"""Records that are Python objects, as UTF-8."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import orjson

from streamw2v.errors import InputError
from streamw2v.kernels.verdicts import VERBATIM
from streamw2v.sources.base import BATCH_BYTES

Record = str | Iterable[str | int]

_INTEGERS_ONLY = bytes(byte if byte in b"-0123456789" else 0 if byte in b"," else 0xFF for byte in range(256))


class Piece(NamedTuple):
    texts: list[bytes]
    rules: list[int]
    first: int  # how many records come before
    continues: bool  # the first text is the rest of a long record


def pieces(records: Iterable[Record], rule: int) -> Iterator[Piece]:
    """About a batch of records at a time. Whatever goes wrong, the records before it come out first."""
    texts: list[bytes] = []
    rules: list[int] = []
    first, continues, room = 0, False, BATCH_BYTES
    try:
        for record in [records] if isinstance(records, str | bytes) else records:
            try:
                if isinstance(record, str):
                    texts.append(record.encode())
                    rules.append(rule)
                else:
                    texts.append(_join(record))
                    rules.append(VERBATIM)
            except (TypeError, ValueError) as error:
                raise InputError(f"record {first + len(texts) + 1}: {error}") from None
            room -= len(texts[-1]) + 1
            if room < 0:
                for part in _parts(texts.pop(), b"\0" if rules[-1] == VERBATIM else b" "):
                    yield Piece([*texts, part], rules, first, continues)
                    texts, rules, first, continues = [], rules[-1:], first + len(texts), True
                rules, first, continues, room = [], first + 1, False, BATCH_BYTES
    except Exception:
        if texts:
            yield Piece(texts, rules, first, continues)
        raise
    if texts:
        yield Piece(texts, rules, first, continues)


def _parts(text: bytes, gap: bytes) -> Iterator[bytes]:
    start = 0
    while (cut := text.find(gap, start + BATCH_BYTES)) >= 0:
        yield text[start:cut]
        start = cut
    yield text[start:]


def _join(record: Any) -> bytes:
    """The tokens with zero bytes between them."""
    if type(record) is not list and type(record) is not tuple:
        if isinstance(record, bytes | bytearray | Mapping) or not isinstance(record, Iterable):
            raise TypeError(f"it is of type {type(record).__name__}: give a string or a list of tokens")
        record = record.tolist() if isinstance(record, np.ndarray) else list(record)
    try:
        joined = "\0".join(record)
    except TypeError:
        if ids := _join_integers(record):
            return ids
        joined = "\0".join(map(_token, record))
    if joined.count("\0") >= len(record) > 0:
        raise ValueError("a token holds a NUL character: remove it")
    return joined.encode()


def _join_integers(record: list[Any] | tuple[Any, ...]) -> bytes | None:
    """Far quicker than `str` on each. JSON writes nothing but an integer with digits and a sign alone."""
    try:
        joined = orjson.dumps(record, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].translate(_INTEGERS_ONLY)
    except TypeError:
        return None
    return joined if joined.isascii() else None


def _token(token: Any) -> str:
    if isinstance(token, bool) or not isinstance(token, str | int | np.integer):
        raise TypeError(f"a token is of type {type(token).__name__}: give strings or integers")
    return token if isinstance(token, str) else str(int(token))
