"""All that rests on the insides of kafka-python, which is why pyproject.toml bounds its version."""

import socket
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.errors import KafkaConnectionError
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.protocol.frame import KafkaBytes
from kafka.protocol.parser import KafkaProtocol

from streamw2v.sources.kafka.records import Cursor, Fetch

Report = Callable[[Any, Exception | None], None]
"""Told of each attempt to connect: the broker, and the cause of failure if there is one."""


class _WholeFetches(Fetcher.PartitionRecords):  # type: ignore[misc]
    def _unpack_records(self, partition: TopicPartition, records: Any, *_: Any) -> Iterator[Fetch]:
        if records.has_next():
            fetch = Fetch.of(partition, self.fetch_offset, records._buffer, self.aborted_transactions)
            self.next_fetch_offset, self.leader_epoch = fetch.cursor
            self.bytes_read = len(fetch.data)  # sends the partition to the back of the queue
            yield fetch
        self.drain()


def assign(consumer: KafkaConsumer, cursors: Mapping[TopicPartition, Cursor]) -> None:
    """Read from `cursors` on, and have `poll` return one `Fetch` a partition in place of its messages."""
    consumer._fetcher.PartitionRecords = _WholeFetches
    consumer.assign(list(cursors))
    for partition, cursor in cursors.items():
        consumer._subscription.seek(partition, OffsetAndMetadata(cursor.offset, "", cursor.epoch))
    # Left to find the partitions' leaders by itself, it would first back off twice.
    consumer._manager.run(consumer._manager.cluster.refresh_metadata)


def interrupt(consumer: KafkaConsumer) -> None:
    """End a `poll` on another thread, which would wait out its timeout. The consumer is of no further use."""
    consumer._closed = True
    with suppress(RuntimeError):  # its own thread has closed it
        consumer._manager.call_soon(consumer._manager.close)


def send(client: Any, request: Any, broker: int | None = None) -> Any:
    """The response to a request that no public call makes, from the given broker or from any."""
    return client._manager.run(client._manager.send, request, broker)


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    """Reports why a connection failed, and stops bootstrapping once every server has been tried."""

    def __init__(self, net: Any, report: Report, **options: Any) -> None:
        super().__init__(net, **options)
        self.cluster.config["allow_auto_create_topics"] = False  # the public option does not get this far
        self._report = report
        self._untried = {node.node_id for node in self.cluster.bootstrap_brokers()}

    async def _connect(self, node: Any, connection: Any, **options: Any) -> None:
        await super()._connect(node, connection, **options)
        if connection.parser:
            connection.parser.__class__ = _Parser
        if not self.closed:
            self._report(node, connection.init_future.exception)
        if connection.init_future.failed():
            self._untried.discard(node.node_id)
            if not self._untried:
                self.close()

    async def _build_transport(self, *arguments: Any, **options: Any) -> Any:
        transport = await super()._build_transport(*arguments, **options)
        transport._sock_recv = partial(_receive, transport._sock)
        return transport


def _receive(connection: socket.socket) -> tuple[bytes, Exception | None]:
    """kafka-python's own takes 4 KiB a call, and drops a broker's last words, such as "wrong password"."""
    pieces = []
    try:
        while piece := connection.recv(1 << 20):
            pieces.append(piece)
        failure = KafkaConnectionError("the broker hung up")
    except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        failure = None
    except OSError as error:
        failure = KafkaConnectionError(error)
    return b"".join(pieces), None if pieces else failure  # a closed socket says so again at the next call


class _Response(KafkaBytes):  # type: ignore[misc]
    """kafka-python's own copies a fetch twice on the way in and twice on the way out, holding the GIL."""

    def write(self, data: bytes) -> None:
        start = self.tell()
        memoryview(self)[start : start + len(data)] = data
        self.seek(start + len(data))

    def read(self, size: int | None = None) -> Any:
        return memoryview(self)[self.tell() :] if size is None else super().read(size)


class _Parser(KafkaProtocol):  # type: ignore[misc]
    """Swaps each buffer that kafka-python makes for a `_Response`, on our connections alone."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_rbuffer" and value is not None:
            value.__class__ = _Response
        super().__setattr__(name, value)


def network(report: Report, **options: Any) -> KafkaNetClient:
    """For the `kafka_client` option."""
    selector = NetworkSelector(**options)
    return KafkaNetClient(selector, _Connections(selector, report, **options))
