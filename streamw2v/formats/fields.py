"""Fields as zero-terminated strings in one buffer: how records are split into them, and how they are read."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Offsets, Spans
from streamw2v.kernels.fields import fingerprint, split_fields
from streamw2v.kernels.numbers import parse_numbers


def split(records: Spans, delimiter: int, keep: Sequence[bool]) -> tuple[bytes, Offsets]:
    """The fields of delimited records and the records' widths, as `split_fields` describes them."""
    out = np.empty((records.ends - records.starts).sum() + records.size * sum(keep), np.uint8)
    widths = np.empty(records.size, np.int64)
    size = split_fields(records, delimiter, np.array(keep, bool), out, widths)
    return out[:size].tobytes(), widths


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
