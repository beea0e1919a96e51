"""Works out from a file's first lines where its records start and what their columns hold."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

from streamw2v.errors import InputError
from streamw2v.formats import doubts
from streamw2v.formats.columns import SETTING, SKIP, Columns
from streamw2v.formats.doubts import are_times, numeric, shape
from streamw2v.formats.json_rows import unread_json_role
from streamw2v.formats.rows import TITLE_ROWS, Lines, Row, find_delimiter, rows_of, values_in, width_of
from streamw2v.kernels.fields import ALL_JSON, DETECT, SPACE, WHOLE

log = logging.getLogger(__name__)

SAMPLE_ROWS = 200
_JSON = re.compile(rb'\s*(\{\s*(["}]|$)|\[\s*(["{\[]|-?\d+\s*,|$))')


class Layout(NamedTuple):
    roles: tuple[str, ...]  # one for each column; a wider record is rejected
    delimiter: int
    headings: Sequence[Sequence[str]] = ()  # names in the id columns that give away a stray header
    start: int = 0  # the lines before this one are titles, comments and the header
    titles: Sequence[tuple[int, bool]] = ()  # the titles' lines, and whether each could be a record
    question: str = ""  # why the line at `start` cannot be read; it is moot once that line has been


def message_layout(columns: Columns) -> Layout:
    """For records that stand alone, with no header before them."""
    roles = columns.order or columns.schema.unnamed
    headings = [names.split() for names in columns.schema.headings]
    return Layout(roles, WHOLE if len(roles) == 1 else DETECT, headings)


def message_doubt(columns: Columns, messages: Sequence[bytes]) -> str | None:
    """What may be misread in some messages."""
    if not columns.order and "time" in (roles := columns.schema.unnamed):
        rows = rows_of(list(enumerate(messages)), DETECT, len(roles))
        if len(small := doubts.small_numbers(values_in(rows, roles.index("time")))):
            return (
                f"has {small[0]:g} where its time should be: if that is none, set input.columns to key,item,_"
            )
    return unread_json_role(columns, messages)


def file_layout(columns: Columns, head: bytes, origin: str) -> Layout:
    """Raises InputError where the lines can be read in more ways than one."""
    lines = head.splitlines()
    data = [(at, line) for at, line in enumerate(lines) if line.lstrip()[:1] not in b"#%"]
    if head.startswith(b"%%MatrixMarket"):
        del data[:1]  # the matrix's size
    sample = data[:SAMPLE_ROWS]
    if any(_JSON.match(line) for _, line in sample[:2]):
        if question := unread_json_role(columns, [line for _, line in sample]):
            raise InputError(f"{origin} {question}")
        return Layout(message_layout(columns).roles, ALL_JSON, start=sample[0][0])
    delimiter = find_delimiter(sample, columns) if sample else DETECT
    if not (rows := rows_of(sample, delimiter)):
        return message_layout(columns)
    comments = [(at, line.lstrip(b"#% \t")) for at, line in enumerate(lines[: rows[0].line])]
    return _Head(columns, origin, delimiter, data, rows).layout(rows_of(comments[-TITLE_ROWS:], delimiter))


@dataclass(frozen=True)
class _Head:
    """The start of a delimited file: its lines but for comments, and the first of those as rows."""

    columns: Columns
    origin: str
    delimiter: int
    lines: Lines
    rows: list[Row]

    def layout(self, comments: Sequence[Row]) -> Layout:
        header, data = self._header(comments)
        roles = self._roles(header, data)
        ids = [roles.index(role) for role in self.columns.schema.ids if role in roles]
        while not header and len(self.rows) - len(data) < TITLE_ROWS and self._is_title(data, ids, roles):
            data = data[1:]
        if (
            self.columns.timed
            and not self.columns.in_seconds
            and "time" in roles
            and doubts.may_be_dates(values_in(data, roles.index("time")))
        ):
            remedy = f"write dates like 2024-01-31 12:00, or put seconds in place of time in {SETTING}"
            self._ask(data[0], "has a time that may be a date or seconds", remedy)
        above = self.rows[: len(self.rows) - len(data)]
        past = above[-1].line + 1 if above else 0
        return Layout(
            roles,
            self.delimiter,
            headings=[[header.get(column)] for column in ids] if header else [],
            start=next((at for at, _ in self.lines if at >= past), past),
            titles=[(row.line, len(row.fields) == width_of(data)) for row in above if row != header],
            question="" if header else self._lone_question(data[0], ids),
        )

    def _header(self, comments: Sequence[Row]) -> tuple[Row | None, list[Row]]:
        """The row or comment that names both id columns, if any, and the rows after it."""
        width = width_of(self.rows)
        for at, row in enumerate(self.rows[:TITLE_ROWS]):
            if sum(len(title.fields) == width for title in self.rows[:at]) > 1:
                break
            if self._is_header(row, self.rows[at + 1 :]):
                return row, self.rows[at + 1 :]
        for row in reversed(comments):
            if len(row.fields) == width and self._is_header(row, self.rows):
                return row, self.rows
        if self.columns.named:
            self._ask(
                self.rows[0], f"is no header with the names in {SETTING}", "correct them, or list roles"
            )
        return None, self.rows

    def _is_header(self, row: Row, later: Sequence[Row]) -> bool:
        if not self.columns.has_ids(row.fields):
            return False
        found = self.columns.find(row.fields)
        if self.delimiter == SPACE and later and len(row.fields) > max(len(found), width_of(later)):
            return False  # a sentence such as "Links from source to target"
        ids = [found[role] for role in self.columns.schema.ids]
        shapes = {shape(other.get(at)) for other in later if other.fields != row.fields for at in ids}
        in_series = any("*" in own for own in shapes & {shape(row.get(at)) for at in ids})
        return bool(self.columns.named) or not in_series

    def _roles(self, header: Row | None, data: Sequence[Row]) -> tuple[str, ...]:
        if not (order := self.columns.order):
            return self._roles_from_header(header, data) if header else self._roles_by_default(data)
        if header:
            self._check_order(header)
        return order + (SKIP,) * (max(width_of(data), len(header.fields) if header else 0) - len(order))

    def _check_order(self, header: Row) -> None:
        """A model keeps the `--columns` of its earlier files, and they may not suit this one."""
        named = {column: role for role, column in self.columns.find(header.fields).items()}
        for column, role in enumerate(self.columns.order):
            both = {role, named.get(column, role)}
            if len(both - {SKIP, "kind"}) == 2 and both != set(self.columns.schema.ids):
                problem = f"has {header.get(column)!r} where input.columns has {role}"
                self._ask(header, problem, f"set {SETTING} to suit this file, by position or as role=NAME")

    def _roles_from_header(self, header: Row, data: Sequence[Row]) -> tuple[str, ...]:
        found = self.columns.find(header.fields)
        for role, name in self.columns.named.items():
            if name != SKIP and role not in found:
                self._ask(header, f"has no column {name!r}", f"name another as {role}=NAME in {SETTING}")
        if width_of(data) > len(header.fields):
            self._ask_for_columns(header, f"names fewer columns than the {width_of(data)} below it")
        roles = {column: role for role, column in found.items()}
        unread = [(name, values_in(data, at)) for at, name in enumerate(header.fields) if at not in roles]
        if question := doubts.unread_role(self.columns, found, unread):
            raise InputError(f"{self._place(header)}, {question}")
        return tuple(roles.get(column, SKIP) for column in range(len(header.fields)))

    def _roles_by_default(self, data: Sequence[Row]) -> tuple[str, ...]:
        roles, width = self.columns.schema.unnamed, width_of(data)
        full = [row for row in data if len(row.fields) == width]
        if width > len(roles):
            self._ask_for_columns(full[0], f"has {width} columns, and no known header names them")
        if width == 3 and not are_times(values_in(full[1:], 2)):
            for column in (0, 1):
                if are_times(values_in(full[1:], column)):
                    self._ask_for_columns(full[1], f"seems to have its time in column {column + 1}")
            if doubts.may_be_ratings([row.get(0) for row in full], [row.get(2) for row in full]):
                remedy = (
                    f"set {SETTING} to key,item,seconds if they are seconds, or to key,item,_ to skip them"
                )
                self._ask(full[0], "starts a third column of numbers that may be ratings", remedy)
        return roles

    def _is_title(self, data: Sequence[Row], ids: Sequence[int], roles: Sequence[str]) -> bool:
        """Whether the first row, which is no known header, is a title or some other header."""
        row, width = data[0], width_of(data[1:])
        names = [row.get(column) for column in ids]
        later = [other.get(column) for other in data[1:] for column in ids]
        if len(row.fields) == 1 < width:
            return True
        if row.fields == ["0", "1"] and later and not numeric(later).any() and not self.columns.order:
            self._ask(row, "may be the header that pandas writes", "remove it, or put a header above it")
        if not later or numeric(names).all() or set(map(shape, names)) & set(map(shape, later)):
            return False
        over_numbers = len(later) > 2 and bool(numeric(later[len(later) // 4 :]).all())
        if len(row.fields) != width:
            return over_numbers
        read = [value for value, role in zip(row.fields, roles, strict=False) if role != SKIP]
        if numeric(read).any() or any(are_times([value]) for value in read):
            return False
        if not (over_numbers or doubts.are_headings(names, [values_in(data[1:], column) for column in ids])):
            return False
        known = self.columns.find(row.fields)
        swapped = any(known.get(role, at) != at for at, role in enumerate(self.columns.schema.ids))
        if not self.columns.order and (swapped or not over_numbers):
            raise InputError(self._header_question(row))
        return True

    def _lone_question(self, row: Row, ids: Sequence[int]) -> str:
        """For a row whose ids no other in the head has. In a sparse graph most are so, which proves nothing."""
        names = [row.get(column) for column in ids]
        if self.columns.order or len(set(names)) != len(row.fields):
            return ""
        if not ((suspect := doubts.may_be_names(names)) or doubts.are_words(names)):
            return ""
        rows = rows_of(self.lines, self.delimiter, len(ids))
        later = [other.fields for other in rows if other.line > row.line and other.fields != names]
        if later and all(map(set(names).isdisjoint, later)):
            if suspect:
                return self._header_question(row)
            remedy = "if it is a header, set {} to {}=NAME,{}=NAME".format(SETTING, *self.columns.schema.ids)
            log.info("Reading %s as a record: %s", self._place(row), remedy)
        return ""

    def _header_question(self, row: Row) -> str:
        first, second = self.columns.schema.ids
        return (
            f"{self._place(row)}, may be a header or a record: set {SETTING} to {first}=NAME,{second}=NAME "
            f"with its names if it is a header, or else to {first},{second}"
        )

    def _ask_for_columns(self, row: Row, problem: str) -> NoReturn:
        example = self.columns.schema.example
        self._ask(row, problem, f"say what each holds with {SETTING}, as in {example} (_ skips one)")

    def _ask(self, row: Row, problem: str, remedy: str) -> NoReturn:
        raise InputError(f"{self._place(row)}, {problem}: {remedy}")

    def _place(self, row: Row) -> str:
        return f"{self.origin} line {row.line + 1}, {chr(self.delimiter).join(row.fields)[:80]!r}"
