"""Several senses for a word (Neelakantan et al. 2014): cluster its contexts online, and train a vector for each.

Senses learn against the model's rows and never change them, so the global vectors are those of a plain model.
"""

import math
from typing import NamedTuple

import numpy as np

from streamw2v.batch import Floats, Ids, Offsets
from streamw2v.kernels.arithmetic import add_to, clear, dot
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.random import below, draw, uniform
from streamw2v.kernels.rows import ENERGY, Layout, prefetch_row, row_stride
from streamw2v.kernels.sgns import Rule, step_size

_NO_FIT = -2.0
_LENGTH = -1  # a centroid keeps its length among the statistics


class Table(NamedTuple):
    numbers: Ids  # for each slot its seat plus one, or 0
    chances: Floats  # for each seat, the share of its word's sightings that are looked at
    weights: Floats  # [seat, sense]: the faded count of its contexts, or 0 if it is unused
    centroids: Floats  # [seat, sense, column]
    vectors: Floats  # the same
    mean: Floats  # of all input rows in the stream; contexts are measured from it


class Policy(NamedTuple):
    reach: int  # tokens on either side that make up a context
    misfit: float  # a context with no better cosine than this opens a sense
    twins: float  # two senses with a higher cosine than this become one
    least: float  # a sense with a smaller share than this can be replaced
    memory: float  # contexts of a word after which an earlier one counts 1/e
    energy: float
    grace: float


@kernel
def learn(
    layout: Layout, table: Table, policy: Policy, slots: Ids, inputs: Floats, outputs: Floats,
    ids: Ids, noise: Ids, offsets: Offsets, rule: Rule, seed: int,
) -> None:  # fmt: skip
    """The token at position i holds `slots[i]`, and has its rows at `ids[i]`."""
    scratch, chosen = np.empty(row_stride(layout), np.float32), np.empty(slots.size + 1, np.int64)
    count = 0
    for at in range(slots.size):
        seat = table.numbers[slots[at]] - 1
        chosen[count] = at
        count += (seat >= 0) & (uniform(draw(seed, ~at)) < table.chances[max(seat, 0)])
    _visit(
        layout,
        table,
        policy,
        slots,
        inputs,
        outputs,
        ids,
        noise,
        offsets,
        rule,
        seed,
        chosen[:count],
        scratch,
    )


@helper
def _visit(
    layout: Layout, table: Table, policy: Policy, slots: Ids, inputs: Floats, outputs: Floats,
    ids: Ids, noise: Ids, offsets: Offsets, rule: Rule, seed: int, chosen: Offsets, scratch: Floats,
) -> None:  # fmt: skip
    sequence = 0
    for i, at in enumerate(chosen):
        while offsets[sequence + 1] <= at:
            sequence += 1
        first, end, seat = offsets[sequence], offsets[sequence + 1], table.numbers[slots[at]] - 1
        reach = 1 + below(draw(seed, ~at), rule.window)
        window, negatives = (
            ids[max(first, at - reach) : min(end, at + reach + 1)],
            noise[i : i + rule.negative],
        )
        for other in window:
            prefetch_row(layout, outputs, other)
        prefetch_row(layout, outputs, noise[i + rule.negative])
        for sense in range(table.weights.shape[1]):
            if table.weights[seat, sense]:
                prefetch_row(layout, table.centroids, np.int32(seat * table.weights.shape[1] + sense))
                prefetch_row(layout, table.vectors, np.int32(seat * table.weights.shape[1] + sense))
        near = ids[max(first, at - policy.reach) : min(end, at + policy.reach + 1)]
        if _find_context(layout, inputs, near, ids[at], table.mean, scratch):
            sense = _assign(layout, table, policy, seat, scratch, inputs[ids[at]])
            _train(layout, table.vectors[seat, sense], outputs, window, ids[at], negatives, rule, scratch)


@helper
def _find_context(
    layout: Layout, inputs: Floats, near: Ids, word: int, mean: Floats, context: Floats
) -> bool:
    """Leave the direction of a word's neighbours in `context`, if they have one."""
    clear(layout, context)
    count = 0
    for other in near:
        if other != word:
            add_to(layout, context, 1.0, inputs[other])
            count += 1
    add_to(layout, context, -count, mean)
    length = math.sqrt(dot(layout, context, context))
    if length > 0:
        add_to(layout, context, 1 / length - 1, context)
    return length > 0


@helper
def _assign(layout: Layout, table: Table, policy: Policy, seat: int, context: Floats, word: Floats) -> int:
    """Choose the sense for a context, opening one if none fits and there is room, and move its centroid."""
    weights, centroids = table.weights[seat], table.centroids[seat]
    best = second = weakest = 0
    fit = second_fit = _NO_FIT
    total = 0.0
    for sense in range(weights.size):
        weights[sense] *= 1 - 1 / policy.memory
        total += weights[sense]
        weakest = sense if weights[sense] < weights[weakest] else weakest
        cosine = (
            dot(layout, centroids[sense], context) / centroids[sense, _LENGTH] if weights[sense] else _NO_FIT
        )
        if cosine > fit:
            best, fit, second, second_fit = sense, cosine, best, fit
        elif cosine > second_fit:
            second, second_fit = sense, cosine
    if (
        fit < policy.misfit
        and weights[weakest] <= policy.least * total
        and (not weights[weakest] or weights[weakest] < policy.grace)
    ):
        best, vector = weakest, table.vectors[seat, weakest]
        clear(layout, vector)
        add_to(layout, vector, 1.0, word)
        vector[ENERGY], weights[best] = policy.energy, 0
    elif second_fit > _NO_FIT and _cosine(layout, centroids[best], centroids[second]) > policy.twins:
        best, second = (best, second) if weights[best] >= weights[second] else (second, best)
        _absorb(layout, weights, centroids, best, centroids[second], weights[second])
        weights[second] = 0
    _absorb(layout, weights, centroids, best, context, 1.0)
    return best


@helper
def _cosine(layout: Layout, centroid: Floats, other: Floats) -> np.float32:
    return dot(layout, centroid, other) / np.float32(centroid[_LENGTH] * other[_LENGTH])


@helper
def _absorb(
    layout: Layout, weights: Floats, centroids: Floats, sense: int, other: Floats, weight: float
) -> None:
    weights[sense] += weight
    centroid, share = centroids[sense], weight / weights[sense]
    add_to(layout, centroid, -share, centroid)
    add_to(layout, centroid, share, other)
    centroid[_LENGTH] = max(math.sqrt(dot(layout, centroid, centroid)), 1e-6)


@helper
def _train(
    layout: Layout,
    vector: Floats,
    outputs: Floats,
    near: Ids,
    word: int,
    noise: Ids,
    rule: Rule,
    change: Floats,
) -> None:
    """One step of SGNS on a sense's vector alone. The noise serves all the pairs."""
    clear(layout, change)
    pairs, energy = 0, 0.0
    for other in near:
        if other != word:
            error = 1 - _probability(layout, vector, outputs[other], rule)
            add_to(layout, change, error, outputs[other])
            pairs, energy = pairs + 1, energy + error * error
    for other in noise:
        error = -pairs * _probability(layout, vector, outputs[other], rule)
        add_to(layout, change, error, outputs[other])
        energy += error * error
    add_to(layout, vector, step_size(vector[ENERGY] + energy, rule), change)
    vector[ENERGY] += energy


@helper
def _probability(layout: Layout, vector: Floats, output: Floats, rule: Rule) -> float:
    return 1 / (1 + math.exp(np.float32(rule.bias) - dot(layout, vector, output)))
