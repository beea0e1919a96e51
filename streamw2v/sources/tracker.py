"""Keeping up with a set of files as they grow, rotate, appear and vanish."""

import logging
import os
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from streamw2v.batch import Batch
from streamw2v.config import InputConfig
from streamw2v.errors import InputError
from streamw2v.sources.ledger import Entry, Ledger, Stamp, furthest_match
from streamw2v.sources.listing import Listing, is_named_after, list_files
from streamw2v.sources.open_file import OpenFile, is_settled, quiet_for
from streamw2v.sources.records import Mark
from streamw2v.sources.streams import FileStream, RewrittenError

log = logging.getLogger(__name__)

PATIENCE = 60.0  # seconds to wait for a copy to be finished, or for more lines in a file that has left
MAX_OPEN = 128

Identity = tuple[int, int]


class Tracker:
    """Its generators yield None now and then during long work, so that the caller can keep to a timeout."""

    def __init__(self, ledger: Ledger, input: InputConfig, follow: bool) -> None:
        self._ledger, self._input, self._follow = ledger, input, follow
        self.unread: dict[str, int] = {}  # bytes by path
        self.total = 0  # of those, when the round began
        self._listing: Listing = {}
        self._open: dict[Identity, OpenFile] = {}
        self._seen: dict[str, Stamp] = {}  # files that have no more to give while their stamp holds
        self._restarted: set[str] = set()  # paths whose file was seen to be rotated away or emptied
        self._copying: dict[str, float] = {}  # files that look like unfinished copies, and since when

    def read(self, files: Listing, rotated: Listing) -> Iterator[Batch | None]:
        """One round: what the open files hold now, then the others. `rotated` ones are only finished."""
        self._listing = listing = rotated | files
        self._note_moves()
        self._seen = {path: stamp for path, stamp in self._seen.items() if path in listing}
        fresh = {
            path: stat
            for path, stat in listing.items()
            if stat.st_size and self._seen.get(path) != Stamp.of(stat) and _identity(stat) not in self._open
        }
        self.unread = {path: size for path, size in self.unread.items() if path in listing}
        self.unread |= {path: stat.st_size for path, stat in fresh.items() if path in files}
        self.total = sum(self.unread.values())
        for identity in list(self._open):
            yield from self._drain(identity)
        for path, stat in fresh.items():
            with self._reporting(path, stat):
                yield from self._begin(path, stat, only_known=path not in files)
            if _identity(stat) in self._open:
                yield from self._drain(_identity(stat))
            if len(self._open) > MAX_OPEN:
                self._release(min(self._open, key=lambda identity: self._open[identity].stat.st_mtime))
        self._ledger.prune()

    def close(self) -> None:
        for identity in list(self._open):
            self._release(identity)

    def _note_moves(self) -> None:
        paths = {_identity(stat): path for path, stat in self._listing.items()}
        for identity, file in self._open.items():
            stat = self._listing.get(file.stream.name)
            if stat is None or _identity(stat) != identity:
                if file.listed and file.stream.stat().st_nlink:
                    self._restarted.add(file.stream.name)
                file.stream.name = paths.get(identity, file.stream.name)
            file.listed = identity in paths
        self._restarted &= {*self._listing, *(file.entry.first_path for file in self._open.values())}

    def _begin(self, path: str, stat: os.stat_result, only_known: bool) -> Iterator[None]:
        """Open a file at the place where its new part begins, if it is to be read now."""
        entry = self._ledger.unchanged(path, Stamp.of(stat), self._encoding(path))
        if _identity(stat) in self._open or (entry and entry.done):
            self._seen[path] = Stamp.of(stat)
            self.unread.pop(path, None)
            return
        with ExitStack() as unless_kept:
            stream = unless_kept.enter_context(closing(FileStream(path, self._encoding(path))))
            if _identity(stream.stat()) != _identity(stat):
                raise RewrittenError
            if self._follow and stream.is_archive and not is_settled(stat):
                return
            entry = entry or (yield from self._recognise(stream, stat, only_known))
            if entry:
                self._open[_identity(stat)] = yield from OpenFile.at(entry, stream, self._input, self._follow)
                self._restarted.discard(path)
                unless_kept.pop_all()

    def _encoding(self, path: str) -> str:
        """A file keeps the encoding that it was read in, unless the user names one."""
        known = "encoding" not in self._input.model_fields_set and self._ledger.latest(path)
        return known.encoding if known else self._input.encoding

    def _recognise(
        self, stream: FileStream, stat: os.stat_result, only_known: bool
    ) -> Generator[None, None, Entry | None]:
        """The entry to go on from, or None if the file is not to be read now."""
        path, stamp, encoding = stream.name, Stamp.of(stat), self._encoding(stream.name)

        def is_own(entry: Entry) -> bool:
            return entry.stamp.inode == stamp.inode or entry.path == path

        alike = [entry for entry in self._ledger.alike(stream) if self._may_continue(path, entry)]
        match, short_of = yield from furthest_match(stream, sorted(alike, key=is_own))
        originals = [entry for entry in short_of if entry.first_path != path]
        if self._follow and originals:
            waited = time.monotonic() - self._copying.setdefault(path, time.monotonic())
            if waited < PATIENCE and not is_settled(stat):
                return None
            # A log may have been read a little past the point at which it was copied.
            match, _ = yield from furthest_match(stream, [*self._ledger.earlier(originals), *alike])
        self._copying.pop(path, None)

        if match is None:
            if only_known:
                self._seen[path] = stamp
                return None
            return Entry(self._ledger.new_key(path), path, path, stamp, encoding, Mark())
        if match.path != path:
            log.info("Skipping the start of %s: it was read from %s", path, match.path)
        in_use = any(file.entry.key == match.key for file in self._open.values())
        key = match.key if is_own(match) and not in_use else self._ledger.new_key(path)
        return replace(match, key=key, path=path, stamp=stamp, encoding=encoding, done=False)

    def _may_continue(self, path: str, entry: Entry) -> bool:
        """False if the file at `path` is surely not the entry's, even though it may have the same lines."""
        if entry.first_path == path:
            return path not in self._restarted
        other = self._listing.get(entry.path) or list_files([entry.path]).get(entry.path)
        beside = other and other.st_ino == entry.stamp.inode != self._listing[path].st_ino
        return not beside or is_named_after(path, entry.first_path)

    def _drain(self, identity: Identity) -> Iterator[Batch]:
        file = self._open[identity]
        path, keep = file.stream.name, False
        with self._reporting(path, file.stat):
            for batch in file.read():
                self._ledger.put(file.entry)
                self.unread[path] = file.unread
                if batch:
                    yield batch
            quiet = quiet_for(file.stat) > PATIENCE
            keep = self._follow and not file.stream.is_archive and (file.listed or not quiet)
            if keep and quiet and file.unread and not file.warned:
                log.warning("The last line of %s is not learned until it has a line end", path)
                file.warned = True
        if file.listed and file.stream.stat().st_size < file.stream.tell():
            self._restarted.add(path)
        if not keep:
            self._release(identity)

    def _release(self, identity: Identity) -> None:
        file = self._open.pop(identity)
        self._seen.setdefault(file.stream.name, file.entry.stamp)
        if not file.unread:
            self.unread.pop(file.stream.name, None)
        file.stream.close()

    @contextmanager
    def _reporting(self, path: str, stat: os.stat_result) -> Iterator[None]:
        """A file that cannot be read stops a finite input. Of followed files, it holds up only itself."""
        self._seen.pop(path, None)
        try:
            yield
        except (RewrittenError, FileNotFoundError):
            if not self._follow:
                raise InputError(
                    f"{path} changed while it was being read: run again when it is done"
                ) from None
        except (InputError, OSError) as error:
            problem = f"{path} cannot be read: {error.strerror}" if isinstance(error, OSError) else str(error)
            if not self._follow:
                raise InputError(problem) from None
            log.error("%s; it will be tried again when it changes", problem)
            self._seen[path] = Stamp.of(stat)


def _identity(stat: os.stat_result) -> Identity:
    return stat.st_dev, stat.st_ino
