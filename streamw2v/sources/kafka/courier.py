"""Work for Kafka that must not hold up training."""

import logging
import time
from collections.abc import Callable
from threading import Condition, Thread
from typing import Generic, TypeVar

from streamw2v.errors import Streamw2vError
from streamw2v.sources.kafka.cluster import REMIND_SECONDS, OutageError

log = logging.getLogger(__name__)

T = TypeVar("T")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0
# Seconds for which an outage is no failure: a cluster's first commit waits for Kafka to make its offsets topic.
_PATIENCE = 4.0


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
        """Give an undelivered item one more try, or more if an outage has only just begun."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join(timeout)
        if self._thread.is_alive():
            log.warning("Stopping with no time left to %s.", self._purpose)

    def _work(self) -> None:
        pause, warn_at = _FIRST_PAUSE, 0.0
        patient_until: float | None = None  # set while deliveries fail
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._item is not None or self._closing)
                item, last_try = self._item, self._closing
            if item is None:
                return
            try:
                self._deliver(item)
            except Exception as error:
                now = time.monotonic()
                patient_until = patient_until or now + _PATIENCE
                if isinstance(error, OutageError) and now < patient_until:
                    time.sleep(_FIRST_PAUSE)
                    continue
                self.failures += 1
                if now >= warn_at or last_try:
                    warn_at = now + REMIND_SECONDS
                    unforeseen = not isinstance(error, OutageError | Streamw2vError)
                    log.warning("Could not %s: %s", self._purpose, error, exc_info=unforeseen)
                if last_try:
                    return
                with self._changed:
                    self._changed.wait(0 if self._closing else pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
            else:
                pause, warn_at, patient_until = _FIRST_PAUSE, 0.0, None
                with self._changed:
                    if self._item is item:
                        self._item = None
