"""Splits delimited records into fields, and fingerprints them."""

# ruff: noqa: SIM109 (numba compiles `in` slowly)

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Bytes, Offsets, Spans
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.random import mix

TAB, SPACE, QUOTE, HASH, PERCENT, COMMA, SEMICOLON, PIPE, DASH, COLON, BRACE, BRACKET = b'\t "#%,;|-:{['
SLASH, UNDERSCORE, UPPER_A, UPPER_Z = b"/_AZ"

# Delimiters that are not a byte. SPACE stands for any run of spaces and tabs.
WHOLE = -1  # a record is one field
DETECT = -2  # each record is judged by itself, and may be JSON
ALL_JSON = -3

# What is reported in place of a record's number of fields.
BLANK, JSON, MALFORMED = 0, -1, -2


@helper
def _is_blank(byte: int) -> bool:
    return byte == SPACE or TAB <= byte <= 13


@helper
def _detect(data: Bytes, start: int, end: int) -> int:
    """A tab if there is one outside quotes, or else the first comma or semicolon, or else spaces."""
    found, quoted = SPACE, False
    for at in range(start, end):
        byte = np.int64(data[at])
        quoted ^= byte == QUOTE
        if not quoted and (byte == TAB or (found == SPACE and (byte == COMMA or byte == SEMICOLON))):
            found = int(byte)
    return found


@helper
def _joins_clock(data: Bytes, start: int, at: int, end: int) -> bool:
    """Whether the space at `at` is the one in `2024-01-31 12:00`."""
    if at - start != 10 or at + 3 >= end or data[at + 3] != COLON:
        return False
    return bool(data[start + 4] == DASH or data[start + 4] == SLASH)


@helper
def _copy_plain(data: Bytes, at: int, end: int, delimiter: int, out: Bytes, size: int) -> tuple[int, int]:
    """Append a field without its trailing blanks. Returns where it stopped in `data` and in `out`."""
    start, first = at, size
    while at < end and data[at] != 0:
        if delimiter == SPACE:
            if _is_blank(data[at]) and not _joins_clock(data, start, at, end):
                break
        elif data[at] == delimiter or (data[at] == QUOTE and (delimiter == COMMA or delimiter == SEMICOLON)):
            break  # in CSV, such a quote is the end of a field that began on an earlier line
        out[size] = data[at]
        size += 1
        at += 1
    while size > first and _is_blank(out[size - 1]):
        size -= 1
    return at, size


@helper
def _copy_quoted(data: Bytes, at: int, end: int, out: Bytes, size: int) -> tuple[int, int]:
    """Like `_copy_plain`, from an opening quote on. Stops at -1 if the quote is never closed."""
    at += 1
    while at < end and data[at] != 0:
        if data[at] == QUOTE:
            at += 1
            if at == end or data[at] != QUOTE:
                return at, size
        out[size] = data[at]
        size += 1
        at += 1
    return -1, size


@helper
def _skip_padding(data: Bytes, at: int, end: int, delimiter: int) -> int:
    while at < end and _is_blank(data[at]) and (delimiter == SPACE or data[at] != delimiter):
        at += 1
    return at


@helper
def _split_record(
    data: Bytes, at: int, end: int, delimiter: int, keep: NDArray[np.bool_], out: Bytes, size: int
) -> tuple[int, int]:
    """Append the fields to keep. Returns the record's width and the new size."""
    column = width = 0
    while True:
        at, first = _skip_padding(data, at, end, delimiter), size
        if at < end and data[at] == QUOTE:
            at, size = _copy_quoted(data, at, end, out, size)
        else:
            at, size = _copy_plain(data, at, end, delimiter, out, size)
        if at < 0:
            return MALFORMED, size
        if size > first:
            width = column + 1
        if column < len(keep) and keep[column]:
            out[size] = 0
            size += 1
        else:
            size = first
        column += 1
        after = _skip_padding(data, at, end, delimiter)
        if after == end:
            break
        if not (after > at if delimiter == SPACE else data[after] == delimiter):
            return MALFORMED, size
        at = after + (delimiter != SPACE)
    for missing in range(column, len(keep)):
        if keep[missing]:
            out[size] = 0
            size += 1
    return width, size


@kernel
def split_fields(records: Spans, delimiter: int, keep: NDArray[np.bool_], out: Bytes, widths: Offsets) -> int:
    """Write the columns in `keep` of each record that has a positive width, and return the bytes written.

    Each is unquoted and followed by a zero byte, so `out` needs the records' size plus one for each.
    `widths` gets each record's number of fields, without trailing empty ones.
    """
    data, size = records.data, 0
    for record in range(len(widths)):
        start, end = records.starts[record], records.ends[record]
        at = _skip_padding(data, start, end, SPACE)
        widths[record] = BLANK
        if at == end:
            continue
        first = data[at]
        marked = first == HASH or first == PERCENT
        if marked and (at + 1 == end or _is_blank(data[at + 1]) or data[at + 1] == first):
            continue
        if delimiter == ALL_JSON or (delimiter < 0 and (first == BRACE or first == BRACKET)):
            widths[record] = JSON
            continue
        own = _detect(data, start, end) if delimiter == DETECT else delimiter
        widths[record], grown = _split_record(data, start, end, own, keep, out, size)
        if widths[record] > 0:
            size = grown
    return size


@kernel
def fingerprint(strings: Spans, fold: bool, out: NDArray[np.uint64]) -> None:
    """Hash each string to 64 bits; with `fold`, regardless of ASCII case, spaces and underscores."""
    for index in range(len(out)):
        state = np.uint64(1)
        for at in range(strings.starts[index], strings.ends[index]):
            byte = np.int64(strings.data[at])
            if fold and (byte == SPACE or byte == UNDERSCORE):
                continue
            if fold and UPPER_A <= byte <= UPPER_Z:
                byte += 32
            state = mix(state + np.uint64(byte + 1))
        out[index] = state
