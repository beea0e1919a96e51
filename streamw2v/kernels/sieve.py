"""Dot products over one byte a number, which read a quarter of the memory that floats do."""

import numpy as np
from numpy import uint64 as u
from numpy.typing import NDArray

from streamw2v.batch import Floats
from streamw2v.kernels.jit import helper, kernel

Codes = NDArray[np.int8]


@kernel
def encode(vectors: Floats, codes: Codes, steps: Floats) -> None:
    """Round each row to whole multiples of its own step. `codes` has the shape of `vectors`."""
    bits = vectors.view(np.int32)  # sizes of floats rank like their bits, and an integer maximum vectorises
    peaks = steps.view(np.int32)
    for row in range(len(vectors)):
        peak = np.int32(0x0C000000)  # about 1e-31, so that a row of zeros has a step
        for column in range(vectors.shape[1]):
            peak = max(peak, np.int32(bits[row, column] & 0x7FFFFFFF))
        peaks[row] = peak
        steps[row] /= 127
        inverse = np.float32(1) / steps[row]
        for column in range(vectors.shape[1]):
            codes[row, column] = np.int32(np.rint(vectors[row, column] * inverse))


@kernel
def shortlist(
    codes: Codes, size: int, steps: Floats, query: NDArray[np.int16], topn: int, rows: NDArray[np.int64]
) -> int:
    """List the `rows` whose product with the query, without any rounding, may be among the `topn` highest.

    `codes` is flat, `size` to a row. A query that is padded with zeros reads on into the next row.
    """
    slack = np.float32(127 * size)  # rounding moved each number of the query by at most a half
    for number in query:
        slack += np.float32(abs(number) / 2)  # and so too each code
    floors = np.full(topn, -np.inf, np.float32)  # a heap: `topn` products are sure to reach its first
    ceilings, found = np.empty(len(steps), np.float32), 0
    for row in range(len(steps)):
        total = np.int32(0)
        for column in range(len(query)):
            total = np.int32(total + codes[u(row * size + column)] * query[column])
        ceiling = (np.float32(total) + slack) * steps[row]
        if ceiling >= floors[0]:
            rows[found], ceilings[found] = row, ceiling
            found += 1
            _replace_least(floors, max((np.float32(total) - slack) * steps[row], floors[0]))
    kept = 0
    for at in range(found):
        rows[kept] = rows[at]
        kept += ceilings[at] >= floors[0]
    return kept


@helper
def _replace_least(heap: Floats, value: np.float32) -> None:
    at = 0
    while 2 * at + 1 < len(heap):
        child = 2 * at + 1
        if child + 1 < len(heap) and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= value:
            break
        heap[at], at = heap[child], child
    heap[at] = value
