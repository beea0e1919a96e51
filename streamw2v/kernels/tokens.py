"""Reading and comparing tokens eight bytes at a time, and folding a batch's repeats together."""

import numpy as np
from numpy import uint64 as u  # numba tests a signed index for wrap-around at each use

from streamw2v.batch import Bytes, Ids, Offsets, Spans
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.memory import load_word
from streamw2v.kernels.random import mix

_FIRST_BYTES = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
_MOST_BITS = 16  # of a bucket's number; more would leave the cache
_ODD = np.uint64(0xBF58476D1CE4E5B9)


@helper
def word(data: Bytes, start: int, end: int) -> u:
    """Up to eight bytes from `start`, with zeros from `end` on."""
    size = min(max(end - start, 0), 8)
    if start + 8 <= data.size:
        return load_word(data, start) & _FIRST_BYTES[u(size)]  # type: ignore[no-any-return]
    bits = u(0)
    for i in range(size):
        bits |= u(data[start + i]) << u(8 * i)
    return bits


@helper
def same_rest(left: Bytes, left_start: int, right: Bytes, right_start: int, length: int) -> bool:
    """Whether two tokens of one length agree after their first two words."""
    differences = u(0)
    for at in range(16, length, 8):
        mine = word(left, left_start + at, left_start + length)
        differences |= mine ^ word(right, right_start + at, right_start + length)
    return bool(differences == 0)


@kernel
def fold(tokens: Spans, starts: Offsets, ends: Offsets, times: Offsets, places: Ids) -> int:
    """List tokens in `starts` and `ends`, with their `times`, and give each token its place in that list.

    A token is listed again if another has taken its bucket meanwhile. Returns the length of the list.
    """
    data, size, bits = tokens.data, 0, 1
    while bits < _MOST_BITS and 1 << bits < 2 * places.size:
        bits += 1
    recent = np.empty(1 << bits, np.uint32)
    for i in range(recent.size):
        recent[u(i)] = 0
    listed = np.empty((places.size + 1, 4), np.uint64)  # head, tail, length, times
    listed[0, 2] = ~u(0)
    for i in range(places.size):
        start, end = tokens.starts[u(i)], tokens.ends[u(i)]
        head, tail, length = word(data, start, end), word(data, start + 8, end), u(end - start)
        bucket = (head * _ODD + tail + length) * _ODD
        for at in range(start + 16, end, 8):
            bucket = mix(bucket + word(data, at, end))
        bucket >>= u(64 - bits)
        place = recent[bucket]
        same = (listed[place, 0] == head) & (listed[place, 1] == tail) & (listed[place, 2] == length)
        if same and (length <= 16 or same_rest(data, start, data, starts[place], end - start)):
            listed[place, 3] += u(1)
        else:
            recent[bucket] = place = np.uint32(size)
            starts[place], ends[place] = start, end
            listed[place, 0], listed[place, 1], listed[place, 2], listed[place, 3] = head, tail, length, 1
            size += 1
        places[u(i)] = place
    for i in range(size):
        times[i] = listed[i, 3]
    return size


@kernel
def unfold(ids: Ids, places: Ids, out: Ids) -> None:
    """`out[:] = ids[places]`, which NumPy does three times more slowly."""
    for i in range(places.size):
        out[i] = ids[np.uint32(places[i])]
