"""How the states of a model's parts are laid out in a snapshot."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from streamw2v.errors import DivergedError
from streamw2v.model.parts import State
from streamw2v.model.published import ranked
from streamw2v.model.vocabulary import packed_tokens
from streamw2v.model.weights import Weights
from streamw2v.snapshots import Blocks, Derived, Snapshot

_BLOCK_NUMBERS = 1 << 19


def snapshot_of(
    summary: dict[str, Any], states: Mapping[str, State], weights: Weights, divergence: DivergedError
) -> Snapshot:
    """The published arrays are worked out while the disk takes the others, and never held whole."""
    min_count, size = (summary["settings"]["model"][name] for name in ("min_count", "vector_size"))
    records = states["vocabulary"]["slots"]

    def derived() -> Iterator[Derived]:
        slots, counts = ranked(records, min_count)
        step = _BLOCK_NUMBERS // size + 1
        blocks = (
            weights.vectors(slots[at : at + step], states["weights"]) for at in range(0, len(slots), step)
        )
        yield "vectors", Blocks((len(slots), size), np.dtype(np.float32), blocks)
        tokens = packed_tokens(records, states["vocabulary"]["text"], slots)
        yield "tokens", tokens.data
        yield "token_offsets", np.append(tokens.starts, len(tokens.data))
        yield "counts", counts
        if "senses" in states:
            yield "slots", slots
        if not weights.sound(states["weights"]):
            raise divergence

    arrays: dict[str, Any] = {}
    values: dict[str, Any] = {}
    for name, state in states.items():
        for key, value in state.items():
            (arrays if isinstance(value, np.ndarray) else values)[f"{name}.{key}"] = value
    published = int(np.count_nonzero(records["count"] >= min_count))
    return Snapshot(summary | {"published": published, "state": values}, arrays, derived)


def states_of(snapshot: Snapshot) -> dict[str, State]:
    states: dict[str, Any] = {}
    for dotted, value in {**snapshot.arrays, **snapshot.meta["state"]}.items():
        name, _, key = dotted.partition(".")
        states.setdefault(name, {})[key] = value
    return states
