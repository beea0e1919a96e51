"""Picking the text out of JSON objects and CSV rows."""

import csv
import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from streamw2v.batch import Batch, Offsets, Spans
from streamw2v.errors import InputError
from streamw2v.formats.texts import Texts
from streamw2v.kernels.csv_field import copy_csv_field
from streamw2v.kernels.json_field import copy_json_field
from streamw2v.kernels.lines import DELIMITERS
from streamw2v.kernels.verdicts import BLANK, FAULTS, GOOD, LISTED
from streamw2v.sources.records import whole_records

_OBJECT = re.compile(rb'\{\s*"[^"]*"\s*:')
_MAX_NESTING = 1024
_HEADER_ROWS = 50  # how far down a header may be
_NO_DELIMITER = 0xFF  # UTF-8 never holds it


def json_field(texts: Texts, field: str) -> Texts:
    out, bounds = texts.room()
    path, stack = np.frombuffer(field.encode(), np.uint8), np.empty(_MAX_NESTING, np.int64)
    copy_json_field(*texts.spans, path, texts.rules, texts.verdicts, stack, out, bounds)
    return texts.rewritten(out, bounds)


def json_objects(texts: Texts) -> Offsets:
    """Which of the texts still to be split begin as a JSON object does."""
    data, starts, ends = texts.spans
    braced = np.flatnonzero(data.take(starts, mode="clip") == ord("{")) if len(data) else starts[:0]
    braced = braced[texts.rules[braced] < LISTED]
    return braced[[bool(_OBJECT.match(data.data, starts[record], ends[record])) for record in braced]]


def json_field_of_objects(texts: Texts, field: str) -> Texts:
    """Like `json_field`, but texts that are not JSON objects stay as they are."""
    which = json_objects(texts)
    if not len(which):
        return texts
    picked = json_field(texts.take(which), field)
    texts.rules[which], texts.verdicts[which] = picked.rules, picked.verdicts
    starts, ends = texts.spans.starts.copy(), texts.spans.ends.copy()
    starts[which], ends[which] = np.add(picked.spans[1:], len(texts.spans.data))
    return texts._replace(spans=Spans.over(np.append(texts.spans.data, picked.spans.data), starts, ends))


class _Layout(NamedTuple):
    delimiter: int
    column: int
    width: int
    row: int = -1  # of the header


def csv_field(texts: Texts, batch: Batch, field: str, columns: list[str] | None) -> Texts:
    header = _find_header(batch.head, field)
    if header and (not columns or (header.row, header.column) == (0, _index(field, columns))):
        texts.verdicts[: max(0, header.row + 1 - batch.first_line)] = BLANK
        return _copy_column(texts, header)
    if not columns:
        raise InputError(_no_header(batch, field))
    column = _index(field, columns)
    if column is None:
        raise InputError(f"input.field is {field}, which is not among input.columns: {', '.join(columns)}")
    # With no header to show the delimiter, it is the one that gives the most rows their last column.
    width = len(columns)
    delimiter = min(DELIMITERS, key=lambda each: _faults(texts, _Layout(each, width - 1, width)))
    return _copy_column(texts, _Layout(delimiter, column, width))


def _copy_column(texts: Texts, layout: _Layout) -> Texts:
    out, bounds = texts.room()
    delimiter = layout.delimiter if layout.width > 1 else _NO_DELIMITER
    copy_csv_field(*texts.spans, delimiter, layout.column, layout.width, texts.verdicts, out, bounds)
    return texts.rewritten(out, bounds)


def _faults(texts: Texts, layout: _Layout) -> int:
    trial = texts.take(np.flatnonzero(texts.verdicts == GOOD)[:_HEADER_ROWS])
    return int(np.count_nonzero(_copy_column(trial, layout).verdicts >= FAULTS.start))


@lru_cache(maxsize=16)
def _find_header(head: bytes, field: str) -> _Layout | None:
    """The first row that names the field. A title that is just that name yields to a table below it."""
    rows = [(row, line) for row, line in enumerate(_first_rows(head)) if line.strip()]
    alone = None
    for index, (row, line) in enumerate(rows):
        for delimiter in sorted(DELIMITERS, key=lambda each: -line.count(chr(each))):
            cells = _cells(line, delimiter)
            column = _index(field, cells)
            if column is None:
                continue
            layout = _Layout(delimiter, column, len(cells), row)
            if layout.width == 1:
                alone = alone or layout
            elif not alone or {len(_cells(below, delimiter)) for _, below in rows[index + 1 :]} == {
                len(cells)
            }:
                return layout
    return alone


def _first_rows(head: bytes) -> list[str]:
    rows, _ = whole_records(head + b"\n", quoted=True, final=True)
    return [rows.at(row).decode(errors="replace") for row in range(min(rows.size, _HEADER_ROWS))]


def _cells(row: str, delimiter: int) -> list[str]:
    return next(csv.reader([" ".join(row.splitlines())], delimiter=chr(delimiter), skipinitialspace=True))


def _index(field: str, names: list[str]) -> int | None:
    """Where the field is among column names, whatever their case and spacing. An exact match comes first."""
    if field in names:
        return names.index(field)
    wanted, *found = (
        unicodedata.normalize("NFC", " ".join(name.replace("_", " ").casefold().split()))
        for name in (field, *names)
    )
    return found.index(wanted) if wanted in found else None


def _no_header(batch: Batch, field: str) -> str:
    if not batch.head:
        return "these CSV records have no header: name their columns with input.columns"
    if any("\0" in row or "\ufffd" in row for row in _first_rows(batch.head)[:1]):
        return f"{batch.origin} line 1 is not UTF-8: set input.encoding, such as utf-16 or windows-1252"
    return f"{batch.origin} has no column named {field}: correct input.field, or set input.columns"
