"""Finding the records in a file's bytes. A line ends at LF, CRLF or CR."""

from streamw2v.batch import Bytes, Offsets
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.masks import BLOCK, count_bits, find, within, write_indexes

LF, CR, SPACE, QUOTE = b'\n\r "'
COMMA, SEMICOLON, TAB, BAR = DELIMITERS = b",;\t|"


@kernel
def count_breaks(data: Bytes) -> int:
    count = 0
    for at in range(0, len(data), BLOCK):
        count += count_bits(_breaks(data, at))
    return count


@kernel
def find_records(data: Bytes, quoted: bool, final: bool, starts: Offsets, ends: Offsets) -> tuple[int, int]:
    """Write the bounds of each whole record. Returns their number, and where the first unfinished one begins.

    If `quoted`, line breaks in quoted CSV fields end no record. If `final`, no more bytes will follow.
    `starts` and `ends` need room for `count_breaks` and a block.
    """
    breaks = 0  # `ends` first lists every CR and LF, which is quicker than searching from each line's start
    for at in range(0, len(data), BLOCK):
        breaks = write_indexes(_breaks(data, at), at, ends, breaks, 2)
    ends[breaks] = len(data)
    count = at = passed = 0
    while at < len(data):
        start = after_bom(data, at, len(data))  # joining files leaves one on later lines too
        end = _row_end(data, start, final) if quoted else ends[passed]
        if end == len(data) or (end + 1 == len(data) and data[end] == CR and not final):
            break
        starts[count], ends[count] = start, end
        size = 2 if data[end] == CR and end + 1 < len(data) and data[end + 1] == LF else 1
        count, at, passed = count + 1, end + size, passed + size
    return count, at


@helper
def _breaks(data: Bytes, at: int) -> int:
    if at + BLOCK <= len(data):
        return within(data, at, LF, 1) | within(data, at, CR, 1)  # type: ignore[no-any-return]
    mask = 0
    for k in range(len(data) - at):
        mask |= ((data[at + k] == LF) | (data[at + k] == CR)) << k
    return mask


@helper
def after_bom(data: Bytes, at: int, end: int) -> int:
    return (
        at + 3 if at + 3 <= end and data[at] == 0xEF and data[at + 1] == 0xBB and data[at + 2] == 0xBF else at
    )


@helper
def closing_quote(data: Bytes, at: int, end: int) -> int:
    """The index of the first quote from `at` on that is not doubled, or `end`."""
    while True:
        at = find(data, at, end, QUOTE, QUOTE, 0)
        if at + 1 >= end or data[at + 1] != QUOTE:
            return at
        at += 2


@helper
def _row_end(data: Bytes, start: int, final: bool) -> int:
    """A quote counts only if it opens a field and its partner closes one, so a stray one swallows no rows."""
    at = start
    while True:
        at = find(data, at, len(data), QUOTE, QUOTE, CR + 1)
        if at == len(data) or data[at] == LF or data[at] == CR:
            return at
        if data[at] == QUOTE and _at_field_edge(data, at - 1, start - 1, -1):
            close = closing_quote(data, at + 1, len(data))
            if close + 1 >= len(data) and not final:
                return len(data)
            if close < len(data) and _at_field_edge(data, close + 1, len(data), 1):
                at = close
        at += 1


@helper
def _at_field_edge(data: Bytes, at: int, stop: int, step: int) -> bool:
    while at != stop and data[at] == SPACE:
        at += step
    return at == stop or _ends_field(data[at])


@helper
def _ends_field(byte: int) -> bool:
    return (byte == COMMA) | (byte == SEMICOLON) | (byte == TAB) | (byte == BAR) | (byte == LF) | (byte == CR)
