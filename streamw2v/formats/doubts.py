"""Signs that a first line is a header, or that a column under an unknown name is the weight or the time."""

import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Spans
from streamw2v.formats.columns import EDGES, EVENTS, SKIP, Columns, snake_case
from streamw2v.formats.fields import numbers

_ENOUGH = 4  # ids in one style, for another style to stand out
_ID_NAME = re.compile(r"(\w+_)?id|index|unnamed_0|")
_WORDS = re.compile(r"[^\W\d]+( [^\W\d]+)*")


def numeric(values: Sequence[str]) -> NDArray[np.bool_]:
    return ~np.isnan(numbers(_spans(values)))


def are_times(values: Sequence[str]) -> bool:
    """Whether all are dates, or numbers that as times fall between 1998 and 2096."""
    times = numbers(_spans(values), as_times=True)
    return bool((np.isfinite(times) & (~numeric(values) | ((times > 9e8) & (times < 4e9)))).all())


def unread_role(
    columns: Columns, found: Collection[str], unread: Iterable[tuple[str, Sequence[str]]]
) -> str | None:
    """A question, if one of the `unread` names has values that suit a role which is not among those `found`."""
    # A sample may well lack the weight that `--columns` names. One that lacks the time shows a misspelling.
    settled = {role for role, name in columns.named.items() if role != "time" or name == SKIP}
    for name, values in unread:
        if values and not _ID_NAME.fullmatch(snake_case(name)):
            role = "time" if are_times(values) else "weight" if numeric(values).all() else SKIP
            if role in columns.schema.names.keys() - found - settled:
                return (
                    f"has a column {name!r} that may be the {role}: "
                    f"put '{role}={name}' in --columns if it is, or {role}=_ if there is none"
                )
    return None


def shape(name: str) -> str:
    """What ids of one series, such as node1 and node2 or u and v, have in common."""
    return re.sub(r"\d+", "*0", re.sub(r"(?<![^\W_])[^\W\d_]$", "*", name))


def are_words(names: Sequence[str]) -> bool:
    return all(map(_WORDS.fullmatch, names))


def are_headings(names: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether names read like a header's, or are words written unlike all the ids `below` one of them."""
    first, last = snake_case(names[0]), snake_case(names[-1])
    paired = re.fullmatch(r"(\w{3,})(1 (?:\1)2|_a \1_b)", f"{first} {last}")
    marked = all(re.search(r"^(src|dst|source|target|from|to)_|_(id|name)$", name) for name in (first, last))
    known = any(Columns(schema).find(names).keys() & set(schema.ids) for schema in (EDGES, EVENTS))
    columns = zip(names, below, strict=True)
    unlike = sum(len(ids) for name, ids in columns if _style(name) not in map(_style, ids)) >= _ENOUGH
    return bool(
        paired or marked or (known and min(len(first), len(last)) > 1) or (unlike and are_words(names))
    )


def _style(name: str) -> tuple[bool, ...]:
    """What sets `actor`, `Actor`, `ACTOR`, `Tom Hanks` and `nm0158` apart."""
    return name.islower(), name.isupper(), name.isalpha(), are_words([name])


def _spans(values: Sequence[str]) -> Spans:
    return Spans.of([value.encode(errors="replace") for value in values])
