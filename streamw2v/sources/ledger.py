"""The positions of files. Each goes on from the furthest mark whose bytes it holds, whatever its name."""

import os
from collections import defaultdict, deque
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple, Self

from crc32c import crc32c

from streamw2v.batch import Positions
from streamw2v.sources.base import BATCH_BYTES
from streamw2v.sources.records import Mark
from streamw2v.sources.streams import FileStream

MAX_GONE = 1000  # positions kept of files that were deleted, moved or replaced

_PREFIX = "file:"
_OPENING_BITS = 12


class Stamp(NamedTuple):
    """While this stays the same, so does the file, and its content need not be checked."""

    inode: int
    size: int
    changed: int

    @classmethod
    def of(cls, stat: os.stat_result) -> Self:
        return cls(stat.st_ino, stat.st_size, stat.st_ctime_ns)


@dataclass(frozen=True)
class Entry:
    key: str
    path: str
    first_path: str  # where this content was first read, before any rotation or copying
    stamp: Stamp
    encoding: str  # marks count the bytes of UTF-8 that this gives
    mark: Mark
    opening: int = 0  # a checksum of the first bytes, to look the entry up by
    done: bool = False

    def to_json(self) -> dict[str, Any]:
        fields = {**vars(self), **vars(self.mark), "stamp": list(self.stamp)}
        del fields["key"], fields["mark"]
        return fields

    @classmethod
    def from_json(cls, key: str, value: dict[str, Any]) -> Self:
        fields = {**value, "stamp": Stamp(*value["stamp"])}
        mark = Mark(**{name: fields.pop(name) for name in vars(Mark())})
        return cls(key, mark=mark, **fields)


def opening_of(head: bytes) -> int:
    """Covers a power of two of bytes, so a few look-ups find all entries that a file may continue."""
    return crc32c(head[: 1 << min(len(head).bit_length() - 1, _OPENING_BITS)]) if head else 0


class Ledger:
    def __init__(self, positions: Positions) -> None:
        self._entries: dict[str, Entry] = {}
        self._by_opening: defaultdict[int, set[str]] = defaultdict(set)
        self._by_stamp: dict[Stamp, Entry] = {}
        self._by_path: dict[str, Entry] = {}  # the latest at each
        self._changes: Positions = {}
        self._recent: deque[Entry] = deque(maxlen=4096)
        self._prune_at = MAX_GONE
        stored = (Entry.from_json(key, value) for key, value in positions.items() if key.startswith(_PREFIX))
        for entry in sorted(stored, key=_age):
            self._add(entry)

    def latest(self, path: str) -> Entry | None:
        return self._by_path.get(path)

    def unchanged(self, path: str, stamp: Stamp, encoding: str) -> Entry | None:
        entry = self._by_stamp.get(stamp)
        return entry if entry and (entry.path, entry.encoding) == (path, encoding) else None

    def alike(self, stream: FileStream) -> list[Entry]:
        """The entries that open as this file does."""
        stream.rewind()
        head = stream.read(1 << _OPENING_BITS)
        openings = {opening_of(head[: 1 << bits]) for bits in range(_OPENING_BITS + 1)}
        keys = {key for opening in openings for key in self._by_opening.get(opening, ())}
        return [self._entries[key] for key in sorted(keys)]

    def earlier(self, entries: Iterable[Entry]) -> list[Entry]:
        """What these entries have lately been."""
        keys = {entry.key for entry in entries}
        return [entry for entry in self._recent if entry.key in keys]

    def new_key(self, path: str) -> str:
        keys = chain([_PREFIX + path], (f"{_PREFIX}{path}#{number}" for number in count(2)))
        return next(key for key in keys if key not in self._entries)

    def put(self, entry: Entry) -> None:
        if entry.mark.offset and entry != self._entries.get(entry.key):
            self._drop(entry.key)
            self._add(entry)
            self._recent.append(entry)
            self._changes[entry.key] = entry.to_json()

    def take_changes(self) -> Positions:
        changes, self._changes = self._changes, {}
        return changes

    def prune(self) -> None:
        """Forget all but the latest entries that no longer stand for the file at their path."""
        if len(self._entries) <= self._prune_at:
            return
        by_age = sorted(self._entries.values(), key=_age)
        gone = [each for each in by_age if self.latest(each.path) is not each or not Path(each.path).exists()]
        for entry in gone[:-MAX_GONE]:
            self._drop(entry.key)
            self._changes[entry.key] = None
        self._prune_at = len(self._entries) * 11 // 10

    def _add(self, entry: Entry) -> None:
        self._entries[entry.key] = self._by_stamp[entry.stamp] = self._by_path[entry.path] = entry
        self._by_opening[entry.opening].add(entry.key)

    def _drop(self, key: str) -> None:
        if entry := self._entries.pop(key, None):
            self._by_stamp.pop(entry.stamp, None)
            if self.latest(entry.path) is entry:
                del self._by_path[entry.path]
            self._by_opening[entry.opening].discard(key)
            if not self._by_opening[entry.opening]:
                del self._by_opening[entry.opening]


def _age(entry: Entry) -> int:
    return entry.stamp.changed


def furthest_match(
    stream: FileStream, entries: Iterable[Entry]
) -> Generator[None, None, tuple[Entry | None, list[Entry]]]:
    """The last of the furthest entries whose bytes the file holds, and those that it ends short of.

    This reads the file, and yields now and then so that the caller can keep to its timeout.
    """
    stream.rewind()
    match, offset, checksum = None, 0, 0
    entries = sorted(entries, key=lambda entry: entry.mark.offset)
    for index, entry in enumerate(entries):
        while offset < entry.mark.offset:
            data = stream.read(min(entry.mark.offset - offset, BATCH_BYTES))
            if not data:
                return match, entries[index:]
            offset, checksum = offset + len(data), crc32c(data, checksum)
            yield
        if checksum == entry.mark.checksum:
            match = entry
    return match, []
