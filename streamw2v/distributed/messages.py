"""What the driver and a worker send each other in a round: a tally, a loan, then an update."""

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Floats, Ids, Offsets, Positions, Sequences, Spans, Tokens
from streamw2v.kernels import exchange
from streamw2v.kernels.exchange import Changes, Packed, Pull
from streamw2v.kernels.rows import STATISTICS

Arrays = TypeVar("Arrays", Packed, Changes, Pull)


class Tally(NamedTuple):
    """Some batches, decoded and counted."""

    receipts: list[Tokens]  # each batch's positions and rejects, without its tokens
    tokens: Spans  # the distinct ones
    counts: Offsets
    digests: NDArray[np.uint64]
    sequences: Sequences  # indices into `tokens`

    def advance(self, positions: Positions) -> Positions:
        """What `positions` become after these batches."""
        for receipt in self.receipts:
            positions = positions | receipt.batch.positions
        return {key: position for key, position in positions.items() if position is not None}


class Loan(NamedTuple):
    """What a worker needs of the model. Its rows are the round's tokens, then some that serve as noise only."""

    sequences: Sequences
    weights: NDArray[np.float64]  # of the round's tokens, for subsampling
    masses: NDArray[np.float64]  # of all rows, as noise
    known: NDArray[np.bool_]  # of all rows: whether it is in `inputs` and `outputs`, or new to the model
    digests: NDArray[np.uint64]  # of the new tokens, whose first vectors follow from them
    inputs: Packed
    outputs: Packed
    threshold: float
    bias: float
    seed: int
    position: int  # in the stream, or -1 for a further epoch


class Update(NamedTuple):
    inputs: Changes
    outputs: Changes
    on_inputs: Pull
    on_outputs: Pull
    loss: float | None


def packed(rows: Floats, slots: Ids, size: int) -> Packed:
    out = Packed(np.empty((len(slots), size), np.uint16), np.empty((len(slots), STATISTICS), np.float32))
    exchange.pack(rows, slots, out)
    return as_delivered(out)


def as_delivered(arrays: Arrays) -> Arrays:
    """Make arrays read-only, as they are when Ray delivers them, so that each kernel compiles once."""
    for array in arrays:
        array.flags.writeable = False
    return arrays
