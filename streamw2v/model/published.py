"""Which of a model's tokens are published, and in what order."""

from typing import NamedTuple

import numpy as np

from streamw2v.batch import Floats, Ids, Offsets, Spans
from streamw2v.kernels.vocabulary import Slots

_LARGE = np.iinfo(np.uint16).max


class Published(NamedTuple):
    """The tokens seen `min_count` times, most frequent first."""

    slots: Ids
    tokens: Spans
    counts: Offsets
    vectors: Floats


def ranked(records: Slots, min_count: int) -> tuple[Ids, Offsets]:
    """The slots and counts of `Published`. Equal counts keep the order of their slots."""
    counts = np.ascontiguousarray(records["count"])
    # NumPy sorts 16 bits by radix, several times faster, and few counts need more.
    slots = np.argsort(~np.minimum(counts, _LARGE).astype(np.uint16), kind="stable").astype(np.int32)
    large = slots[: np.count_nonzero(counts >= _LARGE)]
    large[:] = large[np.argsort(-counts[large], kind="stable")]
    slots = slots[: np.count_nonzero(counts >= min_count)]
    return slots, counts[slots]
