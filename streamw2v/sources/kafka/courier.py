"""Work for Kafka that must not hold up training."""

import logging
import time
from collections.abc import Callable
from threading import Condition, Thread
from typing import Generic, TypeVar

from streamw2v.errors import Streamw2vError
from streamw2v.sources.kafka.cluster import OutageError

log = logging.getLogger(__name__)

T = TypeVar("T")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0
_PATIENCE = 4.0  # seconds for which an outage is not worth a warning


class Courier(Generic[T]):
    """Delivers the latest item on its own thread, trying until it succeeds or a later one replaces it."""

    def __init__(self, deliver: Callable[[T], None], purpose: str) -> None:
        self.failures = 0
        self._deliver = deliver
        self._purpose = purpose
        self._changed = Condition()
        self._item: T | None = None
        self._closing = False
        self._thread = Thread(target=self._work, name=purpose, daemon=True)
        self._thread.start()

    def send(self, item: T) -> None:
        with self._changed:
            self._item = item
            self._changed.notify()

    def close(self, timeout: float) -> None:
        """Give an undelivered item one more try."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join(timeout)
        if self._thread.is_alive():
            log.warning("Stopping with no time left to %s.", self._purpose)

    def _work(self) -> None:
        pause, last_try = _FIRST_PAUSE, False
        while not last_try:
            with self._changed:
                self._changed.wait_for(lambda: self._item is not None or self._closing)
                last_try = self._closing
            if self._attempt():
                pause = _FIRST_PAUSE
            else:
                with self._changed:
                    self._changed.wait(0 if self._closing else pause)
                pause = min(2 * pause, _LONGEST_PAUSE)

    def _attempt(self) -> bool:
        item = self._item
        try:
            if item is not None:
                self._deliver_patiently(item)
        except Exception as error:
            self.failures += 1
            unforeseen = not isinstance(error, OutageError | Streamw2vError)
            log.warning("Could not %s: %s", self._purpose, error, exc_info=unforeseen)
            return False
        with self._changed:
            if self._item is item:
                self._item = None
        return True

    def _deliver_patiently(self, item: T) -> None:
        """A cluster's first commit fails for a moment, while Kafka makes and loads its offsets topic."""
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                return self._deliver(item)
            except OutageError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(_FIRST_PAUSE)
