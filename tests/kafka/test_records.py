"""The scanner against kafka-python's own encoder, on sound batches and on damaged ones."""

import random
import struct

import pytest
from crc32c import crc32c
from kafka import TopicPartition
from kafka.record.memory_records import MemoryRecordsBuilder

from streamw2v.errors import SourceError
from streamw2v.kernels.kafka import OFFSET, TIMESTAMP, TOMBSTONE
from streamw2v.sources.kafka.records import Fetch, join, keys_of, values_of

pytestmark = pytest.mark.kernels

PARTITION = TopicPartition("news", 0)


def random_batch(rng, base, codec, magic=2):
    """A batch with gaps in its offsets, as after compaction, and its messages."""
    builder = MemoryRecordsBuilder(magic, codec, 1 << 20)
    messages = []
    for _ in range(rng.randrange(1, 6)):
        builder.skip(rng.choice([0, 0, 300]))
        key, value = (rng.choice([None, b"", rng.randbytes(3) * rng.randrange(70)]) for _ in range(2))
        time = rng.randrange(1 << 42)
        messages.append((base + builder.next_offset(), time, key or b"", value))
        builder.append(time, key, value, rng.choice([[], [("name", b"value")]]) if magic == 2 else [])
    builder.close()
    return bytearray(struct.pack(">q", base) + builder.buffer()[8:]), messages


def scan(raw, offset=0):
    data, table = join(list(Fetch.of(PARTITION, offset, bytes(raw), []).unpack()))
    keys, values = keys_of(data, table), values_of(data, table)
    for spans in (keys, values):
        assert ((spans.starts >= 0) & (spans.starts <= spans.ends) & (spans.ends <= len(data))).all()
    return [
        (table[OFFSET, n], table[TIMESTAMP, n], keys.at(n), None if table[TOMBSTONE, n] else values.at(n))
        for n in range(keys.size)
    ]


def test_sound_batches_give_their_messages_from_any_offset():
    rng = random.Random(1)
    for _ in range(300):
        raw, messages = bytearray(), []
        for index in range(rng.randrange(1, 5)):
            batch, more = random_batch(rng, (1 << 40) + 2000 * index, rng.choice([0, rng.randrange(5)]))
            raw, messages = raw + batch, messages + more
        raw += batch[: rng.randrange(len(batch))]  # brokers cut a fetch off anywhere
        first = rng.randrange(len(messages))
        assert scan(raw, messages[first][0]) == messages[first:]


def test_a_flipped_bit_or_an_old_format_stops_reading_just_there():
    rng = random.Random(2)
    sound, messages = random_batch(rng, 0, 0)
    flipped, _ = random_batch(rng, 2000, 0)
    flipped[-2] ^= 4
    for bad in (flipped, random_batch(rng, 2000, 0, magic=1)[0]):
        assert scan(sound + bad + sound) == messages
        with pytest.raises(SourceError, match=r"news\[0\] .* offset 2000"):
            scan(bad + sound, 2000)


def test_fuzzed_batches_stay_in_bounds():
    """Damage batches, then mend their length and checksum so that the damage reaches the scanner."""
    rng, rounds, refused = random.Random(3), 10_000, 0
    for _ in range(rounds):
        batch, _ = random_batch(rng, 0, rng.choice([0, 0, 0, rng.randrange(5)]))
        for _ in range(rng.randrange(1, 4)):
            at = rng.randrange(21, len(batch) + 1)
            noise = rng.choice(
                [rng.randbytes(1), b"\xff" * rng.randrange(12), b"\xfe" + b"\xff" * 7 + b"\x7f"]
            )
            batch[at : at + rng.choice([len(noise), len(noise), 0, 1000])] = noise
        batch[8:12] = struct.pack(
            ">i", rng.choice([len(batch) - 12] * 9 + [rng.randrange(-99, len(batch) - 12)])
        )
        batch[17:21] = struct.pack(">I", crc32c(batch[21:]))
        try:
            scan(batch)
        except SourceError:
            refused += 1
    assert rounds / 10 < refused < rounds * 9 / 10
