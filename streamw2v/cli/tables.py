"""Printing results that hold users' tokens."""

import json
import re
import unicodedata
from collections.abc import Iterable, Sequence

import click

# Controls, line separators, and the marks that turn the direction of the text around them.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def echo_json(value: object) -> None:
    click.echo(json.dumps(value))


def echo_table(rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns, in which nothing can break a line or command the terminal."""
    cells = [[_cell(value) for value in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True))
        click.echo("  ".join(padded).rstrip(" "))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return _UNSAFE.sub(lambda match: repr(match[0])[1:-1], str(value))


def _width(text: str) -> int:
    visible = (letter for letter in text if unicodedata.category(letter) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in visible)
