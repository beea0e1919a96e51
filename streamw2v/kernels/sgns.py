"""Skip-gram with negative sampling.

In a window, the context tokens' input rows meet the centre's output row and some noise rows that they all share
(Ji et al. 2016). That makes it two small matrix products. Threads run this on the same rows, without locks.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64 as u  # numba tests a signed index for wrap-around at each use

from streamw2v.batch import Floats, Ids, Offsets
from streamw2v.kernels.drift import watch
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.lanes import LANES, half_sums, lane, load, matches, maximum, minimum, ones, store
from streamw2v.kernels.random import below, draw
from streamw2v.kernels.rows import (
    ENERGY,
    MAX_TARGETS,
    WINDOWS,
    Layout,
    apply_block,
    block_targets,
    prefetch_row,
    row_stride,
    score_block,
    vector_size,
)

_GROUP = 4  # windows that go through each stage together, so that one's latency hides behind another's work
_AHEAD = 4  # windows past the current group whose rows are being fetched
# Reaches take turns, which the CPU can predict, from a new random start after so many tokens.
_PHASE = 512
_EXTREME_SCORE = 16.0
_LONGEST = 10.0
SPENT_ENERGY = 1e5  # steps have long been at their floor
_SETTLING = 0.03
_REPEATED_STEP = 0.1
_BOTH = 1 | 1 << MAX_TARGETS  # times a mask of targets, that mask for both rows of a pair


class Rule(NamedTuple):
    window: int
    negative: int
    alpha: float
    min_alpha: float
    bias: float  # taken off every score, so that the rows need not learn that most pairs are noise
    wear: float = 1.0  # the share of its squared errors that a row adds to its energy


class _Windows(NamedTuple):
    """Scratch for a group of windows, a row each."""

    centres: Ids
    counts: Offsets  # context tokens
    contexts: Ids
    targets: Ids  # the output rows of the current block
    live: Offsets  # a bit for each target that counts
    errors: Floats  # [context, MAX_TARGETS], flattened; it holds scores at first
    steps: Floats  # MAX_TARGETS for the targets, then the contexts'


@helper
def noise_needed(windows: int, rule: Rule) -> int:
    """The entries of `noise` that `learn` reads for that many windows."""
    return windows + _AHEAD + _GROUP + (rule.negative + MAX_TARGETS) * (2 * rule.window + 1)


@kernel
def learn(
    layout: Layout, inputs: Floats, outputs: Floats, ids: Ids, offsets: Offsets,
    noise: Ids, rule: Rule, seed: int, origin: int,
) -> None:  # fmt: skip
    """Train on the sequences in `ids`.

    `inputs` and `outputs` are [rows, layout.stride]. `noise` holds `noise_needed` independent draws.
    Each serves `negative` windows, too far apart to share a token, so a window fetches one new noise row.
    `origin` is the stream position of `ids[0]` if the tokens are news, in which drift shows, and otherwise -1.
    """
    padded, room = np.empty(ids.size + LANES, np.int32), 2 * rule.window + 2
    for at in range(ids.size):
        padded[at] = ids[at]
    group = _Windows(
        np.empty(_GROUP, np.int32),
        np.empty(_GROUP, np.int64),
        np.empty((_GROUP, room + LANES), np.int32),
        np.empty((_GROUP, MAX_TARGETS), np.int32),
        np.empty(_GROUP, np.int64),
        np.empty((_GROUP, room * MAX_TARGETS), np.float32),
        np.empty((_GROUP, MAX_TARGETS + room), np.float32),
    )
    last, spacing = ids.size - 1, 2 * rule.window + 1
    sequence = position = trained = reach = 0
    while position <= last:
        size = repeats = 0
        while size < _GROUP and position <= last:
            while offsets[u(sequence + 1)] <= position:
                sequence += 1
            if position % _PHASE == 0:
                reach = below(draw(seed, position), rule.window)
            reach = reach + 1 if reach < rule.window else 1
            first = max(offsets[u(sequence)], position - reach)
            end = min(offsets[u(sequence + 1)], position + reach + 1)
            repeats = max(repeats, _take_window(group, u(size), padded, first, position, end))
            size += end - first > 1
            position += 1
        coming = position + _AHEAD  # each stage prefetches one kind of row, since a burst of them stalls
        for done in range(0, rule.negative + 1, block_targets(layout)):
            for w in range(size):
                _choose_targets(layout, group, u(w), noise, trained + w, spacing, done, rule.negative)
                prefetch_row(
                    layout, outputs, noise[u(trained + _GROUP + _AHEAD + w + rule.negative * spacing)]
                )
                _score(layout, group, u(w), inputs, outputs)
            for w in range(size):
                prefetch_row(layout, outputs, ids[u(min(coming + w, last))])
                error = _find_errors(layout, group, u(w), inputs, outputs, done == 0, rule)
                if done == 0:
                    centre = np.uint32(group.centres[u(w)])
                    _keep_countable(inputs[centre])
                    _keep_countable(outputs[centre])
                    if origin >= 0:
                        _add(layout, outputs, centre, WINDOWS, np.float32(1))
                        watch(inputs[centre], outputs[centre], error, group.counts[u(w)], origin + position)
            _find_steps(group.steps, rule, repeats)
            for w in range(size):
                prefetch_row(layout, inputs, ids[u(min(coming + w + rule.window, last))])
                _apply(layout, group, u(w), inputs, outputs)
        trained += size


@helper
def _take_window(group: _Windows, w: u, ids: Ids, first: int, middle: int, end: int) -> int:
    """Make `ids[first:end]` window `w`. Returns how often its centre is in its context too."""
    centre, contexts, same = ids[u(middle)], group.contexts[w], -1
    group.centres[w], group.counts[w] = centre, end - first - 1
    for at in range(first, end, LANES):
        store(contexts, at - first, load(ids, at))
        same += matches(ids, at, centre, end - at)
    contexts[u(middle - first)] = ids[u(end - 1)]
    return same


@helper
def _choose_targets(
    layout: Layout, group: _Windows, w: u, noise: Ids, at: int, spacing: int, done: int, negative: int
) -> None:
    """Target 0 of a window is its centre. Noise that happens to be the centre, and padding, do not count."""
    centre, live = group.centres[w], 0
    for k in range(block_targets(layout)):
        target = noise[u(at + (done + k) * spacing)]
        is_noise = (done + k > 0) & (done + k <= negative) & (target != centre)
        group.targets[w, k] = target if is_noise else centre
        live |= (is_noise | (done + k == 0)) << k
    group.live[w] = live


@helper
def _score(layout: Layout, group: _Windows, w: u, inputs: Floats, outputs: Floats) -> None:
    contexts = group.contexts[w]
    for i in range(0, group.counts[w], 2):
        scores = score_block(layout, inputs, contexts[u(i)], contexts[u(i + 1)], outputs, group.targets[w])
        store(group.errors[w], i * MAX_TARGETS, scores)


@helper
def _find_errors(
    layout: Layout, group: _Windows, w: u, inputs: Floats, outputs: Floats, has_centre: bool, rule: Rule
) -> float:
    """Turn scores into errors, add their squares to the rows' energies, and leave those in `steps`.

    Returns the mean squared error of the first target.
    """
    count, live, errors, steps = group.counts[w], group.live[w], group.errors[w], group.steps[w]
    contexts, targets = group.contexts[w], group.targets[w]
    labels, squares, extremes = ones(_BOTH * has_centre), ones(0), ones(0)
    for i in range(0, count, 2):
        scores = load(errors, i * MAX_TARGETS)
        error = (labels - _sigmoid(scores - rule.bias)) * ones(live * _BOTH if i + 1 < count else live)
        store(errors, i * MAX_TARGETS, error)
        worn = error * error * rule.wear
        squares = squares + worn
        extremes = maximum(extremes, scores * scores - _EXTREME_SCORE**2)
        sums = half_sums(worn)
        for half in range(2):
            steps[u(MAX_TARGETS + i + half)] = _add(layout, inputs, contexts[u(i + half)], ENERGY, sums[half])
    for k in range(block_targets(layout)):
        steps[k] = _add(
            layout, outputs, targets[k], ENERGY, lane(squares, k) + lane(squares, MAX_TARGETS + k)
        )
    sums = half_sums(extremes)
    if sums[0] + sums[1] > 0:
        _shorten(layout, inputs, contexts, count)
        _shorten(layout, outputs, targets, block_targets(layout))
    return (lane(squares, 0) + lane(squares, MAX_TARGETS)) / np.float32(count)  # type: ignore[no-any-return]


@helper
def _keep_countable(row: Floats) -> None:
    """Keep an energy where float32 still adds small errors to it. Merges go by how much it has risen."""
    if row[ENERGY] > 2 * SPENT_ENERGY:
        row[ENERGY] = SPENT_ENERGY


@helper
def _shorten(layout: Layout, rows: Floats, slots: Ids, count: int) -> None:
    """Cut back rows that have run away. Young rows take large steps, and a run of them can feed on itself."""
    for i in range(count):
        row, square = rows[slots[i]], 0.0
        for column in range(vector_size(layout)):
            square += row[column] * row[column]
        if square > _LONGEST**2:
            factor = np.float32(_LONGEST / np.sqrt(square))
            for column in range(vector_size(layout)):
                row[column] *= factor


@helper
def _find_steps(steps: Floats, rule: Rule, repeats: int) -> None:
    """Turn energies into step sizes. A token that repeats in a window adds up its steps, so they are capped."""
    most = np.float32(_REPEATED_STEP / repeats if repeats > 1 else np.inf)
    for i in range(steps.size):
        steps.flat[u(i)] = min(step_size(steps.flat[u(i)], rule), most)


@helper
def step_size(energy: np.float32, rule: Rule) -> np.float32:
    """AdaGrad's step, falling faster once a row has settled, down to a floor."""
    step: np.float32 = np.float32(rule.alpha) / (np.sqrt(energy) + energy * np.float32(_SETTLING))
    return max(step, np.float32(rule.min_alpha))


@helper
def _apply(layout: Layout, group: _Windows, w: u, inputs: Floats, outputs: Floats) -> None:
    apply_block(
        layout,
        group.errors[w],
        group.counts[w],
        group.steps[w],
        inputs,
        group.contexts[w],
        outputs,
        group.targets[w],
    )


@helper
def _sigmoid(scores: Any) -> Any:
    """The logistic function to within 0.001, by a Padé approximant of tanh."""
    x = maximum(minimum(scores, 7.2), -7.2) * 0.5
    square = x * x
    return x * ((square + 105.0) * square + 945.0) / ((square * 15.0 + 420.0) * square + 945.0) * 0.5 + 0.5


@helper
def _add(
    layout: Layout, rows: Floats, slot: int | np.uint32, statistic: int, amount: np.float32
) -> np.float32:
    row, column = np.uint32(slot), row_stride(layout) + statistic
    total: np.float32 = rows[row, column] + amount
    rows[row, column] = total
    return total
