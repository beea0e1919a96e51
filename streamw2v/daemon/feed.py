"""The change feed: vectors that have moved, and tombstones for tokens that are gone, on a compacted topic."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from kafka import KafkaAdminClient, OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource
from kafka.protocol.producer import ProduceRequest
from kafka.record.memory_records import MemoryRecordsBuilder

from streamw2v.batch import Spans
from streamw2v.config import Config
from streamw2v.errors import ConfigError
from streamw2v.snapshots import Snapshot
from streamw2v.sources.kafka import hooks
from streamw2v.sources.kafka.cluster import Cluster, Identity, OutageError, offsets_at
from streamw2v.sources.kafka.courier import Courier
from streamw2v.sources.kafka.records import Cursor, keys_of, values_of

log = logging.getLogger(__name__)

# The lag bounds how long a forgotten token's vectors stay in the topic after its tombstone.
_TOPIC_CONFIGS = {"cleanup.policy": "compact", "max.compaction.lag.ms": "86400000"}
_BATCH_BYTES = 512 << 10  # brokers take 1 MB by default
_BLOCK_ROWS = 4096
_PATIENCE_SECONDS = 15

Change = tuple[bytes, bytes | None]


class Feed:
    """Brings the topic into line with each snapshot, in the background.

    The topic is the only record of what was sent. Its copy in memory is read again unless the topic ends
    just where this process left it, which covers crashes, rollbacks and writes whose fate is unknown.
    """

    def __init__(self, config: Config) -> None:
        feed, source = config.feed, config.source and config.source.kafka
        assert feed
        if feed.bootstrap_servers:
            self._cluster = Cluster(feed.bootstrap_servers, feed.client, "feed")
        elif source:
            self._cluster = Cluster(source.bootstrap_servers, source.client | feed.client, "source.kafka")
        else:
            raise ConfigError("the change feed has no brokers: set feed.bootstrap_servers")
        self._partition = TopicPartition(feed.topic, 0)  # one order, even if partitions are added
        self._threshold = feed.threshold
        self._sent: dict[bytes, bytes] = {}
        self._left_at: tuple[Identity, int] | None = None  # the topic and end offset that `_sent` is true of
        with suppress(OutageError), self._cluster.open(KafkaAdminClient) as admin:
            self._prepare(admin)  # so that a mistake stops the daemon at once
        self._courier = Courier(self._update, f"update the change feed {feed.topic}")

    @property
    def failures(self) -> int:
        return self._courier.failures

    def publish(self, snapshot: Snapshot) -> None:
        """Return at once. A snapshot that is still waiting for its turn is passed over."""
        self._courier.send(snapshot)

    def close(self) -> None:
        self._courier.close(_PATIENCE_SECONDS)

    def _prepare(self, admin: KafkaAdminClient) -> tuple[Identity, int]:
        """Create or check the topic. Returns its identity and its leader."""
        topic = self._partition.topic
        if topic not in self._cluster.layout(admin, [topic]).identities:
            with suppress(errors.TopicAlreadyExistsError):
                spec = {"num_partitions": 1, "configs": _TOPIC_CONFIGS}
                admin.create_topics({topic: spec}, wait_for_metadata=True)
        layout = self._cluster.layout(admin, [topic])
        if layout.leaders.get(self._partition, -1) < 0:
            raise OutageError(f"{topic} has no leader")
        described = admin.describe_configs([ConfigResource("topic", topic)], config_filter="all")
        if described["topic"][topic].get("cleanup.policy", {}).get("value") != "compact":
            raise ConfigError(
                f"topic {topic} does not show cleanup.policy=compact: set feed.topic to a new name, or to "
                "a compacted topic whose settings this user may describe"
            )
        return layout.identities[topic], layout.leaders[self._partition]

    def _update(self, snapshot: Snapshot) -> None:
        with self._cluster.open(KafkaAdminClient) as admin:
            identity, leader = self._prepare(admin)
            end = offsets_at(admin, [self._partition], OffsetSpec.LATEST)[self._partition]
            left_at, self._left_at = self._left_at, None
            if left_at != (identity, end):
                self._replay(admin, end, snapshot.arrays["vectors"].shape[1] * 4)
            count = 0
            for batch, size in _record_batches(self._changes(snapshot)):
                self._produce(admin, leader, batch)
                count += size
            self._left_at = identity, end + count
        log.info("Sent %d changes up to snapshot %d to %s.", count, snapshot.number, self._partition.topic)

    def _replay(self, admin: KafkaAdminClient, end: int, value_bytes: int) -> None:
        self._sent = {}
        offset = offsets_at(admin, [self._partition], OffsetSpec.EARLIEST)[self._partition]
        with self._cluster.consumer({self._partition: Cursor(offset)}) as consumer:
            while offset < end:
                fetches = self._cluster.poll(consumer, _PATIENCE_SECONDS)
                if not fetches:
                    raise OutageError("Kafka stopped answering")
                for part in (part for fetch in fetches for part in fetch.unpack()):
                    keys, values = keys_of(part.data, part.table), values_of(part.data, part.table)
                    for index in range(keys.size):
                        if value := values.at(index):
                            self._sent[keys.at(index)] = value
                        else:
                            self._sent.pop(keys.at(index), None)
                    offset = part.cursor.offset
        if any(len(value) != value_bytes for value in self._sent.values()):
            raise ConfigError(
                f"topic {self._partition.topic} holds messages that are not vectors of this model's size: "
                "set feed.topic to a new name"
            )

    def _changes(self, snapshot: Snapshot) -> Iterator[Change]:
        """What the topic lacks, noted in `_sent` as it is handed out. Tombstones come first."""
        vectors, bounds = snapshot.arrays["vectors"], snapshot.arrays["token_offsets"]
        spans = Spans.over(snapshot.arrays["tokens"], bounds[:-1], bounds[1:])
        tokens = [spans.at(index) for index in range(spans.size)]
        for token in self._sent.keys() - tokens:
            del self._sent[token]
            yield token, None
        unsent = np.full(vectors.shape[1], np.nan, "<f4").tobytes()
        for start in range(0, len(tokens), _BLOCK_ROWS):
            block = tokens[start : start + _BLOCK_ROWS]
            now = vectors[start : start + _BLOCK_ROWS].astype("<f4")
            then = np.frombuffer(b"".join([self._sent.get(token, unsent) for token in block]), "<f4")
            moved_by = np.linalg.norm(now - then.reshape(now.shape), axis=1)
            for row in np.flatnonzero(~(moved_by <= self._threshold * np.linalg.norm(now, axis=1))).tolist():
                self._sent[block[row]] = value = now[row].tobytes()
                yield block[row], value

    def _produce(self, admin: KafkaAdminClient, leader: int, batch: bytes) -> None:
        """Write one batch and wait for all replicas. `KafkaProducer` costs several times the CPU."""
        topics = [(self._partition.topic, [(self._partition.partition, batch)])]
        request = ProduceRequest(acks=-1, timeout_ms=10_000, topic_data=topics, max_version=9)
        if code := hooks.send(admin, request, leader).responses[0].partition_responses[0].error_code:
            raise errors.for_code(code)(self._partition.topic)


def _record_batches(changes: Iterator[Change]) -> Iterator[tuple[bytes, int]]:
    """Encoded batches, each with its number of messages."""
    change = next(changes, None)
    while change:
        builder = MemoryRecordsBuilder(magic=2, compression_type=0, batch_size=_BATCH_BYTES)
        now = int(time.time() * 1000)
        while change and builder.append(now, *change):
            change = next(changes, None)
        builder.close()
        yield bytes(builder.buffer()), builder.next_offset()
