"""Copying one column out of CSV rows."""

from streamw2v.batch import Bytes, Offsets
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.lines import CR, LF, QUOTE, SPACE, closing_quote
from streamw2v.kernels.masks import copy_bytes, find
from streamw2v.kernels.verdicts import BLANK, GOOD, INVALID_CSV, MISSING_FIELD


@kernel
def copy_csv_field(
    data: Bytes,
    starts: Offsets,
    ends: Offsets,
    delimiter: int,
    column: int,
    width: int,
    verdicts: Bytes,
    out: Bytes,
    bounds: Offsets,
) -> None:
    """Write one of the `width` cells of each row to `out[bounds[row]:bounds[row + 1]]`.

    `out` needs the rows' size and a block.
    """
    for row in range(len(starts)):
        to = bounds[row]
        if verdicts[row] == GOOD:
            at, end, cells, filled = starts[row], ends[row], 0, 0
            while end > at and (data[end - 1] == LF or data[end - 1] == CR):  # a message keeps its line end
                end -= 1
            while at <= end:
                first, last, quoted, at = _next_cell(data, at, end, delimiter)
                if cells == column:
                    to = _copy_cell(data, first, last, quoted, out, to)
                cells += 1
                filled = cells if last > first else filled
            if filled == 0:
                verdicts[row] = BLANK
            elif filled > width:  # an unquoted delimiter, so the cell may be cut short or be another's
                verdicts[row] = INVALID_CSV
            elif cells <= column:
                verdicts[row] = MISSING_FIELD
        bounds[row + 1] = to


@helper
def _next_cell(data: Bytes, at: int, end: int, delimiter: int) -> tuple[int, int, bool, int]:
    """The bounds of a cell's content, whether it is quoted, and where the next cell begins."""
    at = _skip_spaces(data, at, end)
    if at < end and data[at] == QUOTE:
        close = closing_quote(data, at + 1, end)
        after = _skip_spaces(data, close + 1, end)
        if after == end or (after < end and data[after] == delimiter):
            return at + 1, close, True, after + 1
    last = find(data, at, end, delimiter, delimiter, 0)
    return at, last, False, last + 1


@helper
def _copy_cell(data: Bytes, at: int, end: int, quoted: bool, out: Bytes, to: int) -> int:
    while at < end:
        stop = find(data, at, end - 1, QUOTE, QUOTE, 0) + 1 if quoted else end
        at, to = stop + 1, copy_bytes(data, at, stop, out, to)  # of a doubled quote, only the first
    return to


@helper
def _skip_spaces(data: Bytes, at: int, end: int) -> int:
    while at < end and data[at] == SPACE:
        at += 1
    return at
