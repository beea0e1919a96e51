"""The source for files, folders and pipes, read to their end or followed."""

import logging
import os
import select
import time
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

from streamw2v.batch import Batch, Positions
from streamw2v.config import FilesConfig, InputConfig
from streamw2v.errors import InputError
from streamw2v.sources.base import Source, SourceStatus
from streamw2v.sources.ledger import Ledger
from streamw2v.sources.listing import is_pipe, list_files, list_rotated
from streamw2v.sources.records import Mark, RecordReader
from streamw2v.sources.streams import PipeStream
from streamw2v.sources.tracker import Tracker

log = logging.getLogger(__name__)

POLL = 0.1  # seconds between looks at followed files
_REST = 200  # or, for very many files, this many times as long as listing them takes


class FileSource(Source):
    def __init__(self, config: FilesConfig, input: InputConfig, positions: Positions) -> None:
        pipes = list(dict.fromkeys(filter(is_pipe, config.paths)))
        self._paths = [_absolute(path, config.follow) for path in config.paths if path not in pipes]
        self._follow = config.follow and bool(self._paths)
        self._finite = not self._follow and not pipes
        self._pipes = {
            pipe: RecordReader(pipe, input.format_of(pipe.name), Mark())
            for pipe in (PipeStream(path, input.encoding) for path in pipes)
        }
        self._ledger = Ledger(positions)
        self._files = Tracker(self._ledger, input, self._follow)
        self._steps = self._run()
        self._wake = 0.0  # no step is due before this time, unless a pipe has something

    def read(self, timeout: float) -> Batch | None:
        deadline = time.monotonic() + timeout
        while not self.exhausted:
            pause = max(0, min(self._wake, deadline) - time.monotonic())
            if select.select(list(self._pipes), [], [], pause)[0] or time.monotonic() >= self._wake:
                self._wake = 0
                if batch := next(self._steps, None):
                    return replace(batch, positions=self._ledger.take_changes())
            if time.monotonic() >= deadline:
                break
        return None

    def status(self) -> SourceStatus:
        lag = self._files.unread.copy()
        total = self._files.total
        return SourceStatus(lag=lag, progress=(total - sum(lag.values()), total) if self._finite else None)

    def close(self) -> None:
        self._steps.close()
        self._files.close()
        while self._pipes:
            self._pipes.popitem()[0].close()

    def _run(self) -> Generator[Batch | None, None, None]:
        """All batches in order, with None wherever `read` should look at the clock."""
        if not self._follow:
            yield from self._files.read(list_files(self._paths), {})
        next_look = 0.0
        while self._follow or self._pipes:
            if self._follow and time.monotonic() >= next_look:
                started = time.thread_time()
                files, rotated = list_files(self._paths), list_rotated(self._paths)
                next_look = time.monotonic() + max(POLL, _REST * (time.thread_time() - started))
                yield from self._files.read(files, rotated)
            if batch := self._read_pipes():
                yield batch
            elif self._follow or self._pipes:
                self._wake = next_look if self._follow else time.monotonic() + 1
                yield None
        self.exhausted = True

    def _read_pipes(self) -> Batch | None:
        for pipe, reader in list(self._pipes.items()):
            if batch := reader.read():
                return batch
            if pipe.ended:
                del self._pipes[pipe]
                pipe.close()
        return None


def _absolute(name: str, may_come: bool) -> str:
    path = Path(os.path.abspath(Path(name).expanduser()))  # noqa: PTH100 (a link may be pointed elsewhere later)
    if not path.exists():
        if not (may_come and path.parent.is_dir()):
            raise InputError(f"{name} does not exist: give a file, a folder, or - for standard input")
        log.warning("%s does not exist yet; waiting for it", name)
    return str(path)
