"""What changed between two sets of vectors from one model. They share a space, so nothing is aligned."""

from dataclasses import dataclass

import numpy as np

from streamw2v.errors import InputError
from streamw2v.vectors import Vectors, unit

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
    before = old.key_to_index
    shared = [token for token in new.index_to_key if token in before]
    if not shared:
        raise InputError("the two have no token in common: name two snapshots of one model")
    tokens = shared[:among]
    cosines = np.vecdot(unit(old[tokens]), unit(new[tokens]))
    order = [at for at in np.argsort(cosines, kind="stable")[:topn] if cosines[at] < 1 - 1e-5]
    movers = [tokens[at] for at in order]
    was, now = (vectors.most_similar_batch(movers, neighbours) for vectors in (old, new))
    moved = [
        Move(tokens[at], float(cosines[at]), [token for token, _ in a], [token for token, _ in b])
        for at, a, b in zip(order, was, now, strict=True)
    ]
    return Drift(
        len(new) - len(shared), len(old) - len(shared), len(tokens), float(np.median(cosines)), moved
    )
