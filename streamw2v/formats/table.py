"""Reads a batch of delimited or JSON records as columns, for the `edges` and `events` formats."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from streamw2v.batch import MAX_TOKEN_BYTES, Batch, Offsets, Reject, Spans
from streamw2v.formats.columns import SKIP, Columns
from streamw2v.formats.fields import find_words, join, numbers, split
from streamw2v.formats.layout import Layout, file_layout, message_layout
from streamw2v.kernels.fields import BLANK, HASH, JSON, MALFORMED, PERCENT

Mask = NDArray[np.bool_]

_SURROGATE = re.compile("[\ud800-\udfff]")


class Table:
    """Records as rows of NFC fields, one for each role, with the rows rejected so far."""

    def __init__(self, buffer: bytes, roles: Sequence[str], records: Offsets) -> None:
        """Row `i` of the zero-terminated fields in `buffer` is record `records[i]` of the batch."""
        self._order = np.argsort(records, kind="stable")
        self.records = records[self._order]
        self.good = np.ones(len(records), bool)
        self.rejects: list[Reject] = []
        self._roles = roles
        self._garbled = np.zeros((len(records), len(roles)), bool)
        if not buffer.isascii():
            text = unicodedata.normalize("NFC", buffer.decode(errors="surrogateescape"))
            if _SURROGATE.search(text):
                self._garbled.flat = [bool(_SURROGATE.search(field)) for field in text.split("\0")[:-1]]
            buffer = text.encode(errors="surrogateescape")
        self._data = np.frombuffer(buffer, np.uint8)
        self._bounds = np.concatenate(([-1], np.flatnonzero(self._data == 0)))

    def __getitem__(self, role: str) -> Spans:
        at = self._order * len(self._roles) + self._roles.index(role)
        return Spans.over(self._data, self._bounds[at] + 1, self._bounds[at + 1])

    def has(self, role: str) -> Mask:
        fields = self[role]
        return fields.ends > fields.starts

    def reject(self, rows: Mask, cause: str, detail: str) -> None:
        """Turn down those of `rows` that no earlier check has."""
        if rows.any():
            self.rejects += [
                Reject(record, cause, detail) for record in self.records[rows & self.good].tolist()
            ]
            self.good &= ~rows

    def check_ids(self, role: str, rows: Mask | bool = True) -> None:
        fields = self[role]
        sizes = fields.ends - fields.starts
        self.reject(
            rows & (sizes == 0),
            "missing_field",
            f"has no {role}: check the delimiter, or name its column or JSON field with --columns {role}=NAME",
        )
        self.reject(
            rows & self._garbled[self._order, self._roles.index(role)],
            "invalid_utf8",
            f"its {role} is neither UTF-8 text nor a number: set input.encoding, or pick another with --columns",
        )
        self.reject(
            rows & (sizes > MAX_TOKEN_BYTES),
            "token_too_long",
            f"its {role} is over {MAX_TOKEN_BYTES} bytes: shorten it, or pick another column with --columns",
        )

    def times(self) -> NDArray[np.float64]:
        """Seconds since 1970, or NaN where a row has none."""
        times = numbers(self["time"], as_times=True)
        self.reject(
            np.isnan(times) & self.has("time"),
            "bad_time",
            "its time is not seconds or milliseconds since 1970, nor like 2024-01-31 or 2024-01-31T12:00:00Z: "
            "write it so, or skip that column with --columns",
        )
        return times


class ColumnReader:
    """It keeps nothing from one batch to the next: each batch of a file brings the file's first lines."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self._file_layout = lru_cache(maxsize=64)(partial(file_layout, columns))
        self._find = lru_cache(maxsize=256)(columns.find)

    def read(self, batch: Batch) -> tuple[Table, Offsets]:
        """The batch's table, and how many delimited fields each of its rows had."""
        schema = self.columns.schema
        layout = self._file_layout(batch.head, batch.origin) if batch.origin else message_layout(self.columns)
        kept = [role for role in layout.roles if role != SKIP]
        roles = kept + [role for role in schema.names if role not in kept]
        records = _after(batch.records, layout.start - batch.first_line)
        buffer, widths = split(records, layout.delimiter, [role != SKIP for role in layout.roles], len(roles))
        values, parsed, unparsed = self._read_json(records, np.flatnonzero(widths == JSON), layout, roles)
        table = Table(buffer + join(values), roles, np.concatenate((np.flatnonzero(widths > BLANK), parsed)))

        doubtful = [line - batch.first_line for line in layout.doubtful]
        table.rejects += batch.rejects
        for which, cause, detail in (
            (
                unparsed,
                "invalid_json",
                "is not a JSON object or array: write each record as one, on one line",
            ),
            (
                np.flatnonzero(widths == MALFORMED).tolist(),
                "malformed_row",
                'has a stray quote or a zero byte: write a quote within quotes as "", and check input.encoding',
            ),
            (
                [record for record in doubtful if 0 <= record < records.size],
                "header",
                f"is taken for a title or header: if it is a record, start the file with {','.join(schema.ids)}",
            ),
        ):
            table.rejects += [Reject(record, cause, detail) for record in which]
        if batch.origin:
            _drop_comments(table, records, widths[table.records] == len(layout.roles))
        self._check_rows(table, layout, widths[table.records])
        return table, widths[table.records]

    def _check_rows(self, table: Table, layout: Layout, widths: Offsets) -> None:
        schema = self.columns.schema
        table.reject(
            widths > len(layout.roles),
            "extra_fields",
            f"has over {len(layout.roles)} fields: quote values that hold the delimiter, "
            f"or say what each is with --columns, as in {schema.example} (_ skips one)",
        )
        if len(layout.headings) == len(schema.ids):
            rows = np.flatnonzero(widths > 0)
            for role, names in zip(schema.ids, layout.headings, strict=True):
                rows = rows[find_words(table[role].take(rows), names) >= 0]
            stray = np.zeros(len(widths), bool)
            stray[rows] = True
            table.reject(stray, "header", "is a header among the records: leave it out")

    def _read_json(
        self, records: Spans, which: Offsets, layout: Layout, roles: Sequence[str]
    ) -> tuple[list[object], Offsets, list[int]]:
        """A value for each role from each record that parses; those records; and the others."""
        values: list[object] = []
        unparsed = []
        data = records.data.data
        plans: dict[object, Callable[[Any], list[object]]] = {}
        spans = zip(which.tolist(), records.starts[which].tolist(), records.ends[which].tolist(), strict=True)
        for record, start, end in spans:
            try:
                parsed = orjson.loads(data[start:end])
            except orjson.JSONDecodeError:
                parsed = None
            if type(parsed) is list and len(parsed) <= len(layout.roles):
                values += map(dict(zip(layout.roles, parsed, strict=False)).get, roles)
            elif type(parsed) is dict:
                names = tuple(parsed)
                values += (plans.get(names) or plans.setdefault(names, self._plan(names, roles)))(parsed)
            else:
                unparsed.append(record)
        return values, np.setdiff1d(which, unparsed, assume_unique=True), unparsed

    def _plan(self, names: tuple[str, ...], roles: Sequence[str]) -> Callable[[Any], list[object]]:
        """A function that picks the roles' values from objects with these names."""
        found = self._find(names)
        keys = [names[found[role]] if role in found else None for role in roles]
        paths = {role: name.split(".") for role, name in self.columns.named.items() if role not in found}
        if not any(len(path) > 1 for path in paths.values()):
            return lambda parsed: [*map(parsed.get, keys)]
        steps = [paths.get(role, [key]) for role, key in zip(roles, keys, strict=True)]
        return lambda parsed: [_follow(parsed, path) for path in steps]


def _follow(value: Any, path: Sequence[str | None]) -> object:
    for key in path:
        value = value.get(key) if type(value) is dict else None
    return value


def _after(records: Spans, skipped: int) -> Spans:
    """The same records, with the first `skipped` emptied."""
    if skipped <= 0:
        return records
    return records._replace(ends=np.where(np.arange(records.size) < skipped, records.starts, records.ends))


def _drop_comments(table: Table, records: Spans, full: Mask) -> None:
    """Deal with lines such as `#note`. One with all its columns, such as `#ai,#ml`, may be a record."""
    first = records.data[records.starts[table.records]]
    marked = (first == HASH) | (first == PERCENT)
    table.reject(
        marked & full, "comment", "starts with # or %: quote that id, or add a space if it is a comment"
    )
    table.good &= ~marked
