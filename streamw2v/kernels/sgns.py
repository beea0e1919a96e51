"""Skip-gram with negative sampling, one window at a time.

The context tokens' input rows meet the centre's output row, and noise rows that the whole window shares
(Ji et al. 2016). Threads run this side by side on the same rows, without locks.
"""

from typing import Any, NamedTuple

import numpy as np

from streamw2v.batch import Floats, Ids, Offsets
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.lanes import LANES, half_sums, lane, maximum, minimum, ones, store
from streamw2v.kernels.random import below, draw
from streamw2v.kernels.rows import (
    MAX_TARGETS,
    Layout,
    apply_block,
    block_targets,
    prefetch_row,
    row_stride,
    score_block,
)

# The statistics at the end of a row, by their place from its end.
ENERGY = -1  # the row's summed squared errors, which set its step size
WINDOWS = -2  # output rows: windows trained as the centre

_BOTH = 1 | 1 << MAX_TARGETS  # times a mask of targets, the same mask for both rows of a pair
_AHEAD = 2  # windows between a row's prefetch and its use


class Rule(NamedTuple):
    window: int
    negative: int
    alpha: float
    min_alpha: float


@kernel
def learn(
    layout: Layout, inputs: Floats, input_ids: Ids, outputs: Floats, ids: Ids, offsets: Offsets,
    noise: Ids, rule: Rule, seed: int,
) -> None:  # fmt: skip
    """Train on the sequences in `ids`. The token at position i has the input row `input_ids[i]`.

    `inputs` and `outputs` are [rows, layout.stride]. `noise` is in random order, so it is read in a line.
    """
    width = block_targets(layout)
    contexts = np.empty(2 * rule.window + 2, np.int32)
    targets = np.empty(width, np.int32)
    errors = np.empty(contexts.size * MAX_TARGETS, np.float32)
    context_steps = np.empty(contexts.size, np.float32)
    target_steps = np.empty(LANES, np.float32)
    cursor = below(draw(seed, -1), noise.size)
    ahead = (cursor + _AHEAD * rule.negative) % noise.size

    for sequence in range(offsets.size - 1):
        start, end = offsets[sequence], offsets[sequence + 1]
        for position in range(start, end):
            prefetch_row(layout, outputs, ids[min(position + _AHEAD, ids.size - 1)])
            prefetch_row(layout, inputs, input_ids[min(position + _AHEAD + rule.window, ids.size - 1)])
            reach = 1 + below(draw(seed, position), rule.window)
            first = max(start, position - reach)
            count = min(end - 1, position + reach) - first
            if count == 0:
                continue
            for i in range(count):
                contexts[i] = input_ids[np.uint64(first + i + (first + i >= position))]
            contexts[count] = contexts[0]  # rows are scored in pairs

            centre = ids[position]
            outputs[centre, WINDOWS] += 1
            for done in range(0, rule.negative + 1, width):
                live = 0
                for k in range(width):
                    targets[k] = centre
                    if 0 < done + k <= rule.negative:
                        prefetch_row(layout, outputs, noise[np.uint64(ahead)])
                        targets[k] = noise[np.uint64(cursor)]
                        cursor, ahead = _advance(cursor, noise.size), _advance(ahead, noise.size)
                    live |= (done + k == 0 or targets[k] != centre) << k
                labels = ones(_BOTH * (done == 0))

                squares = ones(0)
                for i in range(0, count, 2):
                    scores = score_block(layout, inputs, contexts[i], contexts[i + 1], outputs, targets)
                    error = (labels - _sigmoid(scores)) * ones(live * _BOTH if i + 1 < count else live)
                    store(errors, i * MAX_TARGETS, error)
                    squares = squares + error * error
                    upper, lower = half_sums(error * error)
                    context_steps[i] = _step(layout, inputs, contexts[i], upper, rule)
                    context_steps[i + 1] = _step(layout, inputs, contexts[i + 1], lower, rule)
                for k in range(width):
                    square = lane(squares, k) + lane(squares, MAX_TARGETS + k)
                    target_steps[k] = _step(layout, outputs, targets[k], square, rule)
                apply_block(
                    layout, errors, count, inputs, contexts, context_steps, outputs, targets, target_steps
                )


@helper
def _advance(cursor: int, size: int) -> int:
    return cursor + 1 if cursor + 1 < size else 0


@helper
def _sigmoid(scores: Any) -> Any:
    """The logistic function to within 0.001, by a Padé approximant of tanh."""
    x = maximum(minimum(scores, 7.2), -7.2) * 0.5
    square = x * x
    return x * ((square + 105.0) * square + 945.0) / ((square * 15.0 + 420.0) * square + 945.0) * 0.5 + 0.5


@helper
def _step(layout: Layout, rows: Floats, slot: int, square: np.float32, rule: Rule) -> np.float32:
    """Add to a row's energy and give its AdaGrad step size."""
    row, column = np.uint32(slot), row_stride(layout) + ENERGY
    energy = rows[row, column] + square
    rows[row, column] = energy
    return max(np.float32(rule.alpha) / np.sqrt(energy), np.float32(rule.min_alpha))
