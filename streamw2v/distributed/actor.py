"""The Ray actor. A new one can answer any call that a dead one left unanswered."""

import logging
import os
import socket
import time
from collections.abc import Iterator
from logging.handlers import QueueHandler
from queue import SimpleQueue
from typing import NamedTuple

from streamw2v.batch import Batch, Positions
from streamw2v.config import InputConfig, Settings, SourceConfig
from streamw2v.distributed.messages import Loan, Tally, Update
from streamw2v.distributed.worker import Borrower, tally, warm_up
from streamw2v.formats import TextDecoder
from streamw2v.sources.base import Source, SourceStatus

_GAP = 0.05  # seconds without a batch that end a round
_LEEWAY = 0.5  # seconds
_SLOWEST = 4e6  # bytes a second; a slower stream makes smaller rounds, not later ones


class Reading(NamedTuple):
    tally: Tally
    status: SourceStatus | None  # of the worker's own partitions
    logs: list[logging.LogRecord]


def batches(source: Source, size: float, timeout: float) -> Iterator[Batch]:
    """Those that come without a gap, until they hold `size` bytes. The first may take `timeout` seconds."""
    started, taken = time.monotonic(), 0
    while taken < size and not source.exhausted and (batch := source.read(timeout)):
        yield batch
        taken, timeout = taken + int((batch.records.ends - batch.records.starts).sum()), _GAP
        if time.monotonic() - started > _LEEWAY + taken / _SLOWEST:
            return


class Actor:
    def __init__(
        self, settings: Settings, given: InputConfig, source: SourceConfig, share: tuple[int, int]
    ) -> None:
        self._settings, self._source_config, self._share = settings, source, share
        self._decoder, self._borrower = TextDecoder(settings.input, given), Borrower(settings.model)
        self._source: Source | None = None
        self._positions: Positions | None = None  # where the source stands
        self._logs: SimpleQueue[logging.LogRecord] = SimpleQueue()
        logging.getLogger("streamw2v").addHandler(QueueHandler(self._logs))
        logging.getLogger("streamw2v").setLevel(logging.INFO)
        warm_up(settings.model)

    def place(self) -> str:
        return f"process {os.getpid()} on {socket.gethostname()}"

    def read_dealt(self, dealt: list[Batch]) -> Reading:
        return self._reading(tally(self._decoder, dealt), None)

    def read_own(self, positions: Positions, size: float) -> Reading:
        """Read this worker's partitions from `positions`, which may be behind if an answer was lost."""
        from streamw2v.sources.kafka import KafkaSource

        assert self._source_config.kafka
        if self._source is None or positions != self._positions:
            self.close()
            self._source = KafkaSource(
                self._source_config.kafka, self._settings.input, positions, self._share
            )
        self._positions = None
        counted = tally(self._decoder, batches(self._source, size, 2 * _GAP))
        self._positions = counted.advance(positions)
        return self._reading(counted, self._source.status())

    def train(self, loan: Loan) -> Update:
        return self._borrower.train(loan)

    def commit(self, positions: Positions) -> None:
        if self._source:
            self._source.commit(positions)

    def close(self) -> None:
        if self._source:
            self._source.close()

    def _reading(self, counted: Tally, status: SourceStatus | None) -> Reading:
        return Reading(counted, status, [self._logs.get() for _ in range(self._logs.qsize())])
