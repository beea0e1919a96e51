"""JSON records as fields. Python looks only at one record of each shape, to learn what its values are."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from streamw2v.batch import Offsets, Spans
from streamw2v.formats.columns import Columns
from streamw2v.formats.doubts import unread_role
from streamw2v.kernels.json_field import copy_json_field
from streamw2v.kernels.json_values import list_values
from streamw2v.kernels.masks import BLOCK
from streamw2v.kernels.verdicts import INVALID_JSON

_MAX_NESTING = 128


class JsonRows:
    def __init__(self, columns: Columns) -> None:
        self._roles = list(columns.schema.names)
        self._levels = _levels(columns)
        self._find = lru_cache(maxsize=1024)(columns.find)

    def read(self, records: Spans, order: Sequence[str]) -> tuple[Offsets, bytes, dict[str, Offsets]]:
        """Which records are valid, their values as fields, and each role's field in each of them, or -1.

        `order` gives the roles of a list's items.
        """
        out = np.empty((records.ends - records.starts).sum() + records.size + 2 * BLOCK, np.uint8)
        verdicts, rules = np.zeros((2, records.size), np.uint8)
        stack, bounds = np.empty(_MAX_NESTING, np.int64), np.zeros(records.size + 1, np.int64)
        copy_json_field(*records, np.frombuffer(b"\xff", np.uint8), rules, verdicts, stack, out, bounds)
        valid = np.flatnonzero(verdicts != INVALID_JSON)

        counts, shapes = np.empty(len(valid), np.int64), np.empty(len(valid), np.uint64)
        size = list_values(records.take(valid), self._levels, out, counts, shapes)
        _, examples, kinds = np.unique(shapes, return_index=True, return_inverse=True)
        plans = [self._plan(records.at(record), order) for record in valid[examples]]
        places = np.array(plans, np.int64).reshape(-1, len(self._roles)).T[:, kinds]
        fields = np.where(places < 0, -1, places + np.cumsum(counts) - counts)
        return valid, out[:size].tobytes(), dict(zip(self._roles, fields, strict=True))

    def _plan(self, record: bytes, order: Sequence[str]) -> list[int]:
        parsed = _parse(record)
        found = {}
        if type(parsed) is tuple:
            found = self._find(tuple(name for name, _ in _values(parsed, self._levels)))
        elif type(parsed) is list and len(parsed) <= len(order) and tuple not in map(type, parsed):
            found = {role: at for at, role in enumerate(order[: len(parsed)])}
        return [found.get(role, -1) for role in self._roles]


def unread_json_role(columns: Columns, records: Iterable[bytes]) -> str | None:
    """A question, if some objects seem to have a weight or a time under a name that is not read."""
    names: set[str] = set()
    values = defaultdict(list)
    for record in records:
        with suppress(ValueError, RecursionError):  # such a record is rejected when it is read
            if type(parsed := _parse(record)) is tuple:
                names.update(name for name, _ in _values(parsed, _levels(columns)))
                for name, value in _values(parsed, _MAX_NESTING):
                    if value and type(value) is str:
                        values[name].append(value)
    ordered = sorted(names)
    found = columns.find(ordered)
    for at in found.values():
        values.pop(ordered[at], None)
    return unread_role(columns, found, values.items()) if found.keys() & set(columns.schema.ids) else None


def _levels(columns: Columns) -> int:
    """How deep in an object the roles may lie."""
    return 1 + max((name.count(".") for name in columns.named.values()), default=0)


def _parse(record: bytes) -> Any:
    """Objects become tuples of pairs, and numbers stay text."""
    return json.loads(
        record.decode(errors="replace"), object_pairs_hook=tuple, parse_int=str, parse_float=str
    )


def _values(pairs: Sequence[tuple[str, Any]], levels: int) -> Iterator[tuple[str, Any]]:
    """An object's values under their dotted names, in the order of `list_values`."""
    for key, value in pairs:
        if type(value) is tuple and levels > 1:
            yield from ((f"{key}.{path}", inner) for path, inner in _values(value, levels - 1))
        else:
            yield key, value
