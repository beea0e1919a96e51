"""When snapshots are taken, and in what order their steps run."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from streamw2v.daemon.dead_letters import DeadLetters
from streamw2v.errors import SnapshotError
from streamw2v.model import StreamingModel
from streamw2v.snapshots import Snapshot, Store, open_snapshot

log = logging.getLogger(__name__)

_RETRY = 10.0  # seconds, unless snapshots are due more often anyway


class Snapshotter:
    """Saves a model by time on a thread of its own, and at exit. Only the loop's thread calls it."""

    def __init__(self, store: Store, model: StreamingModel, dead_letters: DeadLetters, every: float) -> None:
        self.listeners: list[Callable[[Snapshot], object]] = []  # told of each snapshot once it is current
        self.number = store.pointer.current
        self.created = 0.0
        self.failures = 0
        self.pause_seconds = self.write_seconds = 0.0
        self._store = store
        self._model = model
        self._dead_letters = dead_letters
        self._every = every
        self._due = time.monotonic() + every
        self._saved_version = model.version
        self._thread = ThreadPoolExecutor(1, "snapshot")
        self._writing: Future[None] | None = None

    def tick(self) -> None:
        """Start a snapshot if one is due, there is something new, and the last one is written."""
        if self._writing and self._writing.done():
            self.wait()
        if not self._writing and time.monotonic() >= self._due and self.unsaved:
            self._due = time.monotonic() + self._every
            self._writing = self._snapshot(copy=True)

    def hasten(self) -> None:
        self._due = 0

    def save(self, *, even_if_empty: bool) -> None:
        """Write the last snapshot, when training has stopped. A failure is raised."""
        self.wait()
        if self.unsaved or (even_if_empty and not self.number):
            self._snapshot(copy=False).result()

    def wait(self) -> None:
        """Let a write in the background end. If it failed, say so and plan another."""
        writing, self._writing = self._writing, None
        try:
            if writing:
                writing.result()
        except (SnapshotError, OSError) as error:
            self.failures += 1
            self._due = min(self._due, time.monotonic() + _RETRY)
            log.error("Snapshot failed, and will be tried again: %s", error)

    @property
    def unsaved(self) -> bool:
        return self._model.version != self._saved_version

    def _snapshot(self, *, copy: bool) -> Future[None]:
        """Finish the batch, copy, write, publish, and only then tell Kafka, the feed and the mirror."""
        started = time.monotonic()
        captured = self._model.capture(copy)
        version = self._model.version
        self.pause_seconds = time.monotonic() - started

        def write() -> None:
            self._dead_letters.flush()
            number = self._store.write(captured())
            self._saved_version = version
            self.write_seconds = time.monotonic() - started - self.pause_seconds
            written = open_snapshot(self._store.path(number), verify=False)
            self.number, self.created = number, written.created
            for listener in self.listeners:
                listener(written)

        return self._thread.submit(write)
