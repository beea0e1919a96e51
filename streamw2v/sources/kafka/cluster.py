"""Clients of one Kafka cluster, and their failures sorted into outages and mistakes."""

import logging
import ssl
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from difflib import get_close_matches
from typing import Any, NamedTuple

from kafka import KafkaConsumer, TopicPartition, errors
from kafka.protocol.metadata import MetadataRequest

from streamw2v.errors import SourceError
from streamw2v.sources.kafka import hooks
from streamw2v.sources.kafka.records import Cursor, Fetch

# Its debug lines hold the SASL password, and its errors repeat ours many times a second.
logging.getLogger("kafka").setLevel(logging.CRITICAL + 1)

REMIND_SECONDS = 60.0  # between warnings of one outage

_DEFAULTS = {
    "client_id": "streamw2v",
    "bootstrap_timeout_ms": 10_000,
    "request_timeout_ms": 15_000,
    "reconnect_backoff_max_ms": 1000,
    "metrics_enabled": False,
    "fetch_max_bytes": 8 << 20,
    "max_partition_fetch_bytes": 4 << 20,
}
_CONSUMER = {"auto_offset_reset": "none", "enable_auto_commit": False, "isolation_level": "read_committed"}


class OutageError(Exception):
    """A failure that waiting may mend."""


class Identity(NamedTuple):
    """Tells a topic from an earlier one of the same name. Brokers before 2.8 give no topic id."""

    cluster_id: str | None
    topic_id: str | None


class Layout(NamedTuple):
    identities: dict[str, Identity]  # of the topics that exist
    leaders: dict[TopicPartition, int]  # the broker that leads each of their partitions, or -1


def offsets_at(admin: Any, partitions: list[TopicPartition], which: int) -> dict[TopicPartition, int]:
    """The offsets that `which`, an `OffsetSpec`, stands for."""
    found = admin.list_partition_offsets(dict.fromkeys(partitions, which))
    return {partition: answer.offset for partition, answer in found.items()}


class Cluster:
    """Opens clients for one thread. `section` is where their settings are in the config."""

    def __init__(self, servers: list[str], client: Mapping[str, Any], section: str) -> None:
        self._options = {**_DEFAULTS, **client, "bootstrap_servers": servers}
        self._section = section
        self.failures: dict[int | str, Exception] = {}  # why each broker was not reached when last tried
        self._consumer: KafkaConsumer | None = None

    @contextmanager
    def open(self, kind: Any, **fixed: Any) -> Iterator[Any]:
        """A client of class `kind`. Its errors leave the block as `OutageError` or `SourceError`."""
        options = {key: value for key, value in self._options.items() if key in kind.DEFAULT_CONFIG}
        self.failures = {}
        with ExitStack() as stack:

            def network(**settings: Any) -> Any:
                made = hooks.network(self._note, **settings)
                stack.callback(made.close)  # a constructor that fails would leak its thread and sockets
                return made

            try:
                try:
                    client = kind(**options, **fixed, kafka_client=network)
                except ValueError:
                    raise self._mistake("bootstrap_servers or client is malformed") from None
                yield client
            except errors.KafkaError as error:
                if error.retriable:
                    self._raise_refusal()
                    raise next(iter(self.failures.values()), OutageError(self._scrub(error))) from None
                raise self._mistake(f"Kafka gave {self._scrub(error)}") from None

    @contextmanager
    def consumer(self, cursors: Mapping[TopicPartition, Cursor]) -> Iterator[KafkaConsumer]:
        with self.open(KafkaConsumer, **_CONSUMER) as consumer:
            consumer.bootstrap(self._options["bootstrap_timeout_ms"])  # given api_version, it has not yet
            hooks.assign(consumer, cursors)
            self._consumer = consumer
            yield consumer

    def poll(self, consumer: KafkaConsumer, timeout: float) -> list[Fetch]:
        self._raise_refusal()  # the consumer would go on trying, in silence
        fetched = consumer.poll(timeout * 1000, max_records=1 << 30)
        return [fetch for fetches in fetched.values() for fetch in fetches]

    def interrupt(self) -> None:
        """Any thread may. What the consumer raises afterwards means nothing."""
        if self._consumer:
            hooks.interrupt(self._consumer)

    def layout(self, admin: Any, topics: list[str]) -> Layout:
        named = [MetadataRequest.MetadataRequestTopic(name=topic) for topic in topics]
        answer = hooks.send(admin, MetadataRequest(topics=named, allow_auto_topic_creation=False))
        layout = Layout({}, {})
        for topic in answer.topics:
            if not topic.error_code:
                layout.identities[topic.name] = Identity(
                    answer.cluster_id, topic.topic_id and str(topic.topic_id)
                )
                for each in topic.partitions:
                    layout.leaders[TopicPartition(topic.name, each.partition_index)] = each.leader_id
            elif topic.error_code != errors.UnknownTopicOrPartitionError.errno:
                raise errors.for_code(topic.error_code)(topic.name)
        return layout

    def no_such_topic(self, admin: Any, topic: str) -> SourceError:
        nearest = get_close_matches(topic, admin.list_topics(), n=1)
        remedy = f"did you mean {nearest[0]}?" if nearest else f"create it, or correct {self._section}.topics"
        return SourceError(f"Kafka has no topic {topic}: {remedy}")

    def _note(self, broker: Any, error: Exception | None) -> None:
        """Runs on the clients' threads, so it replaces `failures` and never changes it."""
        others = {node: failure for node, failure in self.failures.items() if node != broker.node_id}
        if error:
            others[broker.node_id] = self._explain(f"{broker.host}:{broker.port}", error)
        self.failures = others

    def _explain(self, address: str, error: Exception) -> Exception:
        if isinstance(error.__context__, ssl.SSLCertVerificationError):
            cause = f"the certificate of {address} is not trusted ({error.__context__.verify_message})"
            return self._mistake(cause, ".client.ssl_cafile")
        if isinstance(error, errors.SaslAuthenticationFailedError):
            return self._mistake(f"Kafka at {address} refused the user name or password", ".client")
        if "ECONNREFUSED" in str(error):  # kafka-python keeps only the text
            return OutageError(f"nothing is listening at {address}")
        if isinstance(error, errors.RetriableError | errors.KafkaProtocolError | ConnectionError):
            return OutageError(f"{address} is down or wants another security_protocol: {self._scrub(error)}")
        return self._mistake(f"cannot connect to {address} ({self._scrub(error)})", ".client")

    def _raise_refusal(self) -> None:
        for failure in self.failures.values():
            if isinstance(failure, SourceError):
                raise failure from None

    def _mistake(self, cause: str, setting: str = "") -> SourceError:
        return SourceError(f"{cause}: check {self._section}{setting}")

    def _scrub(self, error: Exception) -> str:
        text = " ".join(str(error).split())
        for key, value in self._options.items():
            if value and ("password" in key or "proxy" in key):
                text = text.replace(value, "***")
        return text
