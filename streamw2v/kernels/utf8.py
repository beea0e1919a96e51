"""Reading UTF-8, as strictly as Python does. A wide character is one that is not ASCII."""

import numpy as np

from streamw2v.batch import Bytes
from streamw2v.kernels.jit import helper
from streamw2v.kernels.masks import before, lowest, within


@helper
def decode(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The code point at `at` and its size in bytes, which is 0 if it is not valid UTF-8."""
    lead: int = np.int64(data[np.uint64(at)])  # type: ignore[assignment]
    if lead < 0x80:
        code, size, valid = lead, 1, True
    elif lead < 0xE0:
        code, size = (lead - 0xC0) << 6 | _payload(data, at + 1, end), 2
        valid = code >= 0x80
    elif lead < 0xF0:
        code, size = (lead - 0xE0) << 12 | _payload(data, at + 1, end) << 6 | _payload(data, at + 2, end), 3
        valid = code >= 0x800 and code >> 11 != 0xD800 >> 11
    else:
        code = (lead - 0xF0) << 18 | _payload(data, at + 1, end) << 12 | _payload(data, at + 2, end) << 6
        code, size = code | _payload(data, at + 3, end), 4
        valid = 0x10000 <= code <= 0x10FFFF
    return (code, size) if valid else (0, 0)


@helper
def _payload(data: Bytes, at: int, end: int) -> int:
    """The six bits of a continuation byte, or -1, which makes the whole code point negative."""
    bits = np.int64(data[np.uint64(at)]) ^ 0x80 if at < end else 64
    return bits if bits < 64 else -1  # type: ignore[return-value]


@helper
def wide_characters(data: Bytes, at: int, size: int) -> tuple[int, int]:
    """Where characters of two or three bytes begin, and `size` cut back to the first other wide byte."""
    tails = within(data, at, 0x80, 64) & before(size)
    overlong = within(data, at, 0xE0, 1) & within(data, at, 0x80, 32) >> 1
    two = within(data, at, 0xC2, 30) & tails >> 1
    three = within(data, at, 0xE0, 16) & tails >> 1 & tails >> 2 & ~overlong
    size = min(size, lowest(within(data, at, 128, 128) & ~(two * 0b11 | three * 0b111)))
    return (two | three) & before(size), size
