"""Fields as zero-terminated strings in one buffer: how they are made from records and from Python values."""

import math
from collections.abc import Sequence
from datetime import date
from numbers import Number

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Offsets, Spans
from streamw2v.kernels.fields import fingerprint, split_fields
from streamw2v.kernels.numbers import parse_numbers

UNREADABLE = "\udcff"  # stands for a value that is no text or number; it never passes for valid UTF-8


def split(records: Spans, delimiter: int, keep: Sequence[bool]) -> tuple[bytes, Offsets]:
    """The fields of delimited records and the records' widths, as `split_fields` describes them."""
    out = np.empty((records.ends - records.starts).sum() + records.size * sum(keep), np.uint8)
    widths = np.empty(records.size, np.int64)
    size = split_fields(records, delimiter, np.array(keep, bool), out, widths)
    return out[:size].tobytes(), widths


def join(values: Sequence[object]) -> bytes:
    """Python values as fields, so that they are checked and read as delimited ones are."""
    texts = [
        v if type(v) is str else "" if v is None else str(v) if type(v) is int else _text(v) for v in values
    ]
    joined = "\0".join([*texts, ""])
    if joined.count("\0") > len(texts):
        joined = "".join(text.replace("\0", UNREADABLE) + "\0" for text in texts)
    return joined.encode(errors="surrogatepass")


def _text(value: object) -> str:
    if isinstance(value, float | np.floating) and value.is_integer() and math.fabs(value) <= 2**53:
        return str(int(value))
    readable = isinstance(value, str | Number | date | np.datetime64) and not isinstance(value, bool)
    return str(value) if readable and value == value else UNREADABLE  # NaN and NaT mark what is missing


def numbers(fields: Spans, *, as_times: bool = False) -> NDArray[np.float64]:
    out = np.empty(fields.size)
    parse_numbers(fields, as_times, out)
    return out


def fingerprints(strings: Spans, *, fold: bool = False) -> NDArray[np.uint64]:
    out = np.empty(strings.size, np.uint64)
    fingerprint(strings, fold, out)
    return out


def find_words(fields: Spans, words: Sequence[str]) -> Offsets:
    """Each field's index in `words`, whatever its case, spaces and underscores, or -1."""
    known = fingerprints(Spans.of([word.encode() for word in words]), fold=True)
    order, sought = np.argsort(known), fingerprints(fields, fold=True)
    nearest = order[np.searchsorted(known[order], sought) % len(known)]
    return np.where(known[nearest] == sought, nearest, -1)
