"""Test sets as they are published: divided by tabs, semicolons, commas or spaces, perhaps under a header."""

import csv
import io
import logging
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Container
from os import PathLike
from pathlib import Path
from typing import TypeVar

from streamw2v.errors import InputError
from streamw2v.evaluation.nodes import Link
from streamw2v.vectors.content import open_content

log = logging.getLogger(__name__)

T = TypeVar("T")
File = str | PathLike[str]

_COMMENT = re.compile(r"%|#(?!\w)")  # a #hashtag may be a token
_HEADER_ROWS = 3  # a title or two, and the names of the columns
_NODE_COLUMN = (
    r"(id|node|user|item|product|name|source|src|from|target|dst|to)[ _]?(node)?[ _]?(id)?|(id|node)[ _][12]"
)
_LABEL_COLUMN = r"(.*[ _])?(labels?|target|class|group|category|community|type)([ _]?id)?"
_MARK_COLUMN = r"label|y|(is[ _])?(link|edge)|exists"
_ROW_NUMBERS = ("", "id", "index")  # what heads such a column, in files where it cannot be one of nodes


def read_pairs(path: File) -> list[tuple[str, str, float]]:
    """Rows of two tokens and a rating, which is the first number that follows them."""

    def parse(fields: list[str]) -> tuple[str, str, float]:
        first, second, *rest = fields
        ratings = [rating for rating in map(_number, rest) if rating is not None]
        if "" in (first, second, *rest[:1]):
            raise ValueError
        return first, second, ratings[0]

    return _read(path, "two tokens and a rating", parse, 3, _ROW_NUMBERS)


def read_analogies(path: File) -> list[tuple[str, ...]]:
    """Rows of a, b, c, d and a section, which is a fifth field or comes from a line `: section`."""
    section = ""

    def parse(fields: list[str]) -> tuple[str, ...]:
        nonlocal section
        if len(fields) == 1 and fields[0].startswith(": "):
            section = fields[0][2:].strip()
            return ()
        if len(fields) not in (4, 5) or "" in fields:
            raise ValueError
        return (*fields, section)[:5]

    rows = [row for row in _read(path, "four tokens", parse, 4, _ROW_NUMBERS) if row]
    header = [name.lower() for name in rows[0]]
    if "word1" not in header:
        return rows
    first = header.index("word1")  # the section may come before it
    return [row[first:] + row[:first] for row in rows[1:]]


def read_labels(path: File) -> dict[str, set[str]]:
    """Rows of a node and its labels. A node may have several rows. A header may name the two columns."""
    header, rows = _split_header(_read(path, "a node and its labels", _two_or_more), _LABEL_COLUMN, nodes=1)
    node, label = _columns(header, _LABEL_COLUMN) or (0, 1)
    end = None if node == 0 and len(header) <= 2 else label + 1  # a wider header names other columns too
    labels: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        own = list(filter(None, row[label:end]))
        if len(set(own)) < len(own):
            raise InputError(
                f"{path} repeats a label of node {row[node]!r}, as columns of 0s and 1s do: "
                "give only each node and the names of its labels"
            )
        labels[row[node]].update(own)
    return dict(labels)


def read_links(path: File) -> tuple[list[Link], list[Link]]:
    """The links and the non-links in rows of two nodes. A column of 1s and 0s tells them apart."""
    header, rows = _split_header(_read(path, "two nodes", _two_or_more), _NODE_COLUMN, nodes=2)
    first, second = _columns(header, _NODE_COLUMN) or (0, 1)
    column = next((at for at, name in enumerate(header) if re.fullmatch(_MARK_COLUMN, name, re.I)), -1)
    cells = [row[column].lower() if column >= 0 or len(row) > max(first, second) + 1 else "" for row in rows]
    marks = [_number({"true": "1", "false": "0"}.get(cell, cell)) for cell in cells]
    if set(marks) == {0, 1, None}:
        row = rows[marks.index(None)]
        raise InputError(
            f"{path} marks links by 1 and 0, but not {row[first]!r} to {row[second]!r}: mend that row"
        )
    marked = set(marks) == {0, 1}
    links: list[Link] = []
    non_links: list[Link] = []
    for row, mark in zip(rows, marks, strict=True):
        (non_links if marked and not mark else links).append((row[first], row[second]))
    return links, non_links


def _read(
    path: File,
    expected: str,
    parse: Callable[[list[str]], T],
    width: int = 2,
    numbering: Container[str] = ("",),
) -> list[T]:
    """Parse each row. Only those before the first good one may fail.

    A first column whose head is in `numbering`, as pandas writes one, is dropped if `width` others follow.
    """
    try:
        with open_content(Path(path)) as content, io.TextIOWrapper(content, "utf-8-sig") as file:
            text = unicodedata.normalize("NFC", file.read())  # as training reads it
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    lines = [(number, line.strip(" ")) for number, line in enumerate(text.split("\n"), 1)]
    lines = [(number, line) for number, line in lines if line.strip("\t;, ") and not _COMMENT.match(line)]
    sample = [line for _, line in lines[:1000] if not line.startswith(": ")]
    delimiter = next((d for d in "\t;," if 2 * sum(d in line for line in sample) > len(sample)), None)
    rows: list[T] = []
    start = 0
    for index, (number, line) in enumerate(lines):
        try:
            fields = _fields(line, delimiter)
            if not rows and len(fields) > width and fields[0].lower() in numbering:
                # "index" is also a word, so it must stand above a number.
                below = lines[index + 1 : index + 2]
                start = int(not fields[0] or any(later[0].isdecimal() for _, later in below))
            rows.append(parse(fields[start:]))
        except (ValueError, IndexError, csv.Error):
            if line.startswith("#"):
                continue
            if rows or index >= _HEADER_ROWS:
                raise InputError(f"{path} line {number} should hold {expected}: mend or remove it") from None
            log.info("%s line %d does not hold %s, so it is taken for a header", path, number, expected)
    if not any(rows):
        raise InputError(f"{path} has no line that holds {expected}: name a test set of that kind")
    return rows


def _fields(line: str, delimiter: str | None) -> list[str]:
    if line.startswith(": "):
        return [line.rstrip("\t;,")]
    if delimiter is None:
        return line.split()
    cells = next(csv.reader([line.rstrip(delimiter)], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _number(text: str) -> float | None:
    try:
        number = float(unicodedata.normalize("NFKC", text).replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _two_or_more(fields: list[str]) -> list[str]:
    if len(fields) < 2 or "" in fields[:2]:
        raise ValueError
    return fields


def _split_header(rows: list[list[str]], second: str, nodes: int) -> tuple[list[str], list[list[str]]]:
    """Any text can be a node, so a header shows only by its usual names, or as words above numbered nodes."""
    for at, row in enumerate(rows[:_HEADER_ROWS]):
        if _columns(row, second):
            return row, [later + [""] * (len(row) - len(later)) for later in rows[at + 1 :]]
    numbered = [all(field.isdecimal() for field in row[:nodes]) for row in rows[:100]]
    if len(rows) > _HEADER_ROWS and all(numbered[_HEADER_ROWS:]):
        return [], rows[numbered.index(True) :]
    return [], rows


def _columns(header: list[str], second: str) -> tuple[int, int] | None:
    """Where a header names a node, and where something else that matches `second`."""
    firsts, seconds = (
        [at for at, name in enumerate(header) if re.fullmatch(pattern, name, re.IGNORECASE)]
        for pattern in (_NODE_COLUMN, second)
    )
    if second == _NODE_COLUMN:  # in id,source,target the id is the link's
        firsts = firsts[-2:]
        seconds = firsts
    return next(((a, b) for a in firsts for b in seconds if a != b), None)
