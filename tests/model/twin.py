"""`kernels.sgns.learn` in plain NumPy: slow, with an exact sigmoid, and without the watch for drift."""

import itertools

import numpy as np

from streamw2v.kernels.random import below, draw
from streamw2v.kernels.rows import ENERGY

GROUP, PHASE = 4, 512


def windows(ids, offsets, rule, seed):
    """Each centre with its context, which is never empty."""
    for start, end in itertools.pairwise(offsets):
        for at in range(start, end):
            with np.errstate(over="ignore"):
                phase = below(draw(seed, at - at % PHASE), rule.window)
            reach = 1 + (phase + at % PHASE) % rule.window
            first, last = max(start, at - reach), min(end - 1, at + reach)
            context = [ids[last if i == at else i] for i in range(first, last)]
            if context:
                yield ids[at], context


def learn(size, block, inputs, outputs, ids, offsets, noise, rule, seed):
    w, c = inputs[:, :size], outputs[:, :size]
    everything = list(windows(ids, offsets, rule, seed))
    for first in range(0, len(everything), GROUP):
        group = everything[first : first + GROUP]
        repeats = max(context.count(centre) for centre, context in group)
        most = 0.1 / repeats if repeats > 1 else np.inf

        def step(rows, row, errors, most=most):
            rows[row, ENERGY] += rule.wear * errors @ errors
            energy = rows[row, ENERGY]
            return min(max(rule.alpha / (energy**0.5 + 0.03 * energy), rule.min_alpha), most)

        for done in range(0, rule.negative + 1, block):
            updates = []
            for number, (centre, context) in enumerate(group, first):
                ks = range(done, min(done + block, rule.negative + 1))
                drawn = [(noise[number + k * (2 * rule.window + 1)], 0) if k else (centre, 1) for k in ks]
                drawn = [(row, label) for row, label in drawn if label or row != centre]
                targets, labels = [row for row, _ in drawn], np.array([label for _, label in drawn])
                errors = labels - 1 / (1 + np.exp(rule.bias - w[context] @ c[targets].T))
                context_steps = [step(inputs, *pair) for pair in zip(context, errors, strict=True)]
                target_steps = [step(outputs, *pair) for pair in zip(targets, errors.T, strict=True)]
                updates.append((context, targets, errors, context_steps, np.array(target_steps)))
            for context, targets, errors, context_steps, target_steps in updates:
                change = np.zeros((len(targets), size))
                for row, error, row_step in zip(context, errors, context_steps, strict=True):
                    change += np.outer(error, w[row])
                    w[row] += row_step * error @ c[targets]
                np.add.at(c, targets, target_steps[:, None] * change)
