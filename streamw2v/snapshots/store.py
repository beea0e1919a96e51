"""Writing a model folder."""

import logging
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from streamw2v.errors import ConfigError, SnapshotError
from streamw2v.snapshots.disk import delete_folder, replace_file, sync, wait_for_space
from streamw2v.snapshots.folder import (
    POINTER,
    Pointer,
    has_snapshot,
    numbers_on_disk,
    open_snapshot,
    read_pointer,
    snapshot_name,
)
from streamw2v.snapshots.snapshot import (
    MANIFEST,
    META,
    CorruptSnapshotError,
    Snapshot,
    read_snapshot,
    to_json,
    write_snapshot,
)

log = logging.getLogger(__name__)

_LOCK = "writer.lock"
_ASIDE = "snapshot.partial"


class Store:
    """A model folder's one writer. Use it as a context manager, which holds the lock."""

    def __init__(self, folder: str | os.PathLike[str], keep: int = 3) -> None:
        if keep < 1:
            raise ConfigError(f"keep is {keep}, but a model folder needs a snapshot: keep at least 1")
        self.folder = Path(folder)
        self.keep = keep

    def __enter__(self) -> Self:
        from filelock import FileLock, Timeout

        self._refuse_other_content()
        self.folder.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self.folder / _LOCK, blocking=False, thread_local=False)
        try:
            self._lock.acquire()
        except Timeout:
            raise SnapshotError(
                f"another process is writing to {self.folder}: stop it first, or use another model folder"
            ) from None
        with ExitStack() as on_failure:
            on_failure.callback(self._lock.release)
            self._locked = (self.folder / _LOCK).stat()
            self.pointer = read_pointer(self.folder)
            self._sweep()
            on_failure.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._lock.release()

    def path(self, number: int) -> Path:
        return self.folder / snapshot_name(number)

    def resume(self) -> Snapshot | None:
        """The latest sound snapshot, if there is one. Later writes follow on from it."""
        if not has_snapshot(self.folder):
            return None
        snapshot = open_snapshot(self.folder, verify=True)
        self.pointer = self.pointer._replace(current=snapshot.number)
        if not (self.folder / POINTER).exists():  # the first write was killed just before it was made
            self._publish(self.pointer)
        return snapshot

    def write(self, snapshot: Snapshot) -> int:
        """Make `snapshot` current and return its number. On any failure, the last one stays current."""
        with self._transaction():
            number = self._add(snapshot)
            self._publish(Pointer(number, [*self.pointer.history, number][-self.keep :]))
        return number

    def roll_back(self, number: int) -> None:
        """Make another kept snapshot current. Later ones stay until the next write, so this can be undone."""
        if number not in self.pointer.kept:
            kept = ", ".join(map(str, self.pointer.kept))
            raise SnapshotError(f"{self.folder} keeps no snapshot {number}: choose one of {kept}")
        try:
            read_snapshot(self.path(number), verify=True)
        except CorruptSnapshotError as error:
            raise SnapshotError(f"{error}. Give --to one that `streamw2v verify` finds sound") from error
        with self._transaction():
            self._publish(self.pointer._replace(current=number))

    def rewrite(self, change: Callable[[Snapshot], Snapshot]) -> None:
        """Replace all kept snapshots by changed ones with new numbers, in one step. Corrupt ones go."""
        renumbered = {}
        with self._transaction():
            self.resume()
            for number in self.pointer.kept:
                try:
                    old = read_snapshot(self.path(number), verify=True)
                except CorruptSnapshotError as error:
                    log.error("%s. Dropping it", error)
                else:
                    renumbered[number] = self._add(replace(change(old), created=old.created))
            self._publish(Pointer(renumbered[self.pointer.current], list(renumbered.values())))

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        lock = self.folder / _LOCK
        if not (lock.exists() and os.path.samestat(lock.stat(), self._locked)):  # another may own it now
            raise SnapshotError(f"{self.folder} or its lock was moved or deleted: put it back, or restart")
        try:
            yield
        except OSError as error:
            raise SnapshotError(
                f"cannot write a snapshot to {self.folder} ({error.strerror or error}): free space or mend "
                "the disk; earlier snapshots are unharmed"
            ) from error
        finally:
            self._sweep()

    def _add(self, snapshot: Snapshot) -> int:
        number = max([0, *self.pointer.kept, *numbers_on_disk(self.folder)]) + 1
        wait_for_space()
        write_snapshot(snapshot, self.folder / _ASIDE, number)
        (self.folder / _ASIDE).rename(self.path(number))
        sync(self.folder)
        return number

    def _publish(self, pointer: Pointer) -> None:
        replace_file(self.folder / POINTER, to_json(pointer._asdict()))
        self.pointer = pointer

    def _sweep(self) -> None:
        """Delete all that the pointer on disk does not name: old snapshots, and what a failure left."""
        shutil.rmtree(self.folder / _ASIDE, ignore_errors=True)
        for number in set(numbers_on_disk(self.folder)) - set(read_pointer(self.folder).kept):
            try:
                delete_folder(self.path(number))
            except OSError as error:
                log.error("Cannot delete %s, which is no longer needed: %s", self.path(number), error)

    def _refuse_other_content(self) -> None:
        if self.folder.is_file():
            raise SnapshotError(f"{self.folder} is a file: a model needs a folder")
        if (self.folder / MANIFEST).exists() and (self.folder / META).exists():
            raise SnapshotError(f"{self.folder} is a single snapshot: name the model folder that holds it")
        if has_snapshot(self.folder) or (self.folder / _LOCK).exists():
            return
        others = sorted(path.name for path in self.folder.glob("[!.]*") if path.name != "lost+found")
        if others:
            raise SnapshotError(
                f"{self.folder} holds other things, such as {others[0]}: name a new or empty model folder"
            )
