"""Works out from a file's first lines how its records are delimited and what their columns hold."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

import numpy as np

from streamw2v.batch import Spans
from streamw2v.errors import InputError
from streamw2v.formats.columns import EDGES, EVENTS, SKIP, Columns, snake_case
from streamw2v.formats.fields import numbers, split
from streamw2v.kernels.fields import ALL_JSON, COMMA, DETECT, PIPE, SEMICOLON, SPACE, TAB, WHOLE

log = logging.getLogger(__name__)

_SAMPLE_ROWS = 200
_TITLE_ROWS = 10
_MAX_COLUMNS = 512
_JSON = re.compile(rb'\s*(\{\s*(["}]|$)|\[\s*(["{\[]|-?\d+\s*,|$))')


@dataclass(frozen=True)
class Layout:
    roles: tuple[str, ...]  # one for each column; a wider record is rejected
    delimiter: int
    headings: tuple[Sequence[str], ...] = ()  # names in the id columns that mark a stray header
    start: int = 0  # the lines before this one are titles, comments and the header
    doubtful: tuple[int, ...] = ()  # those of them that might be records after all


class _Row(NamedTuple):
    line: int
    fields: list[str]

    def get(self, column: int) -> str:
        return self.fields[column] if column < len(self.fields) else ""


def message_layout(columns: Columns) -> Layout:
    """For records that stand alone, with no header before them."""
    roles = columns.order or columns.schema.unnamed
    headings = tuple(names.split() for names in columns.schema.headings)
    return Layout(roles, WHOLE if len(roles) == 1 else DETECT, headings)


def file_layout(columns: Columns, head: bytes, origin: str) -> Layout:
    """Raises InputError where the lines can be read in more ways than one."""
    lines = head.splitlines()
    data = [(at, line) for at, line in enumerate(lines) if line.strip()[:1] not in b"#%"][:_SAMPLE_ROWS]
    if head.startswith(b"%%MatrixMarket"):
        del data[:1]  # the matrix's size
    if not data:
        return message_layout(columns)
    if _JSON.match(data[0][1]):
        return Layout(columns.order or columns.schema.unnamed, ALL_JSON, start=data[0][0])
    delimiter = _delimiter(data, columns)
    rows = _rows(data, delimiter)
    if not rows:
        return Layout(columns.order or columns.schema.unnamed, delimiter)
    comments = [(at, line.lstrip(b"#% \t")) for at, line in enumerate(lines[: data[0][0]]) if line.strip()]
    return _Head(columns, origin, delimiter, rows).layout(_rows(comments[-_TITLE_ROWS:], delimiter))


def _rows(lines: Sequence[tuple[int, bytes]], delimiter: int) -> list[_Row]:
    buffer, widths = split(
        Spans.of([text for _, text in lines]), delimiter, [True] * _MAX_COLUMNS, _MAX_COLUMNS
    )
    fields = buffer.decode(errors="replace").split("\0")
    filled = [(line, width) for (line, _), width in zip(lines, widths.tolist(), strict=True) if width > 0]
    return [
        _Row(line, fields[n * _MAX_COLUMNS : n * _MAX_COLUMNS + min(width, _MAX_COLUMNS)])
        for n, (line, width) in enumerate(filled)
    ]


def _width(rows: Sequence[_Row]) -> int:
    """The commonest number of fields; of two as common, the later, since titles come first."""
    return Counter(len(row.fields) for row in reversed(rows)).most_common(1)[0][0] if rows else 0


def _delimiter(lines: Sequence[tuple[int, bytes]], columns: Columns) -> int:
    splits = {mark: _rows(lines, mark) for mark in (TAB, SEMICOLON, COMMA, PIPE, SPACE)}

    def merit(mark: int) -> tuple[bool | int, ...]:
        rows = splits[mark]
        width = _width(rows)
        # In "1 2 0,5" the comma is a decimal mark.
        divides = width > 1 and 2 * len(rows) > len(lines) and not re.match(r"\d+ +\d+( |$)", rows[-1].get(0))
        header = any(len(row.fields) == width and _has_ids(columns, row) for row in rows[:_TITLE_ROWS])
        return divides, header, mark == TAB, mark != SPACE and width >= len(columns.order), (
            width == len(columns.order)
        ), mark != SPACE, width  # fmt: skip

    best = max(splits, key=merit)
    if best == TAB and _width(splits[SPACE]) == _width(splits[TAB]):
        untabbed = {line for line, text in lines[1:] if b"\t" not in text}
        if any(row.line in untabbed and len(row.fields) == _width(splits[TAB]) for row in splits[SPACE]):
            return SPACE
    return best


def _has_ids(columns: Columns, row: _Row) -> bool:
    return columns.find(row.fields).keys() >= set(columns.schema.ids)


def _numeric(values: Sequence[str], *, as_times: bool = False) -> np.ndarray:
    return numbers(Spans.of([value.encode() for value in values]), as_times=as_times)


def _shape(name: str) -> str:
    """What ids of one series, such as node1 and node2 or u and v, have in common."""
    return re.sub(r"\d+|(?<![^\W_])[^\W\d_]$", "*", name)


@dataclass(frozen=True)
class _Head:
    """The first rows of a delimited file."""

    columns: Columns
    origin: str
    delimiter: int
    rows: list[_Row]

    def layout(self, comments: Sequence[_Row]) -> Layout:
        header, data = self._header(comments)
        if self.columns.order:
            roles = self.columns.order
            roles += (SKIP,) * (max(_width(data), len(header.fields) if header else 0) - len(roles))
        elif header:
            roles = self._roles_from_header(header, data)
        else:
            roles = self._roles_by_default(data)
        ids = [roles.index(role) for role in self.columns.schema.ids if role in roles]
        while (
            not header and len(data) > 1 and data[0] in self.rows[:_TITLE_ROWS] and self._is_title(data, ids)
        ):
            data = data[1:]
        start = data[0].line if data else self.rows[-1].line + 1
        titles = [row for row in self.rows if row.line < start and row != header]
        for row in titles:
            log.info("%s line %d is taken for a title or a header", self.origin, row.line + 1)
        headings = tuple([header.get(column)] for column in ids) if header else ()
        doubtful = tuple(row.line for row in titles if len(row.fields) == len(roles))
        return Layout(roles, self.delimiter, headings, start, doubtful)

    def _header(self, comments: Sequence[_Row]) -> tuple[_Row | None, list[_Row]]:
        """The row or comment that names both id columns, if any, and the rows after it."""
        width = _width(self.rows)
        for at, row in enumerate(self.rows[:_TITLE_ROWS]):
            if sum(len(title.fields) == width for title in self.rows[:at]) > 1:
                break
            if self._is_header(row, self.rows[at + 1 :]):
                return row, self.rows[at + 1 :]
        for row in reversed(comments):
            if len(row.fields) == width and self._is_header(row, self.rows):
                return row, self.rows
        if self.columns.named:
            self._ask(self.rows[0], "does not hold the names in --columns", "give the names in the header")
        return None, self.rows

    def _is_header(self, row: _Row, later: Sequence[_Row]) -> bool:
        if not _has_ids(self.columns, row):
            return False
        found = self.columns.find(row.fields)
        if self.delimiter == SPACE and later and len(row.fields) > max(len(found), _width(later)):
            return False  # a sentence such as "Links from source to target"
        names = {role: row.fields[found[role]] for role in self.columns.schema.ids}
        shapes = {
            _shape(other.get(found[role])) for other in later if other.fields != row.fields for role in names
        }
        return bool(self.columns.named) or not any(
            "*" in _shape(n) and _shape(n) in shapes for n in names.values()
        )

    def _roles_from_header(self, header: _Row, data: Sequence[_Row]) -> tuple[str, ...]:
        found = self.columns.find(header.fields)
        for role, name in self.columns.named.items():
            if name != SKIP and role not in found:
                self._ask(header, f"has no column {name!r}", f"name another in --columns {role}=NAME")
        if _width(data) > len(header.fields):
            self._ask_for_columns(header, f"names fewer columns than the {_width(data)} below it")
        by_column = {column: role for role, column in found.items()}
        wanted = self.columns.schema.names.keys() - found.keys() - self.columns.named.keys()
        for column, name in enumerate(header.fields):
            values = [row.get(column) for row in data if row.get(column)]
            if column in by_column or not values or re.fullmatch(r"(id|index|unnamed_0)?", snake_case(name)):
                continue
            fits = {"time": self._are_times(values), "weight": not np.isnan(_numeric(values)).any()}
            for role in (role for role in fits if fits[role] and role in wanted):
                remedy = f"pass --columns '{role}={name}' if it is, or {role}=_ if there is none"
                self._ask(header, f"has a column {name!r} that may be the {role}", remedy)
        return tuple(by_column.get(column, SKIP) for column in range(len(header.fields)))

    def _roles_by_default(self, data: Sequence[_Row]) -> tuple[str, ...]:
        roles = self.columns.schema.unnamed
        sample = [row for row in data if len(row.fields) == _width(data)]
        if _width(data) > len(roles):
            self._ask_for_columns(sample[0], f"has {_width(data)} columns that no header names")
        first, last = ([row.get(column) for row in sample[-20:]] for column in (0, len(roles) - 1))
        if _width(data) == 3 and self._are_times(first) and not self._are_times(last):
            self._ask_for_columns(sample[-1], "seems to start with a time")
        return roles

    def _is_title(self, data: Sequence[_Row], ids: Sequence[int]) -> bool:
        """Whether the first row, which names no two known columns, is some other header or a title."""
        row, later = data[0], [other.get(column) for other in data[1:][-100:] for column in ids]
        names = [row.get(column) for column in ids]
        if len(row.fields) == 1 < _width(data):
            return True
        words = np.isnan(_numeric(names)).all()
        over_numbers = len(later) > 2 and not np.isnan(_numeric(later[len(later) // 2 :])).any()
        if not words or set(map(_shape, names)) & set(map(_shape, later)):
            return False
        known = self.columns.find(row.fields)
        misplaced = any(
            known.get(role, at) != at for role, at in zip(self.columns.schema.ids, ids, strict=False)
        )
        if len(row.fields) != _width(data):
            return bool(over_numbers)
        if not (over_numbers or _are_headings(names)):
            return False
        if not self.columns.order and (misplaced or not over_numbers):
            src, dst = self.columns.schema.ids
            remedy = f"if it is a header, pass --columns {src}=NAME,{dst}=NAME; if not, put the line {src},{dst} first"
            self._ask(
                row,
                "may be a header or a record",
                remedy.replace(f"{src},{dst} f", f"{src}{chr(self.delimiter)}{dst} f"),
            )
        return True

    @staticmethod
    def _are_times(values: Sequence[str]) -> bool:
        """Whether all are dates, or numbers that as times fall in this century."""
        times, dates = _numeric(values, as_times=True), np.isnan(_numeric(values))
        return bool((np.isfinite(times) & (dates | ((times > 9e8) & (times < 4e9)))).all())

    def _ask_for_columns(self, row: _Row, problem: str) -> NoReturn:
        example = self.columns.schema.example
        self._ask(row, problem, f"say what each holds with --columns, as in {example} (_ skips one)")

    def _ask(self, row: _Row, problem: str, remedy: str) -> NoReturn:
        text = chr(self.delimiter).join(row.fields)[:80]
        raise InputError(f"{self.origin} line {row.line + 1}, {text!r}, {problem}: {remedy}")


def _are_headings(names: Sequence[str]) -> bool:
    """Whether names read like a header's: follower_id and followee_id, gene1 and gene2, user and item."""
    first, last = snake_case(names[0]), snake_case(names[-1])
    paired = first[:-1] == last[:-1] and re.fullmatch(r".*(0 .*1|1 .*2|_a .*_b)", f"{first} {last}")
    known = [schema for schema in (EDGES, EVENTS) if Columns(schema).find(names).keys() & set(schema.ids)]
    suffixed = all(
        re.search(r"^(src|dst|source|target|from|to)_|_(id|name)$", name) for name in (first, last)
    )
    return bool(paired or suffixed or (known and min(len(first), len(last)) > 1))
