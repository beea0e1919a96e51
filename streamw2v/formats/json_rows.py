"""JSON records as fields. Python looks only at one record of each shape, to learn what its values are."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from streamw2v.batch import Offsets, Spans
from streamw2v.formats.columns import Columns
from streamw2v.kernels.json_field import copy_json_field
from streamw2v.kernels.json_values import list_values
from streamw2v.kernels.masks import BLOCK
from streamw2v.kernels.verdicts import INVALID_JSON

_MAX_NESTING = 128


class JsonRows:
    def __init__(self, columns: Columns) -> None:
        self._roles = list(columns.schema.names)
        self._levels = 1 + max((name.count(".") for name in columns.named.values()), default=0)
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
        parsed = json.loads(record.decode(errors="replace"), object_pairs_hook=tuple, parse_int=str)
        found = {}
        if type(parsed) is tuple:
            found = self._find(tuple(_paths(parsed, self._levels)))
        elif type(parsed) is list and len(parsed) <= len(order) and tuple not in map(type, parsed):
            found = {role: at for at, role in enumerate(order[: len(parsed)])}
        return [found.get(role, -1) for role in self._roles]


def _paths(pairs: Sequence[tuple[str, Any]], levels: int) -> Iterator[str]:
    """The dotted names of an object's values, in the order of `list_values`."""
    for key, value in pairs:
        if type(value) is tuple and levels > 1:
            yield from (f"{key}.{path}" for path in _paths(value, levels - 1))
        else:
            yield key
