"""What changed between two sets of vectors from one model. They share a space, so nothing is aligned."""

from dataclasses import dataclass

import numpy as np

from streamw2v.errors import InputError
from streamw2v.vectors import Vectors
from streamw2v.vectors.table import Rows, Table, unit

AMONG = 10_000


@dataclass(frozen=True)
class Move:
    token: str
    cosine: float  # between its old vector and its new one
    old_neighbours: list[str]
    new_neighbours: list[str]


@dataclass(frozen=True)
class Drift:
    added: int
    removed: int
    compared: int
    median_cosine: float
    moved: list[Move]  # farthest first


def measure_drift(
    old: Vectors, new: Vectors, topn: int = 20, among: int = AMONG, neighbours: int = 5
) -> Drift:
    """Find the `topn` that moved most `among` the most frequent tokens that both hold.

    Rare tokens are left out because they move anyway while they are first learned.
    """
    if old.vector_size != new.vector_size:
        raise InputError(
            f"vectors of {old.vector_size} and {new.vector_size} numbers cannot be compared: "
            "name two snapshots of one model"
        )
    before, after = old.table, new.table
    shared = np.flatnonzero(np.fromiter(map(before.key_to_index.__contains__, after.index_to_key), bool))
    if not len(shared):
        raise InputError("the two have no token in common: name two snapshots of one model")
    rows = shared[:among]
    old_rows = before.rows_of(after.tokens_at(rows))
    cosines = np.vecdot(unit(before.vectors(old_rows)), unit(after.vectors(rows)))
    order = np.argsort(cosines, kind="stable")[:topn]
    order = order[cosines[order] < 1 - 1e-5]
    movers = rows[order]
    was, now = _neighbours(before, old_rows[order], neighbours), _neighbours(after, movers, neighbours)
    moved = list(map(Move, after.tokens_at(movers), cosines[order].tolist(), was, now))
    added, removed = len(after) - len(shared), len(before) - len(shared)
    return Drift(added, removed, len(rows), float(np.median(cosines)), moved)


def _neighbours(table: Table, rows: Rows, count: int) -> list[list[str]]:
    found, _ = table.nearest(unit(table.vectors(rows)), max(count, 0) + 1)
    return [table.tokens_at(near[near != row][:count]) for row, near in zip(rows, found, strict=True)]
