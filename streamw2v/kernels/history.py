"""Past tokens in four bytes each: the slot plus one, then a bit that marks the end of a sequence."""

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Floats, Ids, Offsets
from streamw2v.kernels.jit import kernel
from streamw2v.kernels.rows import CHANGED
from streamw2v.kernels.vocabulary import Slots

Codes = NDArray[np.uint32]


@kernel
def recall(
    codes: Codes,
    origin: int,
    starts: Offsets,
    span: int,
    newest: int,
    slots: Slots,
    inputs: Floats,
    since_change: bool,
    ids: Ids,
    offsets: Offsets,
) -> int:
    """Turn `span` codes from each stream position in `starts` into sequences, and return how many.

    Position p is `codes[(p - origin) % codes.size]`, up to `newest`. A token from before its slot's birth becomes -1,
    and so, if `since_change`, does one from before its meaning last changed.
    """
    size = sequences = offsets[0] = 0
    for start in starts:
        at, end = (start - origin) % codes.size, min(start + span, newest)
        for position in range(start, end):
            slot = int(np.int64(codes[at] >> 1)) - 1
            stale = slots[max(slot, 0)].born > position
            if since_change:
                stale |= inputs[max(slot, 0), CHANGED] > position
            ids[size] = -1 if stale else slot
            size += 1
            offsets[sequences + 1] = size
            sequences += (codes[at] & 1 == 1) | (position == end - 1)
            at = at + 1 if at + 1 < codes.size else 0
    return sequences
