"""A sample of a delimited file's lines, split into fields, and the delimiter that splits them best."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from streamw2v.batch import Spans
from streamw2v.formats.columns import Columns
from streamw2v.formats.fields import split
from streamw2v.kernels.fields import COMMA, PIPE, SEMICOLON, SPACE, TAB

Lines = Sequence[tuple[int, bytes]]  # with their numbers

TITLE_ROWS = 10  # how far down a header may be
_MAX_COLUMNS = 4096


class Row(NamedTuple):
    line: int
    fields: list[str]

    def get(self, column: int) -> str:
        return self.fields[column] if column < len(self.fields) else ""


def rows_of(lines: Lines, delimiter: int, columns: int = _MAX_COLUMNS) -> list[Row]:
    """The lines that have fields, each with its first `columns`."""
    texts = [text for _, text in lines]
    room = min(max(map(len, texts), default=0), columns)
    buffer, widths = split(Spans.of(texts), delimiter, [True] * room)
    fields = buffer.decode(errors="replace").split("\0")
    filled = [(line, width) for (line, _), width in zip(lines, widths.tolist(), strict=True) if width > 0]
    return [
        Row(line, fields[n * room : n * room + min(width, room)]) for n, (line, width) in enumerate(filled)
    ]


def values_in(rows: Sequence[Row], column: int) -> list[str]:
    return [value for row in rows if (value := row.get(column))]


def width_of(rows: Sequence[Row]) -> int:
    """The commonest number of fields; of two as common, the later, since titles come first."""
    return Counter(len(row.fields) for row in reversed(rows)).most_common(1)[0][0] if rows else 0


def find_delimiter(lines: Lines, columns: Columns) -> int:
    splits = {mark: rows_of(lines, mark) for mark in (TAB, SEMICOLON, COMMA, PIPE, SPACE)}

    def merits(mark: int) -> tuple[int, ...]:
        rows, width = splits[mark], width_of(splits[mark])
        if 2 * sum(len(row.fields) > 1 for row in rows) < len(rows) or 2 * len(rows) < len(lines):
            return ()
        return (
            not re.fullmatch(r"\d+( +\d+)+", rows[-1].get(0)),  # the comma in "1 2 0,5" is a point
            any(len(row.fields) >= width and columns.has_ids(row.fields) for row in rows[:TITLE_ROWS]),
            width >= len(columns.order),
            mark == TAB,
            mark != SPACE,
            width == len(columns.order),
            width,
        )

    best = max(splits, key=merits)
    width = width_of(splits[best])
    if best == TAB and width == width_of(splits[SPACE]):
        untabbed = {line for line, text in lines[1:] if b"\t" not in text}
        if any(row.line in untabbed and len(row.fields) == width for row in splits[SPACE]):
            return SPACE  # tabs on some lines and spaces on others
    return best
