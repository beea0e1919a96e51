"""Dot products over one byte a number, which read a quarter of the memory that floats do."""

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Floats
from streamw2v.kernels.jit import kernel

Codes = NDArray[np.int8]


@kernel
def encode(vectors: Floats, codes: Codes, steps: Floats) -> None:
    """Round each row to whole multiples of its own step."""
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
def products(codes: Codes, query: NDArray[np.int16], out: Floats) -> None:
    for row in range(len(codes)):
        total = np.int32(0)
        for column in range(len(query)):
            total = np.int32(total + codes[row, column] * query[column])
        out[row] = total
