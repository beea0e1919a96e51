"""Files, folders and pipes, read to their end or followed."""

import logging
import os
import select
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from streamw2v.batch import Batch, Positions
from streamw2v.config import FilesConfig, InputConfig
from streamw2v.errors import InputError
from streamw2v.sources.base import Source, SourceStatus
from streamw2v.sources.ledger import Entry, Ledger, Stamp, furthest_match
from streamw2v.sources.listing import Listing, is_pipe, list_files, list_rotated
from streamw2v.sources.open_file import OpenFile, is_settled
from streamw2v.sources.records import Mark, RecordReader
from streamw2v.sources.streams import ARCHIVES, FileStream, PipeStream, RewrittenError

log = logging.getLogger(__name__)

POLL = 0.1  # seconds between looks at followed files; more if there are so many that looking costs over 1%
PATIENCE = 60.0  # seconds to wait for a copy to be finished, or for more lines in a file that has left
MAX_OPEN = 128

Identity = tuple[int, int]
Step = Batch | float | None  # records, a time to wait for more, or just a chance to look at the clock


class FileSource(Source):
    def __init__(self, config: FilesConfig, input: InputConfig, positions: Positions) -> None:
        self._follow, self._input, self._ledger = config.follow, input, Ledger(positions)
        pipes = list(dict.fromkeys(filter(is_pipe, config.paths)))
        self._paths = [os.path.abspath(Path(path).expanduser()) for path in config.paths if path not in pipes]  # noqa: PTH100 (links stay)
        for path in self._paths:
            if not Path(path).exists():
                if not (self._follow and Path(path).parent.is_dir()):
                    raise InputError(f"{path} does not exist: give a file, a folder, or - for standard input")
                log.warning("%s does not exist yet; waiting for it", path)
        self._pipes = {self._open_pipe(path) for path in pipes}
        self._open: dict[Identity, OpenFile] = {}
        self._seen: dict[str, Stamp] = {}  # files that have nothing more to give while their stamp holds
        self._rotated: dict[str, list[Entry]] = {}  # paths that lost their file, with its latest entries
        self._restarted: set[str] = set()  # those of them whose next file has not been opened
        self._copying: dict[str, float] = {}  # files that look like unfinished copies, and since when
        self._unread: dict[str, int] = {}
        self._total = 0
        self._steps, self._wake = self._run(), 0.0

    def read(self, timeout: float) -> Batch | None:
        deadline = time.monotonic() + timeout
        while not self.exhausted:
            pause = min(self._wake, deadline) - time.monotonic()
            ready = select.select([pipe for pipe, _ in self._pipes], [], [], max(0, pause))[0]
            if ready or time.monotonic() >= self._wake:
                step = next(self._steps, None)
                if isinstance(step, Batch):
                    self._wake = 0
                    return replace(step, positions=self._ledger.take_changes())
                self._wake = time.monotonic() + step if step else 0
            if time.monotonic() >= deadline:
                break
        return None

    def status(self) -> SourceStatus:
        lag = {path: size for path, size in self._unread.copy().items() if size > 0}
        known_end = self._total and not self._follow and not self._pipes
        return SourceStatus(
            lag=lag, progress=(self._total - sum(lag.values()), self._total) if known_end else None
        )

    def close(self) -> None:
        self._steps.close()
        for file in self._open.values():
            file.stream.close()
        for pipe, _ in self._pipes:
            pipe.close()
        self._open, self._pipes = {}, set()

    def _run(self) -> Generator[Step]:
        if not self._follow:
            yield from self._read_files(list_files(self._paths), {})
        while self._pipes or (self._follow and self._paths):
            pause = PATIENCE
            if self._follow and self._paths:
                started = time.thread_time()
                files, rotated = list_files(self._paths), list_rotated(self._paths)
                pause = max(POLL, 150 * (time.thread_time() - started))
                yield from self._read_files(files, rotated)
            yield from self._read_pipes()
            yield pause if self._pipes or self._paths and self._follow else None
        self.exhausted = True

    def _open_pipe(self, path: str) -> tuple[PipeStream, RecordReader]:
        stream, origin = PipeStream(path, self._input.encoding), "" if path == "-" else path
        return stream, RecordReader(stream, self._input.format_of(origin), origin, Mark())

    def _read_pipes(self) -> Iterator[Step]:
        for pipe, reader in list(self._pipes):
            while batch := reader.read(lambda: pipe.ended):  # noqa: B023 (called at once)
                yield batch
                if self._follow and self._paths:
                    break
            if pipe.ended and not batch:
                self._pipes.remove((pipe, reader))
                pipe.close()

    def _read_files(self, files: Listing, rotated: Listing) -> Iterator[Step]:
        """One round: what the open files hold now, then the other files. `rotated` ones are only finished."""
        listing = rotated | files
        self._seen = {path: stamp for path, stamp in self._seen.items() if path in listing}
        self._note_moves(listing)
        fresh = {
            path: stat
            for path, stat in listing.items()
            if _identity(stat) not in self._open and self._seen.get(path) != Stamp.of(stat) and stat.st_size
        }
        self._unread = {path: size for path, size in self._unread.items() if path in listing}
        self._unread |= {path: stat.st_size for path, stat in fresh.items() if path in files}
        self._total = sum(self._unread.values())
        for identity in list(self._open):
            yield from self._drain(identity)
        for path, stat in fresh.items():
            try:
                if _identity(stat) not in self._open:
                    yield from self._begin(path, stat, only_known=path not in files)
            except (InputError, OSError) as error:
                problem = (
                    error if isinstance(error, InputError) else f"{path} cannot be read: {error.strerror}"
                )
                if not self._follow:
                    raise InputError(str(problem)) from None
                if not isinstance(error, FileNotFoundError):
                    log.error("%s; it will be tried again when it changes", problem)
                self._seen[path] = Stamp.of(stat)
        self._ledger.prune()

    def _note_moves(self, listing: Listing) -> None:
        paths = {_identity(stat): path for path, stat in listing.items()}
        for identity, file in self._open.items():
            if file.path and (file.path not in listing or _identity(listing[file.path]) != identity):
                if file.stream.stat().st_nlink:
                    self._restarted.add(file.path)
                file.path = None
            file.path = file.path or paths.get(identity)
            file.reader.origin = file.path or file.reader.origin
        self._restarted &= {*listing, *(file.entry.first_path for file in self._open.values())}

    def _begin(self, path: str, stat: os.stat_result, only_known: bool) -> Iterator[Step]:
        stamp = Stamp.of(stat)
        entry = self._ledger.unchanged(path, stamp)
        if entry and entry.done:
            self._seen[path], self._unread[path] = stamp, 0
            return
        if self._follow and path.lower().endswith(ARCHIVES) and not is_settled(stat.st_mtime):
            return
        with ExitStack() as unless_opened:
            stream = unless_opened.enter_context(closing(FileStream(path, self._input.encoding)))
            if self._follow and _identity(stream.stat()) != _identity(stat):
                return  # rotated since it was listed
            try:
                entry = entry or (yield from self._recognise(stream, stat, only_known))
                if entry is None:
                    return
                self._open[_identity(stat)] = yield from OpenFile.at(entry, stream, self._input)
            except RewrittenError:
                if self._follow:
                    return
                raise InputError(_rewritten(path)) from None
            unless_opened.pop_all()
        self._restarted.discard(path)
        yield from self._drain(_identity(stat))
        if len(self._open) > MAX_OPEN:
            self._release(min(self._open, key=lambda identity: self._open[identity].active))

    def _recognise(
        self, stream: FileStream, stat: os.stat_result, only_known: bool
    ) -> Generator[None, None, Entry | None]:
        """Where to start in a file, or None if it is not to be read now."""
        path, stamp = stream.path, Stamp.of(stat)

        def is_own(entry: Entry) -> bool:
            return entry.stamp.inode == stamp.inode or entry.path == path

        # After a rotation, the new file is new even if it begins with the very same lines.
        alike = [e for e in self._ledger.alike(stream) if e.first_path != path or path not in self._restarted]
        # A log may have been read a little past the point at which it was copied before being emptied.
        trails = [e for each in alike for e in self._rotated.get(each.key, ()) if each.first_path != path]
        match, short = yield from furthest_match(stream, [*trails, *sorted(alike, key=is_own)])
        if self._follow and short and not is_settled(stat.st_mtime) and not all(map(is_own, alike)):
            since = self._copying.setdefault(path, time.monotonic())
            if time.monotonic() - since < PATIENCE:
                return None
        self._copying.pop(path, None)
        if match is None:
            if only_known:
                self._seen[path] = stamp
                return None
            return Entry(self._ledger.new_key(path), path, path, stamp, Mark())
        in_use = any(file.entry.key == match.key for file in self._open.values())
        key = match.key if match in alike and is_own(match) and not in_use else self._ledger.new_key(path)
        if match.path != path:
            log.info("%s begins with the %d lines already read from %s", path, match.mark.lines, match.path)
        entry = replace(match, key=key, path=path, stamp=stamp, done=False)
        self._ledger.put(entry)
        return entry

    def _drain(self, identity: Identity) -> Iterator[Step]:
        """Read an open file as far as it reaches now, so that a busy one does not starve the others."""
        file = self._open[identity]
        stat = file.stream.stat()
        size, path = stat.st_size, file.path or file.entry.path
        try:
            while True:
                batch = file.read(self._follow)
                self._unread[path] = max(0, size - file.stream.tell()) + file.reader.waiting
                if batch:
                    self._ledger.put(file.entry)
                    yield batch
                if file.reader.drained or (
                    self._follow and not file.stream.is_archive and file.stream.tell() > size
                ):
                    break
        except RewrittenError:
            if not self._follow:
                raise InputError(_rewritten(path)) from None
            self._rotated = {file.entry.key: list(file.trail), **dict(list(self._rotated.items())[:MAX_OPEN])}
            if file.stream.stat().st_size < file.stream.tell():
                self._restarted.add(path)
            self._open.pop(identity).stream.close()
            return
        except (InputError, OSError):
            self._open.pop(identity).stream.close()
            raise
        left = file.path is None and time.monotonic() - file.active > PATIENCE
        if not self._follow or file.stream.is_archive or left:
            self._release(identity)

    def _release(self, identity: Identity) -> None:
        file = self._open.pop(identity)
        if file.path:
            self._seen[file.path] = file.entry.stamp
        file.stream.close()


def _identity(stat: os.stat_result) -> Identity:
    return stat.st_dev, stat.st_ino


def _rewritten(path: str) -> str:
    return f"{path} was rewritten while it was being read: run again once it is finished"
