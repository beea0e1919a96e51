"""Several senses for a word (Neelakantan et al. 2014): cluster its contexts online, and train a vector for each.

Senses learn against the model's rows and never change them, so the global vectors are those of a plain model.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import uint64 as u

from streamw2v.batch import Floats, Ids, Offsets
from streamw2v.kernels.arithmetic import add_to, clear, dot
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.random import draw, uniform
from streamw2v.kernels.rows import ENERGY, Layout, prefetch_row, row_stride
from streamw2v.kernels.sgns import Rule, step_size

_LENGTH = -1  # among its statistics, a centroid keeps its length, which is its contexts' mean cosine with it
_NO_FIT = -2.0
_FURTHEST = (
    0.2  # that one step moves a sense: noise from its own topic, times all the pairs, would throw it off
)
_SPACING = 3  # about as many tokens as lie from one visit to the next
_MEMORY = 500  # contexts of a word after which an earlier one counts 1/e
_NEW_SENSE_ENERGY = 100.0  # a new sense starts from the global vector, which is no random one


class Table(NamedTuple):
    numbers: Ids  # for each slot its seat plus one, or 0
    chances: Floats  # for each seat, the share of its word's sightings that are looked at
    salience: Floats  # for each seat, how much its word counts in a context; any other word counts 1
    weights: Floats  # [seat, sense]: the faded count of its contexts, or 0 if it is unused
    centroids: Floats  # [seat, sense, column]
    vectors: Floats  # the same
    mean: Floats  # of the input rows in contexts, which are measured from it


class Policy(NamedTuple):
    nearness: Floats  # how much a token counts in a context, by its distance
    misfit: float  # a context opens a sense if its best cosine is under this share of that sense's usual one
    twins: float  # two senses with a higher cosine than this become one
    least: float  # a sense with a smaller share than this can be replaced


class Text(NamedTuple):
    """The token at position i holds `slots[i]`, and has its rows at `ids[i]`."""

    slots: Ids
    offsets: Offsets
    inputs: Floats
    outputs: Floats
    ids: Ids
    noise: Ids


class _Scratch(NamedTuple):
    salience: Floats  # of each token in the text
    row: Floats
    targets: Ids  # the output rows that a sense meets
    scores: Floats


@kernel
def learn(layout: Layout, table: Table, policy: Policy, text: Text, rule: Rule, seed: int) -> None:
    size, targets = text.slots.size, 2 * rule.window + 1 + rule.negative
    chosen, salience, count = np.empty(size + 1, np.int64), np.empty(size, np.float32), 0
    for at in range(size):
        seat = table.numbers[text.slots[at]] - 1
        chosen[count], salience[at] = at, table.salience[max(seat, 0)] if seat >= 0 else 1
        count += (seat >= 0) & (uniform(draw(seed, ~at)) < table.chances[max(seat, 0)])
    row = np.empty(row_stride(layout), np.float32)
    scratch = _Scratch(salience, row, np.empty(targets, np.int32), np.empty(targets, np.float32))
    _visit(layout, table, policy, text, rule, chosen[:count], scratch)


@helper
def _visit(
    layout: Layout, table: Table, policy: Policy, text: Text, rule: Rule, chosen: Offsets, scratch: _Scratch
) -> None:
    sequence = 0
    for i, at in enumerate(chosen):
        _prefetch(layout, table, policy, text, rule, chosen[min(i + 1, chosen.size - 1)], i + 1)
        while text.offsets[sequence + 1] <= at:
            sequence += 1
        first, end = text.offsets[sequence], text.offsets[sequence + 1]
        if _find_context(layout, table, policy, text, scratch.salience, first, at, end, scratch.row):
            word, seat = text.ids[at], table.numbers[text.slots[at]] - 1
            vector = table.vectors[seat, _assign(layout, table, policy, seat, scratch.row, text.inputs[word])]
            reach = 1 + i % rule.window  # in turns, since loops of random length stall
            window = text.ids[max(first, at - reach) : min(end, at + reach + 1)]
            _train(
                layout, vector, text.outputs, window, word, text.noise[i : i + rule.negative], rule, scratch
            )


@helper
def _prefetch(
    layout: Layout, table: Table, policy: Policy, text: Text, rule: Rule, at: int, visit: int
) -> None:
    """Start loading the rows that the visit to position `at` needs and those before it did not."""
    seat, senses, last = table.numbers[text.slots[at]] - 1, table.weights.shape[1], text.ids.size - 1
    for sense in range(senses):
        if table.weights[seat, sense]:
            prefetch_row(layout, table.centroids, np.int32(seat * senses + sense))
            prefetch_row(layout, table.vectors, np.int32(seat * senses + sense))
    prefetch_row(layout, text.outputs, text.noise[visit + rule.negative])
    for step in range(_SPACING):
        prefetch_row(layout, text.outputs, text.ids[min(at + rule.window + step, last)])
        prefetch_row(layout, text.inputs, text.ids[min(at + policy.nearness.size + step, last)])


@helper
def _find_context(
    layout: Layout, table: Table, policy: Policy, text: Text, salience: Floats,
    first: int, at: int, end: int, context: Floats,
) -> bool:  # fmt: skip
    """Leave the direction of the tokens around position `at` in `context`, if they have one."""
    clear(layout, context)
    total, reach = np.float32(0), policy.nearness.size - 1
    for near in range(max(first, at - reach), min(end, at + reach + 1)):
        other = text.ids[u(near)]
        weight = policy.nearness[u(abs(near - at))] * salience[u(near)]
        if other != text.ids[u(at)]:
            add_to(layout, context, weight, text.inputs[np.uint32(other)])
            total += weight
    add_to(layout, context, -total, table.mean)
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
        if weights[sense]:
            weights[sense] *= 1 - 1 / _MEMORY
            total += weights[sense]
            cosine = dot(layout, centroids[sense], context) / centroids[sense, _LENGTH]
            if cosine > fit:
                best, fit, second, second_fit = sense, cosine, best, fit
            elif cosine > second_fit:
                second, second_fit = sense, cosine
        weakest = sense if weights[sense] < weights[weakest] else weakest
    fits = total > 0 and fit >= policy.misfit * centroids[best, _LENGTH]
    if not fits and weights[weakest] <= policy.least * total:
        best, vector = weakest, table.vectors[seat, weakest]
        clear(layout, centroids[best])
        clear(layout, vector)
        add_to(layout, vector, 1.0, word)
        vector[ENERGY], weights[best] = _NEW_SENSE_ENERGY, 0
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
    layout: Layout, vector: Floats, outputs: Floats, window: Ids, word: int,
    noise: Ids, rule: Rule, scratch: _Scratch,
) -> None:  # fmt: skip
    """One step of SGNS on a sense's vector alone. The noise serves all the pairs."""
    change, targets, scores, pairs = scratch.row, scratch.targets, scratch.scores, 0
    for other in window:
        targets[u(pairs)] = other
        pairs += other != word
    for k, other in enumerate(noise):
        targets[u(pairs + k)] = other
    for k in range(pairs + noise.size):
        scores[k] = dot(layout, vector, outputs[u(targets[k])])
    clear(layout, change)
    energy = 0.0
    for k in range(pairs + noise.size):
        error = (k < pairs) - 1 / (1 + math.exp(np.float32(rule.bias) - scores[k]))
        times = 1 if k < pairs else pairs
        add_to(layout, change, times * error, outputs[u(targets[k])])
        energy += times * error * error
    vector[ENERGY] += energy
    step = min(float(step_size(vector[ENERGY], rule)), _FURTHEST / math.sqrt(dot(layout, change, change)))
    add_to(layout, vector, step, change)
