"""A hash table from tokens to stable slots, and the counting that goes with it."""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64 as u  # numba tests a signed index for wrap-around at each use
from numpy.typing import NDArray

from streamw2v.batch import Bytes, Ids, Offsets, Spans
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.memory import prefetch
from streamw2v.kernels.random import draw, mix, uniform
from streamw2v.kernels.tokens import same_rest, word

# All that is known of one token, in one cache line.
SLOT = np.dtype(
    [
        ("head", np.uint64),  # its first eight bytes
        ("tail", np.uint64),  # the next eight
        ("start", np.int64),  # where all of its bytes lie in the text
        ("length", np.int32),
        ("padding", np.int32),
        ("count", np.int64),  # sightings since it was admitted
        ("weight", np.float64),  # the same, faded
        ("born", np.int64),  # the stream position at which it was admitted; FREE for an empty slot
        ("credit", np.float32),  # sightings that it may have had before (Space-Saving's error bound)
        ("seen", np.float32),  # the model's clock at its last sighting
    ]
)
FREE = np.iinfo(np.int64).max
Slots = NDArray[Any]

_GROUP, _AHEAD = 128, 48  # tokens whose cache misses overlap


class Table(NamedTuple):
    buckets: Ids  # slot + 1, or 0 for none; linear probing, the size a power of two
    slots: Slots
    text: Bytes
    banned: NDArray[np.uint64]  # sorted digests of the tokens that are never admitted


@helper
def _digest(data: Bytes, start: int, end: int, head: u, tail: u) -> u:
    """The hash of a token whose first two words are `head` and `tail`. Snapshots depend on it."""
    digest = mix(head) + tail + u(end - start)
    for at in range(start + 16, end, 8):
        digest = mix(digest) + word(data, at, end)
    return mix(digest) + head  # adding `head` again leaves no way back from a digest to a short token


@helper
def _slot_digest(table: Table, slot: int) -> u:
    entry = table.slots[slot]
    return _digest(table.text, entry.start, entry.start + entry.length, entry.head, entry.tail)


@helper
def _home(table: Table, digest: u) -> u:
    return digest & u(table.buckets.size - 1)


@helper
def _next(table: Table, bucket: u) -> u:
    return _home(table, bucket + u(1))


@helper
def _holds(table: Table, slot: int, data: Bytes, start: int, end: int, head: u, tail: u) -> bool:
    entry = table.slots[u(slot)]
    same = (entry.head == head) & (entry.tail == tail) & (entry.length == end - start)
    return bool(same and same_rest(table.text, entry.start, data, start, end - start))


@helper
def _is_banned(table: Table, digest: u) -> bool:
    low, high = 0, table.banned.size
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if table.banned[middle] < digest else (low, middle)
    return low < table.banned.size and table.banned[low] == digest


@kernel
def intern(
    table: Table, tokens: Spans, first: int, ids: Ids, free: Ids, text_used: int, position: int, admit: bool
) -> tuple[int, int, int]:
    """Write the slots of the tokens from `first` on into `ids`, with -1 for those that have none.

    With `admit`, new tokens take the slots at the end of `free`, born at `position` plus their index, and the
    first that finds no slot or no room for its text ends the call.
    Returns the index reached, how many slots are left in `free`, and the bytes of text now used.
    """
    data, left = tokens.data, free.size
    keys = np.empty((_GROUP, 3), np.uint64)
    for base in range(first, ids.size, _GROUP):
        size = min(_GROUP, ids.size - base)
        for i in range(size):
            start, end = tokens.starts[u(base + i)], tokens.ends[u(base + i)]
            head, tail = word(data, start, end), word(data, start + 8, end)
            digest = _digest(data, start, end, head, tail)
            keys[u(i), 0], keys[u(i), 1], keys[u(i), 2] = head, tail, digest
            prefetch(table.buckets, _home(table, digest))
        for i in range(size):
            prefetch(table.slots, table.buckets[_home(table, keys[u(i), 2])] - 1)
        for i in range(size):
            start, end = tokens.starts[u(base + i)], tokens.ends[u(base + i)]
            head, tail, digest = keys[u(i), 0], keys[u(i), 1], keys[u(i), 2]
            bucket = _home(table, digest)
            slot = table.buckets[bucket] - 1
            while slot >= 0 and not _holds(table, slot, data, start, end, head, tail):
                bucket = _next(table, bucket)
                slot = table.buckets[bucket] - 1
            if slot < 0 and admit and not _is_banned(table, digest):
                if left == 0 or text_used + end - start > table.text.size:
                    return base + i, left, text_used
                left -= 1
                slot = free[left]
                table.buckets[bucket] = slot + 1
                entry = table.slots[slot]
                entry.head, entry.tail, entry.start, entry.length = head, tail, text_used, end - start
                entry.born = position + base + i
                for at in range(start, end):
                    table.text[text_used] = data[at]
                    text_used += 1
            ids[u(base + i)] = slot
    return ids.size, left, text_used


@kernel
def digests(tokens: Spans, out: NDArray[np.uint64]) -> None:
    data = tokens.data
    for i in range(out.size):
        start, end = tokens.starts[i], tokens.ends[i]
        out[i] = _digest(data, start, end, word(data, start, end), word(data, start + 8, end))


@kernel
def link(table: Table, slots: Ids) -> None:
    """Enter held slots into empty buckets."""
    for i in range(slots.size):
        prefetch(table.buckets, _home(table, _slot_digest(table, slots[min(i + _AHEAD, slots.size - 1)])))
        bucket = _home(table, _slot_digest(table, slots[i]))
        while table.buckets[bucket]:
            bucket = _next(table, bucket)
        table.buckets[bucket] = slots[i] + 1


@kernel
def unlink(table: Table, slots: Ids) -> None:
    """Take slots out of the buckets, closing each gap so that no probe ends early, and erase their text."""
    mask = u(table.buckets.size - 1)
    for slot in slots:
        gap = _home(table, _slot_digest(table, slot))
        while table.buckets[gap] != slot + 1:
            gap = _next(table, gap)
        bucket = _next(table, gap)
        while table.buckets[bucket]:
            home = _home(table, _slot_digest(table, table.buckets[bucket] - 1))
            if (bucket - home) & mask >= (bucket - gap) & mask:
                table.buckets[gap], gap = table.buckets[bucket], bucket
            bucket = _next(table, bucket)
        table.buckets[gap] = 0
        entry = table.slots[slot]
        for at in range(entry.start, entry.start + entry.length):
            table.text[at] = 0


@kernel
def pack(tokens: Spans, out: Bytes) -> None:
    """Copy the tokens' bytes into `out`, one after another."""
    used = 0
    for i in range(tokens.starts.size):
        for at in range(tokens.starts[i], tokens.ends[i]):
            out[used] = tokens.data[at]
            used += 1


@kernel
def count(slots: Slots, ids: Ids, times: Offsets, clock: float, weights: NDArray[np.float64]) -> None:
    """Count each id so many `times`, and write down its weight [before, after]."""
    for i in range(ids.size):
        weights[i, 0] = weights[i, 1] = 0
        if ids[i] >= 0:
            entry = slots[np.uint32(ids[i])]
            weights[i, 0] = entry.weight
            entry.count += times[i]
            entry.weight += times[i]
            weights[i, 1], entry.seen = entry.weight, clock


@kernel
def thin(
    slots: Slots, ids: Ids, offsets: Offsets, threshold: float, seed: int, kept: Ids, kept_offsets: Offsets
) -> int:
    """Drop negative ids, and frequent tokens by word2vec's rule. Returns how many ids are kept.

    A token of weight w stays with probability sqrt(t / w) + t / w. Offsets beyond either end of `ids` are clipped.
    """
    size = 0
    kept_offsets[0] = 0
    for sequence in range(offsets.size - 1):
        for at in range(max(offsets[sequence], 0), min(offsets[sequence + 1], ids.size)):
            prefetch(slots, ids[u(min(at + _AHEAD, ids.size - 1))])
            slot = ids[u(at)]
            weight = slots[np.uint32(max(slot, 0))].weight
            excess = uniform(draw(seed, at)) * weight - threshold
            kept[u(size)] = slot
            size += (slot >= 0) & (excess * abs(excess) <= threshold * weight)
        kept_offsets[sequence + 1] = size
    return size


@kernel
def slot_digests(table: Table, slots: Ids, out: NDArray[np.uint64]) -> None:
    for i in range(out.size):
        out[i] = _slot_digest(table, slots[i])
