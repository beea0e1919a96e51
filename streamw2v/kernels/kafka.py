"""Finds the messages in Kafka's record batches (format version 2) without copying them.

The layout is given at https://kafka.apache.org/documentation/#recordbatch.
"""

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Bytes, Offsets
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.memory import load_word

HEADER_BYTES = 61
SMALLEST_RECORD = 7
CODEC, LOG_APPEND_TIME, CONTROL = 7, 8, 32  # bits of a batch's attributes

# The columns of a table of batches. BODY and END bound a batch's records; NEXT is the offset after its last.
BODY, END, BASE, NEXT, EPOCH, ATTRIBUTES, TIME, PRODUCER, COUNT = range(BATCH_COLUMNS := 9)
# The rows of a table of messages. A null key or value is empty, and TOMBSTONE is 1 if the value was null.
KEY_START, KEY_END, VALUE_START, VALUE_END, OFFSET, TIMESTAMP, TOMBSTONE = range(MESSAGE_ROWS := 7)


def _crc_tables() -> NDArray[np.uint32]:
    """Entry `[n, byte]` is the CRC-32C remainder of that byte followed by `n` zero bytes."""
    tables = np.empty((16, 256), np.uint32)
    remainders = np.arange(256, dtype=np.uint32)
    for table in tables:
        for _ in range(8):
            remainders = (remainders >> 1) ^ (remainders & 1) * np.uint32(0x82F63B78)
        table[:] = remainders
    return tables


_CRC = _crc_tables()


@helper
def _crc32c(data: Bytes, at: int, end: int) -> int:
    crc = 0xFFFFFFFF
    while at + 16 <= end:
        early, late = np.int64(load_word(data, at)) ^ crc, np.int64(load_word(data, at + 8))
        crc = 0
        for byte in range(8):
            crc ^= _CRC[7 - byte, (late >> 8 * byte) & 255] ^ _CRC[15 - byte, (early >> 8 * byte) & 255]
        at += 16
    for index in range(at, end):
        crc = (crc >> 8) ^ _CRC[0, (crc ^ data[index]) & 255]
    return crc ^ 0xFFFFFFFF


@helper
def _integer(data: Bytes, at: int, size: int) -> int:
    """A signed big-endian integer."""
    value = -1 if data[at] > 127 else 0
    for index in range(at, at + size):
        value = value << 8 | data[index]
    return value


@helper
def _varint(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """A zigzag varint and the index after it, which is past `end` if the varint is cut off or too long."""
    bits = shift = 0
    while at < end and shift < 63:
        bits |= (data[at] & 127) << shift
        at += 1
        if data[at - 1] < 128:
            return (bits >> 1) ^ -(bits & 1), at
        shift += 7
    return 0, end + 1


@helper
def _field(data: Bytes, at: int, end: int) -> tuple[int, int, bool]:
    """The start and end of a key or value, and whether it is null. It ends past `end` if it does not fit."""
    length, at = _varint(data, at, end)
    return at, at + min(max(length, 0), end + 1), length < 0


@kernel
def index_batches(data: Bytes, batches: Offsets) -> tuple[int, bool]:
    """Fill a row of `batches` for each sound batch. Returns their number, and whether a bad one follows.

    A fetch may end with part of a batch, which is not bad. `batches` needs a row for each `HEADER_BYTES`.
    """
    count = at = 0
    while at + 12 <= len(data):
        end = at + 12 + _integer(data, at + 8, 4)
        if end > len(data):
            break
        if end < at + HEADER_BYTES or data[at + 16] != 2:
            return count, True
        if _crc32c(data, at + 21, end) != _integer(data, at + 17, 4) & 0xFFFFFFFF:
            return count, True
        batches[count, BODY] = at + HEADER_BYTES
        batches[count, END] = end
        batches[count, BASE] = _integer(data, at, 8)
        batches[count, NEXT] = batches[count, BASE] + _integer(data, at + 23, 4) + 1
        batches[count, EPOCH] = _integer(data, at + 12, 4)
        batches[count, ATTRIBUTES] = data[at + 22]
        batches[count, TIME] = _integer(data, at + (35 if data[at + 22] & LOG_APPEND_TIME else 27), 8)
        batches[count, PRODUCER] = _integer(data, at + 43, 8)
        batches[count, COUNT] = _integer(data, at + 57, 4)
        count += 1
        at = end
    return count, False


@kernel
def scan_messages(data: Bytes, batches: Offsets, first: int, messages: Offsets) -> int:
    """Fill a column of `messages` for each record from offset `first` on, in batches that are uncompressed.

    Returns their number, or -1 if the records do not fill their batches exactly or do not fit `messages`.
    """
    count = 0
    for batch in range(len(batches)):
        at, batch_end = batches[batch, BODY], batches[batch, END]
        for _ in range(batches[batch, COUNT]):
            at, end, _ = _field(data, at, batch_end)
            if end > batch_end or count == messages.shape[1]:
                return -1
            delay, at = _varint(data, at + 1, end)  # after a byte of attributes
            step, at = _varint(data, at, end)
            key_start, key_end, _ = _field(data, at, end)
            value_start, value_end, null = _field(data, key_end, end)
            if value_end >= end:  # the headers follow, and even their count takes a byte
                return -1
            if batches[batch, ATTRIBUTES] & LOG_APPEND_TIME:
                delay = 0
            messages[KEY_START, count] = key_start
            messages[KEY_END, count] = key_end
            messages[VALUE_START, count] = value_start
            messages[VALUE_END, count] = value_end
            messages[OFFSET, count] = batches[batch, BASE] + step
            messages[TIMESTAMP, count] = batches[batch, TIME] + delay
            messages[TOMBSTONE, count] = null
            count += messages[OFFSET, count] >= first
            at = end
        if at != batch_end:
            return -1
    return count
