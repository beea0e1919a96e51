"""Notices when a token's meaning changes, and makes its rows young again.

AdaGrad's steps shrink as a token ages, so an old token would follow a new meaning slowly. This is a CUSUM test
(Page 1954) on how badly a token predicts its contexts, against how badly it usually does.
"""

import numpy as np

from streamw2v.batch import Floats
from streamw2v.kernels.jit import helper
from streamw2v.kernels.rows import CHANGED, ENERGY, LOOKED, LOOKS, SURPRISE, USUAL

_APART = 3000  # tokens between two looks at a token: a burst in one document is no change of meaning
_CYCLE = 1 << 22  # positions are compared modulo this, which float32 holds exactly
_MEMORY = 400  # looks that make up the usual error
_SLACK = 0.07
_MOST_PAIRS = 6  # further pairs of one window say nothing new
# A nimble row follows a change before the alarm can sound, so less is needed to stop rehearsing its past.
_NIMBLE_ENERGY, _DOUBT = 1000.0, 8.0
_ALARM = 20.0
_YOUNG_ENERGY = 200.0


@helper
def watch(given: Floats, taken: Floats, error: float, pairs: int, position: int) -> None:
    """Weigh the mean squared `error` of a token's pairs in one window. `given` and `taken` are its two rows."""
    now = np.float32(position & (_CYCLE - 1))
    if abs(now - given[LOOKED]) < _APART:
        return
    given[LOOKED] = now
    given[LOOKS] += 1
    excess = error - taken[USUAL]
    taken[USUAL] += excess / min(given[LOOKS], _MEMORY)
    taken[SURPRISE] = max(taken[SURPRISE] + (excess - _SLACK) * min(pairs, _MOST_PAIRS), 0.0)
    if taken[SURPRISE] > (_DOUBT if given[ENERGY] < _NIMBLE_ENERGY else _ALARM):
        given[CHANGED] = position
    if taken[SURPRISE] > _ALARM:
        taken[SURPRISE] = 0
        given[ENERGY], taken[ENERGY] = min(given[ENERGY], _YOUNG_ENERGY), min(taken[ENERGY], _YOUNG_ENERGY)
