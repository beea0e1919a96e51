"""From the bytes of a fetch to tables of messages."""

import gzip
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from kafka import TopicPartition, codec
from zstandard import ZstdDecompressor

from streamw2v.batch import Bytes, Offsets, Spans, offsets_of
from streamw2v.errors import SourceError
from streamw2v.kernels import kafka as k
from streamw2v.sources.base import BATCH_BYTES

_TYPICAL_COMPRESSION = 3


def label(partition: TopicPartition) -> str:
    return f"{partition.topic}[{partition.partition}]"


class Cursor(NamedTuple):
    offset: int  # of the next message
    epoch: int = -1  # the leader's when the message before was written, by which a broker notices truncation


class Messages(NamedTuple):
    """Consecutive messages of one partition, and where reading goes on after them."""

    partition: TopicPartition
    data: Bytes
    table: Offsets
    cursor: Cursor


class Fetch(NamedTuple):
    """The whole, checked record batches that one fetch brought from one partition."""

    partition: TopicPartition
    offset: int  # the one asked for, which may be in the middle of the first batch
    data: Bytes
    batches: Offsets

    @classmethod
    def of(cls, partition: TopicPartition, offset: int, raw: bytes, aborted: Sequence[Any]) -> Self:
        data = np.frombuffer(raw, np.uint8)
        batches = np.empty((len(data) // k.HEADER_BYTES, k.BATCH_COLUMNS), np.int64)
        count, bad = k.index_batches(data, batches)
        if bad and not count:  # otherwise the next fetch starts at the bad one
            raise _unreadable(partition, offset)
        batches = batches[:count]
        for transaction in aborted:
            _hide(batches, transaction.producer_id, transaction.first_offset)
        return cls(partition, offset, data, batches)

    @property
    def cursor(self) -> Cursor:
        return _cursor_after(self.batches)

    def unpack(self) -> Iterator[Messages]:
        """The committed messages, about `BATCH_BYTES` at a time."""
        compressed = (self.batches[:, k.ATTRIBUTES] & k.CODEC).any()
        step = BATCH_BYTES // (_TYPICAL_COMPRESSION if compressed else 1)
        cuts = np.flatnonzero(np.diff(self.batches[:, k.BODY] // step)) + 1
        for group in np.split(self.batches, cuts):
            wanted = group[group[:, k.ATTRIBUTES] & k.CONTROL == 0]
            if compressed:
                data = self._decompress(wanted)
            else:
                data = self.data[group[0, k.BODY] : group[-1, k.END]]
                wanted[:, k.BODY : k.END + 1] -= group[0, k.BODY]
            room = np.clip(wanted[:, k.COUNT].sum(), 0, len(data) // k.SMALLEST_RECORD)
            table = np.empty((k.MESSAGE_ROWS, room), np.int64)
            count = k.scan_messages(data, wanted, self.offset, table)
            if count < 0:
                raise _unreadable(self.partition, group[0, k.BASE])
            yield Messages(self.partition, data, table[:, :count], _cursor_after(group))

    def _decompress(self, batches: Offsets) -> Bytes:
        """Join the decompressed records of `batches`, and point their rows at the result."""
        data, decompressors, bodies = self.data.data, _decompressors(), []
        for start, end, base, attributes in batches[:, [k.BODY, k.END, k.BASE, k.ATTRIBUTES]].tolist():
            try:
                bodies.append(decompressors[attributes & k.CODEC](data[start:end]))
            except Exception as error:  # each codec has its own
                raise _unreadable(self.partition, base) from error
        joined = Spans.of(bodies)
        batches[:, k.BODY], batches[:, k.END] = joined.starts, joined.ends
        return joined.data


def join(parts: Sequence[Messages]) -> tuple[Bytes, Offsets]:
    """One buffer and one table for the messages of all `parts`."""
    if len(parts) == 1:
        return parts[0].data, parts[0].table
    table = np.concatenate([part.table for part in parts], axis=1)
    shifts = offsets_of(np.array([len(part.data) for part in parts]))[:-1]
    table[k.KEY_START : k.VALUE_END + 1] += np.repeat(shifts, [part.table.shape[1] for part in parts])
    return np.concatenate([part.data for part in parts]), table


def keys_of(data: Bytes, table: Offsets) -> Spans:
    return Spans.over(data, table[k.KEY_START], table[k.KEY_END])


def values_of(data: Bytes, table: Offsets) -> Spans:
    return Spans.over(data, table[k.VALUE_START], table[k.VALUE_END])


def _decompressors() -> tuple[Callable[[memoryview], bytes], ...]:
    """By codec number. kafka-python's own for gzip and zstd take long to set up for each small batch."""
    context = ZstdDecompressor()

    def unzstd(body: memoryview) -> bytes:
        return context.decompressobj(read_across_frames=True).decompress(body)

    return bytes, gzip.decompress, codec.snappy_decode, codec.lz4_decode, unzstd


def _hide(batches: Offsets, producer: int, first_offset: int) -> None:
    """Mark an aborted transaction's batches, up to the marker that ends it, as control batches."""
    for row in np.flatnonzero((batches[:, k.PRODUCER] == producer) & (batches[:, k.NEXT] > first_offset)):
        if batches[row, k.ATTRIBUTES] & k.CONTROL:
            return
        batches[row, k.ATTRIBUTES] |= k.CONTROL


def _cursor_after(batches: Offsets) -> Cursor:
    return Cursor(int(batches[-1, k.NEXT]), int(batches[-1, k.EPOCH]))


def _unreadable(partition: TopicPartition, offset: int) -> SourceError:
    return SourceError(
        f"{label(partition)} has a batch at or just after offset {offset} that is damaged or predates "
        "Kafka 0.11: repair it, or delete the records up to its end and set source.kafka.skip_lost=true"
    )
