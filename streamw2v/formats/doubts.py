"""Signs that a first line is a header, or that a column holds something other than it is taken for."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Spans
from streamw2v.formats.columns import EDGES, EVENTS, SETTING, SKIP, Columns, snake_case
from streamw2v.formats.fields import numbers

_ENOUGH = 4  # ids in one style, for another style to stand out
_ID_NAME = re.compile(r"(\w+_)?id|index|unnamed_0|")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?")
_SERIAL_DATE = re.compile(r"(3[3-9]|4\d|5[0-4])\d{3}([.,]\d+)?")  # a spreadsheet's days, from 1990 to 2050
_EARLIEST, _LATEST = 9e8, 4e9  # 1998 and 2096
_SMALL = 1e8  # as seconds, 1973
_NOUN = re.compile(  # kinds of thing, of which headers speak and ids do not
    "(actor|album|artist|author|book|buyer|category|city|club|company|country|director|disease|drug|employee"
    "|film|friend|gene|group|manager|member|movie|paper|person|player|protein|seller|student|tag|teacher|team)s?"
)
_WORDS = re.compile(r"[^\W\d]+( [^\W\d]+)*")


def numeric(values: Sequence[str]) -> NDArray[np.bool_]:
    return ~np.isnan(numbers(_spans(values)))


def are_times(values: Sequence[str]) -> bool:
    """Whether all are dates, or numbers that as times fall in our age."""
    times = numbers(_spans(values), as_times=True)
    return bool((np.isfinite(times) & (~numeric(values) | ((times > _EARLIEST) & (times < _LATEST)))).all())


def may_be_dates(values: Sequence[str]) -> bool:
    """Whether all are numbers that could stand for days, as 20240131 and 45322 do."""
    return bool(values) and any(all(map(form.fullmatch, values)) for form in (_COMPACT_DATE, _SERIAL_DATE))


def small_numbers(values: Sequence[str]) -> NDArray[np.float64]:
    """Those that would be strange as times, if most are."""
    found = numbers(_spans(values))
    small = found[found < _SMALL]
    return small if 2 * len(small) > len(values) else small[:0]


def may_be_ratings(keys: Sequence[str], values: Sequence[str]) -> bool:
    """Whether small numbers are out of order. If they rise, overall or key by key, they do no harm as times."""
    falls = np.diff(numbers(_spans(values))) < 0
    same_key = np.array([key == before for before, key in pairwise(keys)], bool)
    by_key = 2 * same_key.sum() >= len(same_key)
    return bool(len(small_numbers(values)) and (falls & same_key if by_key else falls).any())


def unread_role(
    columns: Columns, found: Collection[str], unread: Iterable[tuple[str, Sequence[str]]]
) -> str | None:
    """A question, if one of the `unread` names has values that suit a role which is not among those `found`."""
    # A sample may well lack the weight that `--columns` names. One that lacks the time shows a misspelling.
    settled = {role for role, name in columns.named.items() if role != "time" or name == SKIP}
    wanted = [role for role in columns.schema.names if role not in found and role not in settled]
    for name, values in unread:
        if values and not _ID_NAME.fullmatch(snake_case(name)):
            dated = are_times(values)
            suits = {"weight": not dated and numeric(values).all(), "time": dated or may_be_dates(values)}
            for role in (role for role in wanted if suits.get(role)):
                return (
                    f"has a column {name!r} that may be the {role}: "
                    f"put '{role}={name}' in {SETTING} if it is, or {role}=_ if there is none"
                )
    return None


def shape(name: str) -> str:
    """What ids of one series, such as node1 and node2 or u and v, have in common."""
    return re.sub(r"\d+", "*0", re.sub(r"(?<![^\W_])[^\W\d_]$", "*", name))


def may_be_names(fields: Sequence[str]) -> bool:
    """Whether these are more like the names of id columns than like ids."""
    return all(_NOUN.fullmatch(snake_case(name)) for name in fields) or _are_named_like_ids(fields)


def are_headings(names: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether names read like a header's, or are words written unlike all the ids `below` one of them."""
    columns = zip(names, below, strict=True)
    unlike = sum(len(ids) for name, ids in columns if _style(name) not in map(_style, ids))
    return _are_named_like_ids(names) or (unlike >= _ENOUGH and are_words(names))


def _are_named_like_ids(names: Sequence[str]) -> bool:
    first, last = snake_case(names[0]), snake_case(names[-1])
    paired = re.fullmatch(r"(\w{3,})(1 (?:\1)2|_a \1_b)", f"{first} {last}")
    marked = all(re.search(r"^(src|dst|source|target|from|to)_|_(id|name)$", name) for name in (first, last))
    known = any(Columns(schema).find(names).keys() & set(schema.ids) for schema in (EDGES, EVENTS))
    return bool(paired or marked or (known and min(len(first), len(last)) > 1))


def are_words(names: Sequence[str]) -> bool:
    return all(map(_WORDS.fullmatch, names))


def _style(name: str) -> tuple[bool, ...]:
    """What sets `actor`, `Actor`, `ACTOR`, `Tom Hanks` and `nm0158` apart."""
    return name.islower(), name.isupper(), name.isalpha(), are_words([name])


def _spans(values: Sequence[str]) -> Spans:
    return Spans.of([value.encode(errors="replace") for value in values])
