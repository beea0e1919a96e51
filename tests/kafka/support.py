"""Writing to topics with an independent client, librdkafka, and reading sources dry."""

from contextlib import closing, suppress
from dataclasses import dataclass, field

import confluent_kafka
import numpy as np
from kafka import KafkaAdminClient, OffsetSpec, TopicPartition, errors

from examples.kafka.replay_feed import replay
from streamw2v.batch import Spans
from streamw2v.snapshots import Snapshot
from tests.support import wait_until


@dataclass
class Topic:
    address: str
    name: str
    client: dict = field(default_factory=dict)

    @property
    def settings(self):
        return {"bootstrap_servers": self.address, "topics": [self.name], "client": self.client}

    def admin(self):
        return KafkaAdminClient(bootstrap_servers=self.address)

    def create(self, partitions=1, configs=()):
        with self.admin() as admin:
            admin.create_topics({self.name: {"num_partitions": partitions, "configs": dict(configs)}})
            self.await_partitions(admin, partitions)
        return self

    def await_partitions(self, admin, count):
        def served():
            with suppress(errors.RetriableError):
                wanted = {TopicPartition(self.name, number): OffsetSpec.LATEST for number in range(count)}
                return admin.list_partition_offsets(wanted)

        wait_until(served)

    def delete(self):
        with self.admin() as admin:
            admin.delete_topics([self.name])
            wait_until(lambda: self.name not in admin.list_topics())

    def producer(self, **settings):
        settings = {name.replace("_", "."): value for name, value in settings.items()}
        common = {"bootstrap.servers": self.address, "log_level": 0}
        producer = confluent_kafka.Producer(common | settings)
        producer.list_topics(self.name, 30)  # or its first message waits a second for the topic's metadata
        return producer

    def produce(self, values, partitions=(0,), **settings):
        """Deal `values` out to `partitions`."""
        producer = self.producer(**{"max_in_flight": 1} | settings)
        failures = []
        for index, value in enumerate(values):
            partition = partitions[index % len(partitions)]
            producer.produce(
                self.name, value, partition=partition, on_delivery=lambda e, _: failures.append(e)
            )
        producer.flush()
        assert not any(failures)


class Drain:
    """Collects what a source hands out."""

    def __init__(self, source, positions=()):
        self.source = source
        self.positions = dict(positions)
        self.batches = []
        self.values = []

    def step(self):
        if batch := self.source.read(0.1):
            self.batches.append(batch)
            self.values += map(batch.records.at, range(batch.records.size))
            self.positions = {
                key: value for key, value in (self.positions | batch.positions).items() if value
            }
        return self

    def until(self, condition):
        wait_until(lambda: condition(self.step()))
        return self

    def take(self, count):
        """Read until `count` messages have come in all."""
        return self.until(lambda _: len(self.values) >= count)

    def offsets(self):
        return sum(position["offset"] for position in self.positions.values())


def numbered(start, stop):
    return [b"message %d" % number for number in range(start, stop)]


def snapshot_of(vectors):
    """A snapshot that publishes a dict of tokens to vectors."""
    tokens = Spans.of([token.encode() for token in vectors])
    arrays = {
        "vectors": np.array(list(vectors.values()), np.float32),
        "tokens": tokens.data,
        "token_offsets": np.append(tokens.starts, len(tokens.data)),
    }
    return Snapshot({}, arrays)


def replayed(topic):
    """What the example consumer holds at the end of a feed."""
    with closing(replay(topic.address, topic.name)) as states:
        return {token: vector.tolist() for token, vector in next(states).items()}
