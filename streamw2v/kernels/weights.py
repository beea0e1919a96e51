"""What is done to rows outside training: starting, publishing and scoring them."""

import math

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Floats, Ids, Offsets
from streamw2v.kernels.arithmetic import dot
from streamw2v.kernels.jit import kernel
from streamw2v.kernels.lanes import lane
from streamw2v.kernels.random import below, draw, uniform
from streamw2v.kernels.rows import ENERGY, WINDOWS, Layout, block_targets, prefetch_row, score_block
from streamw2v.kernels.sgns import Rule


@kernel
def start(
    inputs: Floats,
    outputs: Floats,
    slots: Ids,
    seeds: NDArray[np.uint64],
    seed: int,
    size: int,
    reach: float,
    energy: float,
) -> None:
    """Give zeroed rows their first values: inputs uniform within `reach`, by each row's own seed."""
    for i in range(slots.size):
        row, row_seed = inputs[slots[i]], draw(seeds[i], seed)
        for column in range(size):
            row[column] = (2 * uniform(draw(row_seed, column)) - 1) * reach
        row[ENERGY] = outputs[slots[i], ENERGY] = energy


@kernel
def blend(
    layout: Layout, inputs: Floats, outputs: Floats, slots: Ids, maturity: float, vectors: Floats
) -> None:
    """Add each output row, brought to the input row's length, to that row: fully at first, less as it matures."""
    size = vectors.shape[1]
    for i in range(slots.size):
        ahead = slots[min(i + 8, slots.size - 1)]
        prefetch_row(layout, inputs, ahead)
        prefetch_row(layout, outputs, ahead)
        given, taken = inputs[slots[i]], outputs[slots[i]]
        given_square, taken_square = dot(layout, given, given), dot(layout, taken, taken)
        share = maturity / (maturity + taken[WINDOWS]) if maturity else 0.0
        scale = np.float32(share * math.sqrt(given_square / taken_square) if taken_square > 0 else 0)
        for column in range(size):
            vectors[i, column] = given[column] + scale * taken[column]


@kernel
def loss(
    layout: Layout, inputs: Floats, outputs: Floats, ids: Ids, offsets: Offsets,
    noise: Ids, rule: Rule, samples: int, seed: int,
) -> float:  # fmt: skip
    """The mean SGNS loss of some neighbouring pairs, each with one noise token standing for all."""
    targets = np.empty(block_targets(layout), np.int32)
    total, pairs = 0.0, 0
    for sample in range(samples):
        sequence = below(draw(seed, 3 * sample), offsets.size - 1)
        first, end = offsets[sequence], offsets[sequence + 1]
        at = first + below(draw(seed, 3 * sample + 1), max(end - first - 1, 0))
        if at + 1 >= end or ids[at] < 0 or ids[at + 1] < 0:
            continue
        for k in range(targets.size):
            targets[k] = ids[at + 1]
        targets[1] = noise[below(draw(seed, 3 * sample + 2), noise.size)]
        scores = score_block(layout, inputs, ids[at], ids[at], outputs, targets) - rule.bias
        for score, weight in ((-lane(scores, 0), 1), (lane(scores, 1), rule.negative)):
            total += weight * (max(score, 0.0) + math.log1p(math.exp(-abs(score))))
        pairs += 1
    return total / pairs if pairs else -1.0
