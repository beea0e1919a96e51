"""Lists the values in JSON records that are known to be valid."""

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Bytes, Offsets, Spans
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.json_strings import copy_string
from streamw2v.kernels.random import mix

QUOTE, COMMA, COLON, SPACE, F, N, T = b'",: fnt'
OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST = b"{}[]"
_UNREADABLE = 0xFF  # UTF-8 never holds it


@helper
def _copy_scalar(data: Bytes, at: int, end: int, out: Bytes, size: int) -> tuple[int, int]:
    """Append a number as it is written, nothing for null, and an unreadable byte for true or false."""
    first, start = data[at], size
    while at < end and data[at] > SPACE and data[at] not in (COMMA, CLOSE_OBJECT, CLOSE_LIST):
        out[size] = data[at]
        at, size = at + 1, size + 1
    if (first == T) | (first == F):
        out[start] = _UNREADABLE
    return at, (start if first == N else size)


@kernel
def list_values(records: Spans, levels: int, out: Bytes, counts: Offsets, shapes: NDArray[np.uint64]) -> int:
    """Write each record's values as zero-terminated fields, and return the bytes written.

    A list within a record, or an object over `levels` deep, is one unreadable value. `counts` gets the number
    of values, and `shapes` a hash that is the same for records with the same keys in the same order.
    """
    data, size = records.data, 0
    for record in range(len(counts)):
        at, end = records.starts[record], records.ends[record]
        shape = np.uint64(0)
        count = depth = hidden = 0  # `hidden` counts the open brackets of an unreadable value
        while at < end:
            byte, start = data[at], size
            opens, closes = (byte | 32) == OPEN_OBJECT, (byte | 32) == CLOSE_OBJECT
            if byte == QUOTE:
                at, size = copy_string(data, at + 1, end, out, size)
                while at < end and data[at] <= SPACE:
                    at += 1
                if not hidden and at < end and data[at] == COLON:
                    for k in range(start, size):
                        shape = (shape ^ np.uint64(out[k])) * np.uint64(0x100000001B3)
                    shape, size = mix(shape), start
                    continue
            elif opens and (hidden or depth == levels or (depth and byte == OPEN_LIST)):
                at, hidden = at + 1, hidden + 1
            elif closes and hidden:
                out[size] = _UNREADABLE
                at, size, hidden = at + 1, size + 1, hidden - 1
            elif opens or closes:
                at, depth, shape = at + 1, depth + opens - closes, mix(shape + np.uint64(byte))
                continue
            elif (byte <= SPACE) | (byte == COMMA) | (byte == COLON):
                at += 1
                continue
            else:
                at, size = _copy_scalar(data, at, end, out, size)
            if hidden:
                size = start
            else:
                out[size] = 0
                size, count, shape = size + 1, count + 1, shape + np.uint64(1)
        counts[record], shapes[record] = count, shape
    return size
