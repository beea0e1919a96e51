"""Follows topics from stored positions, and stops where going on would lose or repeat messages."""

import logging
import time
import zlib
from collections.abc import Iterator
from threading import Event
from typing import Any

from kafka import KafkaAdminClient, OffsetSpec, TopicPartition, errors

from streamw2v.batch import Positions
from streamw2v.config import KafkaConfig
from streamw2v.errors import SourceError
from streamw2v.sources.base import BATCH_BYTES
from streamw2v.sources.kafka.cluster import REMIND_SECONDS, Cluster, Identity, Layout, OutageError, offsets_at
from streamw2v.sources.kafka.records import Cursor, Messages, label

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_GATHER_SECONDS = 0.05  # once caught up, so that each new message does not cost a fetch of its own
_CHECK_SECONDS = 1.0

Step = tuple[list[Messages], Positions]


def position_key(partition: TopicPartition) -> str:
    return f"kafka:{partition.topic}:{partition.partition}"


def partitions_in(positions: Positions, topics: list[str]) -> dict[TopicPartition, Any]:
    """The positions that belong to `topics`, by partition."""
    parsed = ((key.split(":"), value) for key, value in positions.items() if key.startswith("kafka:"))
    return {
        TopicPartition(topic, int(number)): value for (_, topic, number), value in parsed if topic in topics
    }


class Reader:
    """One thread iterates `steps`. Any thread may read `reachable` and `ends`, or call `close`."""

    def __init__(self, config: KafkaConfig, positions: Positions, share: tuple[int, int]) -> None:
        self.stop = Event()
        self.reachable = False
        self.ends: dict[TopicPartition, int] = {}
        self._config = config
        self._share = share
        self._cluster = Cluster(config.bootstrap_servers, config.client, "source.kafka")
        self._positions = partitions_in(positions, config.topics)
        self._warned_at: float | None = None  # of the outage that is going on

    def owns(self, partition: TopicPartition) -> bool:
        index, count = self._share
        return bool((zlib.crc32(partition.topic.encode()) + partition.partition) % count == index)

    def close(self) -> None:
        self.stop.set()
        self._cluster.interrupt()

    def steps(self) -> Iterator[Step]:
        """Messages, about `BATCH_BYTES` at a time, with the positions after them. Outages are waited out."""
        while not self.stop.is_set():
            try:
                with self._cluster.open(KafkaAdminClient) as admin:
                    layout = self._layout(admin)
                    if changes := self._align(admin, layout):
                        yield [], changes
                    yield from self._follow(admin, layout)
            except OutageError as outage:
                if not self.stop.is_set():
                    self._report(outage)
                self.stop.wait(_CHECK_SECONDS)

    def _layout(self, admin: KafkaAdminClient) -> Layout:
        topics = self._config.topics
        layout = self._cluster.layout(admin, topics)
        if layout.identities.keys() != set(topics):
            self.stop.wait(_CHECK_SECONDS)  # a broker may not yet have heard of a topic that is brand new
            layout = self._cluster.layout(admin, topics)
        for topic in sorted(topics - layout.identities.keys()):
            if not any(partition.topic == topic for partition in self._positions):
                raise self._cluster.no_such_topic(admin, topic)
            self._lose(f"Topic {topic} has been deleted", "wait for a new one of that name")
        return layout

    def _align(self, admin: KafkaAdminClient, layout: Layout) -> Positions:
        """Drop the positions in topics that were replaced, and give each new partition one."""
        stale = [
            partition
            for partition, position in self._positions.items()
            if self.owns(partition)
            and partition.topic in layout.identities
            and _replaced(position, layout.identities[partition.topic])
        ]
        for topic in sorted({partition.topic for partition in stale}):
            cause = f"Topic {topic} was recreated since this model read it, or is on another cluster"
            self._lose(cause, "read it from its start")
        new = [each for each in self._readable(layout) if each in stale or each not in self._positions]
        starts = offsets_at(admin, new, OffsetSpec.EARLIEST)
        changes: Positions = {}
        for partition in stale:
            del self._positions[partition]
            changes[position_key(partition)] = None
        for partition, start in starts.items():
            changes |= self._move(partition, Cursor(start), layout)
        return changes

    def _follow(self, admin: KafkaAdminClient, layout: Layout) -> Iterator[Step]:
        """Read until the layout changes."""
        positions = {partition: self._positions[partition] for partition in self._readable(layout)}
        cursors = {partition: Cursor(at["offset"], at["epoch"]) for partition, at in positions.items()}
        with self._cluster.consumer(cursors) as consumer:
            check_at = 0.0
            while not self.stop.is_set():
                fetches, gap = [], None
                try:
                    fetches = self._cluster.poll(consumer, _POLL_SECONDS)
                except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
                    gap = error
                if self.stop.is_set():
                    return
                # Fetches name their topic, so only a look afterwards shows that it was still the same one.
                if fetches or gap or time.monotonic() > check_at:
                    check_at = time.monotonic() + _CHECK_SECONDS
                    if self._cluster.layout(admin, self._config.topics) != layout:
                        return
                    self._report(self._trouble(layout))
                if gap:
                    yield [], self._bridge(admin, gap, layout)
                    return
                ends = {partition: consumer.highwater(partition) for partition in cursors}
                self.ends = self.ends | {partition: end for partition, end in ends.items() if end is not None}
                yield from self._gather((part for fetch in fetches for part in fetch.unpack()), layout)
                behind = any(self._positions[each]["offset"] < (end or 0) for each, end in ends.items())
                if fetches and not behind:
                    self.stop.wait(_GATHER_SECONDS)

    def _gather(self, parts: Iterator[Messages], layout: Layout) -> Iterator[Step]:
        changes: Positions = {}
        gathered, size = [], 0
        for part in parts:
            gathered.append(part)
            size += len(part.data)
            changes |= self._move(part.partition, part.cursor, layout)
            if size >= BATCH_BYTES * 3 // 4:
                yield gathered, changes
                gathered, size, changes = [], 0, {}
        if gathered:
            yield gathered, changes

    def _bridge(self, admin: KafkaAdminClient, gap: Any, layout: Layout) -> Positions:
        """Move to the nearest offset that exists, in a partition whose position the broker has refused."""
        forks = getattr(gap, "divergent_offsets", {})
        partition = next(iter(forks or gap.args[0]))
        offset = self._positions[partition]["offset"]
        start = offsets_at(admin, [partition], OffsetSpec.EARLIEST)[partition]
        end = offsets_at(admin, [partition], OffsetSpec.LATEST)[partition]
        resume = max(start, forks[partition].offset if forks.get(partition) else min(offset, end))
        if resume > offset:
            cause = (
                f"Offsets {offset} to {resume - 1} of {label(partition)} aged out before they were learned"
            )
            self._lose(cause, f"go on at offset {resume}")
        elif resume < offset:
            cause = f"{label(partition)} was read up to offset {offset}, but Kafka has since cut it back"
            self._lose(cause, f"go on at offset {resume}")
        return self._move(partition, Cursor(resume), layout)

    def _trouble(self, layout: Layout) -> Exception | None:
        """Why some partition cannot be read now. The others are read meanwhile."""
        for partition, leader in layout.leaders.items():
            if self.owns(partition):
                if leader < 0:
                    return OutageError(f"{label(partition)} has no leader")
                if failure := self._cluster.failures.get(leader):
                    return failure
        return None

    def _report(self, outage: Exception | None) -> None:
        self.reachable = outage is None
        if outage and (self._warned_at is None or time.monotonic() > self._warned_at + REMIND_SECONDS):
            self._warned_at = time.monotonic()
            log.warning("Kafka is unreachable (%s). Trying again until it answers.", outage)
        elif not outage and self._warned_at is not None:
            self._warned_at = None
            log.info("Kafka is reachable again.")

    def _readable(self, layout: Layout) -> list[TopicPartition]:
        return [each for each, leader in layout.leaders.items() if leader >= 0 and self.owns(each)]

    def _move(self, partition: TopicPartition, cursor: Cursor, layout: Layout) -> Positions:
        self._positions[partition] = cursor._asdict() | layout.identities[partition.topic]._asdict()
        return {position_key(partition): self._positions[partition]}

    def _lose(self, cause: str, way_on: str) -> None:
        if not self._config.skip_lost:
            raise SourceError(f"{cause}. To {way_on}, run with --set source.kafka.skip_lost=true")
        log.warning("%s. Since source.kafka.skip_lost is set, streamw2v will %s.", cause, way_on)


def _replaced(position: dict[str, Any], identity: Identity) -> bool:
    """An id that only one side has proves nothing: brokers gain them when they are upgraded."""
    return any(now and position[name] and position[name] != now for name, now in identity._asdict().items())
