"""The part of the loop that reads and learns."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol

from streamw2v.batch import Decoded, Positions
from streamw2v.config import Config, SourceConfig
from streamw2v.daemon.ahead import ReadAhead
from streamw2v.daemon.dead_letters import DeadLetters
from streamw2v.daemon.screen import Screen
from streamw2v.model import StreamingModel
from streamw2v.sources import open_source
from streamw2v.sources.base import SourceStatus

_WAIT = 0.25  # seconds that an idle daemon may take to see a signal
_LULL = 1.0  # seconds without a batch after which reported lag is no backlog: a half-written line, an outage
_WORKERS_FOR_A_DECODER = 4  # with fewer, the thread that counts has time for it all


class Learner(Protocol):
    """Feeds a model. Between steps, the model and its positions agree, so a snapshot may be taken."""

    @property
    def exhausted(self) -> bool:
        """Whether a finite input has been learned to its end."""

    @property
    def intact(self) -> bool:
        """False if an error has left the model part of the way through a batch, unfit to be saved."""

    def step(self, *, spare_work: bool) -> None:
        """Learn what has arrived, or else wait a moment or do some spare work."""

    def epoch(self) -> Iterator[float]:
        """Make a further pass over what the model has remembered, and yield the share that is done."""

    def finish(self) -> None:
        """Learn what has been read already, and read no more."""

    def status(self) -> SourceStatus:
        """Any thread may ask."""

    def commit(self, positions: Positions) -> None:
        """Tell the source that a snapshot holds `positions`. Any thread may."""


class LocalLearner:
    """Reads and trains in this process."""

    def __init__(
        self, source: SourceConfig, config: Config, model: StreamingModel, dead_letters: DeadLetters
    ) -> None:
        self.exhausted = False
        self.intact = True
        self._model = model
        self._dead_letters = dead_letters
        self._screen = screen_for(source, config)
        self._source = open_source(source, model.settings.input, model.positions)
        self._batches = ReadAhead(self._source, model.decode, decoders_for(model))
        self._last_batch = time.monotonic()
        self._may_have_spare_work = True

    def step(self, *, spare_work: bool) -> None:
        idling = spare_work and self._may_have_spare_work and not self._backlog()
        if self.exhausted:
            time.sleep(0 if idling else _WAIT)
        elif self._read(0 if idling else _WAIT):
            self._may_have_spare_work = True
            return
        if spare_work and not self._backlog():
            self._may_have_spare_work = self._model.idle()
            self._model.finish()  # or slices would queue up in front of new input

    def epoch(self) -> Iterator[float]:
        return self._model.epoch()

    def finish(self) -> None:
        with self._in_order():
            for decoded in self._batches.rest():  # a pipe would not give these again
                self._take(decoded)
        self._model.finish()

    def status(self) -> SourceStatus:
        return self._source.status()

    def commit(self, positions: Positions) -> None:
        self._source.commit(positions)

    def close(self) -> None:
        self._batches.close()
        self._source.close()

    def _read(self, timeout: float) -> bool:
        """Whether there was anything to read."""
        with self._in_order():
            if decoded := self._batches.read(timeout):
                self._take(decoded)
        if self._batches.exhausted:
            self._learn(self._screen.end())
            self._model.end_of_input()
            self.exhausted = True
        elif decoded is None and not self._backlog():
            self._learn(self._screen.caught_up())
        return decoded is not None or self.exhausted

    @contextmanager
    def _in_order(self) -> Iterator[None]:
        """No batch is learned after one that failed, or the position would move past that."""
        try:
            yield
        except BaseException:
            self._batches.close()
            raise

    def _take(self, decoded: Decoded) -> None:
        self._last_batch = time.monotonic()
        self._dead_letters.add(decoded.batch, decoded.rejects)
        self._learn(self._screen.admit(decoded))

    def _learn(self, batches: Iterable[Decoded]) -> None:
        for decoded in batches:
            known = set(decoded.rejects)
            self.intact = False
            rejects = self._model.learn(decoded)
            self.intact = True
            self._dead_letters.add(decoded.batch, [reject for reject in rejects if reject not in known])

    def _backlog(self) -> bool:
        return not self.exhausted and has_backlog(self._source.status(), self._last_batch)


def decoders_for(model: StreamingModel) -> int:
    """How many threads decode ahead."""
    workers = model.trainer.workers
    if model.settings.input.tokenizer:  # it may be bound to one thread, and a stop would wait for all it owes
        return 0
    spare = 2 if model.kind == "sessions" and workers > 1 else 0  # little trains until sessions close
    return max(workers // _WORKERS_FOR_A_DECODER, spare)


def screen_for(source: SourceConfig, config: Config) -> Screen:
    return Screen(config.rejects.stop_after, finite=bool(source.files and not source.files.follow))


def has_backlog(status: SourceStatus, last_batch: float) -> bool:
    recent = time.monotonic() - last_batch < _LULL
    return status.progress is not None or (recent and any(status.lag.values()))
