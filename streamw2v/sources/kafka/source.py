"""Kafka messages as batches of records."""

import codecs
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, Full, Queue
from threading import Thread

import numpy as np
from kafka import KafkaAdminClient, OffsetAndMetadata, TopicPartition, errors

from streamw2v.batch import MAX_RECORD_BYTES, Batch, Positions, Reject, Spans
from streamw2v.config import InputConfig, KafkaConfig
from streamw2v.kernels.kafka import OFFSET, TIMESTAMP, TOMBSTONE, VALUE_END, VALUE_START
from streamw2v.sources.base import Source, SourceStatus
from streamw2v.sources.kafka.cluster import Cluster
from streamw2v.sources.kafka.courier import Courier
from streamw2v.sources.kafka.reader import Reader, partitions_in
from streamw2v.sources.kafka.records import Messages, join, keys_of, label, values_of
from streamw2v.sources.streams import SPOIL

_BATCHES_AHEAD = 8


class KafkaSource(Source):
    """Reads all partitions of some topics, or with `share=(index, count)` one of `count` fixed parts.

    A thread fetches ahead. An error that stops it is raised by `read`, after all batches from before it.
    """

    def __init__(
        self, config: KafkaConfig, input: InputConfig, positions: Positions, share: tuple[int, int] = (0, 1)
    ) -> None:
        self._config = config
        self._input = input
        self._reader = Reader(config, positions, share)
        self._handed_out = partitions_in(positions, config.topics)
        self._ready: Queue[Batch | Exception] = Queue(_BATCHES_AHEAD)
        self._commits = Courier(self._commit, f"commit offsets to group {config.group}")
        self._thread = Thread(target=self._fetch, name="kafka reader", daemon=True)
        self._thread.start()

    def read(self, timeout: float) -> Batch | None:
        try:
            batch = self._ready.get(timeout=timeout)
        except Empty:
            return None
        if isinstance(batch, Exception):
            self._ready.put(batch)
            raise batch
        self._handed_out = self._handed_out | partitions_in(batch.positions, self._config.topics)
        return batch

    def status(self) -> SourceStatus:
        ends, positions = self._reader.ends, self._handed_out
        lag = {
            label(partition): max(0, ends[partition] - position["offset"])
            for partition, position in positions.items()
            if position and partition in ends
        }
        return SourceStatus(self._reader.reachable, lag)

    def commit(self, positions: Positions) -> None:
        offsets = {
            partition: OffsetAndMetadata(position["offset"], "", position["epoch"])
            for partition, position in partitions_in(positions, self._config.topics).items()
            if position and self._reader.owns(partition)
        }
        if self._config.group and offsets:
            self._commits.send(offsets)

    def close(self) -> None:
        self._reader.close()
        self._commits.close(timeout=5)
        self._thread.join(timeout=1)  # if a broker keeps it waiting, it cleans up after itself later

    def _fetch(self) -> None:
        try:
            for parts, positions in self._reader.steps():
                self._offer(_batch(parts, positions, self._input))
        except Exception as error:
            self._offer(error)

    def _offer(self, item: Batch | Exception) -> None:
        while not self._reader.stop.is_set():
            with suppress(Full):
                self._ready.put(item, timeout=0.1)
                return

    def _commit(self, offsets: dict[TopicPartition, OffsetAndMetadata]) -> None:
        cluster = Cluster(self._config.bootstrap_servers, self._config.client, "source.kafka")
        with cluster.open(KafkaAdminClient) as admin:
            for outcome in admin.alter_group_offsets(self._config.group, offsets).values():
                if outcome is not errors.NoError:
                    raise outcome


def _batch(parts: Sequence[Messages], positions: Positions, input: InputConfig) -> Batch:
    if not parts:
        return Batch(Spans.of([]), str, positions)
    data, table = join(parts)
    partitions = [part.partition for part in parts]
    bounds = np.cumsum([part.table.shape[1] for part in parts])

    def locate(index: int) -> str:
        return f"{label(partitions[bounds.searchsorted(index, 'right')])} offset {table[OFFSET, index]}"

    oversized = np.flatnonzero(table[VALUE_END] - table[VALUE_START] > MAX_RECORD_BYTES)
    table[VALUE_END, oversized] = table[VALUE_START, oversized]
    limit = f"the message is over {MAX_RECORD_BYTES >> 20} MiB: split it"
    rejects = [Reject(index, "oversized_record", limit) for index in oversized.tolist()]
    rejects += [
        Reject(index, "tombstone", "the message has no value")
        for index in table[TOMBSTONE].nonzero()[0].tolist()
    ]
    records = values_of(data, table)
    if codecs.lookup(input.encoding).name != "utf-8":
        records = _transcode(records, input.encoding)
    keyed = input.format in ("events", "edges")
    return Batch(
        records,
        locate,
        positions,
        keys=keys_of(data, table) if keyed else None,
        times=table[TIMESTAMP] if keyed else None,
        rejects=sorted(rejects),
    )


def _transcode(records: Spans, encoding: str) -> Spans:
    texts = (records.at(index).decode(encoding, SPOIL) for index in range(records.size))
    return Spans.of([text.encode(errors="surrogateescape") for text in texts])
