"""When snapshots are taken, and in what order their steps run."""

import gc
import logging
import mmap
import time
from collections.abc import Callable
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamw2v.daemon.dead_letters import DeadLetters
from streamw2v.errors import SnapshotError
from streamw2v.model import StreamingModel
from streamw2v.model.parts import Copier, copy_into, reserve
from streamw2v.snapshots import Snapshot, Store, open_snapshot

log = logging.getLogger(__name__)

Array = NDArray[Any]

_RETRY = 10.0  # seconds, unless snapshots are due more often anyway
_UNTOUCHED = 16 << 20  # bytes of a copy whose page faults may fall into the pause


class Snapshotter:
    """Saves a model by time on a thread of its own, and at exit. Only the loop's thread calls it."""

    def __init__(
        self,
        store: Store,
        resumed: Snapshot | None,
        model: StreamingModel,
        dead_letters: DeadLetters,
        every: float,
    ) -> None:
        self.listeners: list[Callable[[Snapshot], object]] = []  # told of each snapshot once it is current
        self.number, self.created = (resumed.number, resumed.created) if resumed else (0, 0.0)
        self.failures = 0
        self.pause_seconds = self.write_seconds = 0.0
        self._store = store
        self._model = model
        self._dead_letters = dead_letters
        self._every = every
        self._due = time.monotonic() + every
        self._saved_version = model.version
        self._saved_settings = resumed and resumed.meta["settings"]
        self._thread = ThreadPoolExecutor(1, "snapshot")
        self._room: Room | None = None
        self._writing: Future[None] | None = None

    def tick(self) -> None:
        """Start a snapshot if one is due, there is something new, and the last one is written."""
        if self._writing and self._writing.done():
            self.wait()
        if not (self._writing or self._room) and time.monotonic() >= self._due and self._worth_saving:
            self._due = time.monotonic() + self._every
            if self.failures:
                gc.collect()  # a failed write's traceback holds its copy of the model
            self._room = Room(self._thread)
        if self._room and self._room.ready_for(_state_bytes(self._model)):
            room, self._room = self._room, None
            self._writing = self._snapshot(copy=room.copy)

    def hasten(self) -> None:
        self._due = 0

    def save(self, *, input_complete: bool) -> None:
        """Write the last snapshot, when training has stopped. A failure is raised.

        New settings alone are worth one only if they have read a whole input, for they may be a slip.
        """
        self._room = None
        self.wait()
        changed = self.unsaved or self._saved_settings != self._model.settings.stored()
        if self._worth_saving or (input_complete and changed):
            self._snapshot(copy=np.ascontiguousarray).result()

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

    @property
    def _worth_saving(self) -> bool:
        """A run that got nowhere leaves no empty model behind, whose mistaken settings could not be changed."""
        return self.unsaved and bool(self._model.records or self._model.rejected)

    def _snapshot(self, *, copy: Copier) -> Future[None]:
        """Finish the batch, copy, write, publish, and only then tell Kafka, the feed and the mirror."""
        self._model.finish()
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
            self._saved_settings = written.meta["settings"]
            for listener in self.listeners:
                listener(written)

        return self._thread.submit(write)


class Room:
    """Memory for a copy of a model. Its page faults cost more than copying, so they precede the pause."""

    def __init__(self, thread: ThreadPoolExecutor) -> None:
        self._thread = thread
        self._free = np.empty(0, np.uint8)
        self._touched = 0
        self._touching: Future[None] | None = None

    def ready_for(self, size: int) -> bool:
        """Ask until it is. If the model has grown meanwhile, the room makes ready for as much growth again."""
        if self._touching and not self._touching.done():
            return False
        if size > len(self._free):
            self._free, start, self._touched = reserve((2 * size,), np.uint8), 0, size
        elif size > self._touched + _UNTOUCHED:
            start, self._touched = self._touched, 2 * size - self._touched
        else:
            return True
        self._touching = self._thread.submit(self._free[start : self._touched : mmap.PAGESIZE].fill, 0)
        return bool(futures.wait([self._touching], 0.005).done)  # a small model need not wait for a tick

    def copy(self, array: Array) -> Array:
        if array.nbytes > len(self._free):
            return array.copy()
        copy = self._free[: array.nbytes].view(array.dtype).reshape(array.shape)
        self._free = self._free[array.nbytes + -array.nbytes % 64 :]
        copy_into(copy, array)
        return copy


def _state_bytes(model: StreamingModel) -> int:
    values = (value for part in model.parts.values() for value in part.state().values())
    return sum(value.nbytes for value in values if isinstance(value, np.ndarray))
