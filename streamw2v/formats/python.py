"""Records that are Python objects, as UTF-8."""

import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from streamw2v.errors import InputError
from streamw2v.kernels.verdicts import VERBATIM
from streamw2v.sources.base import BATCH_BYTES

Record = str | Iterable[str | int]


class Piece(NamedTuple):
    texts: list[bytes]
    rules: bytearray
    first: int  # how many records come before
    continues: bool  # the first text is the rest of a long record


def pieces(records: Iterable[Record], rule: int) -> Iterator[Piece]:
    """About a batch of records at a time. Whatever goes wrong, the records before it come out first."""
    texts: list[bytes] = []
    rules, first, continues, size = bytearray(), 0, False, 0
    try:
        for number, record in enumerate([records] if isinstance(records, str | bytes) else records):
            try:
                text, its_rule = (
                    (record.encode(), rule) if isinstance(record, str) else (_join(record), VERBATIM)
                )
            except (TypeError, ValueError) as error:
                raise InputError(f"record {number + 1}: {error}") from None
            start = 0
            while len(text) - start > BATCH_BYTES:
                cut = text.find(b"\0" if its_rule == VERBATIM else b" ", start + BATCH_BYTES)
                if cut < 0:
                    break
                yield Piece([*texts, text[start:cut]], rules + bytes([its_rule]), first, continues)
                texts, rules, first, continues, size, start = [], bytearray(), number, True, 0, cut
            texts.append(text[start:])
            rules.append(its_rule)
            size += len(text) - start + 1
            if size >= BATCH_BYTES:
                yield Piece(texts, rules, first, continues)
                texts, rules, first, continues, size = [], bytearray(), number + 1, False, 0
    except Exception:
        if texts:
            yield Piece(texts, rules, first, continues)
        raise
    if texts:
        yield Piece(texts, rules, first, continues)


def _join(record: Any) -> bytes:
    """The tokens with zero bytes between them."""
    if type(record) is not list:
        if isinstance(record, bytes | bytearray | Mapping) or not isinstance(record, Iterable):
            raise TypeError(f"it is of type {type(record).__name__}: give a string or a list of tokens")
        record = record.tolist() if isinstance(record, np.ndarray) else list(record)
    try:
        joined = "\0".join(record)
    except TypeError:
        if set(map(type, record)) == {int}:
            return repr(record)[1:-1].replace(", ", "\0").encode()  # far quicker than `str` on each
        joined = "\0".join(map(_token, record))
    if joined.count("\0") >= len(record) > 0:
        raise ValueError("a token holds a NUL character: remove it")
    return joined.encode()


def _token(token: Any) -> str:
    if isinstance(token, str):
        return token
    if isinstance(token, bool) or not isinstance(token, int | np.integer):
        raise TypeError(f"a token is of type {type(token).__name__}: give strings or integers")
    return str(operator.index(token))
