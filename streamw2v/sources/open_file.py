"""One file that is being read."""

import os
import time
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Self

from streamw2v.batch import Batch
from streamw2v.config import InputConfig
from streamw2v.sources.ledger import Entry, Stamp, opening_of
from streamw2v.sources.records import HEAD_BYTES, RecordReader
from streamw2v.sources.streams import FileStream, RewrittenError

SETTLE = 2.0  # seconds without a change after which an archive, a copy or a rotated file is taken for whole


class OpenFile:
    def __init__(self, stream: FileStream, reader: RecordReader, entry: Entry, follow: bool) -> None:
        self.stream, self.entry, self.stat = stream, entry, stream.stat()
        self.listed = True  # it is still among the files to read, perhaps by another name
        self.warned = False
        self._reader, self._follow = reader, follow
        self._dry: tuple[Stamp, bool] | None = None  # the state in which it last ran dry

    @classmethod
    def at(
        cls, entry: Entry, stream: FileStream, input: InputConfig, follow: bool
    ) -> Generator[None, None, Self]:
        """Go to the entry's mark, yielding now and then since that takes long in an archive."""
        mark = entry.mark
        stream.rewind()
        head = stream.read(min(mark.offset, HEAD_BYTES))
        if opening_of(head) != entry.opening:
            raise RewrittenError
        stream.rewind()
        left = mark.offset - mark.loose
        while left:
            skipped = stream.skip(left)
            if not skipped:
                raise RewrittenError
            left -= skipped
            yield
        reader = RecordReader(stream, input.format_of(entry.path), mark, head, stream.read(mark.loose))
        return cls(stream, reader, entry, follow)

    @property
    def unread(self) -> int:
        """Bytes on disk, roughly."""
        return max(0, self.stat.st_size - self.stream.tell()) + self._reader.waiting

    def read(self) -> Iterator[Batch | None]:
        """What the file holds now, with `entry` kept in step. None stands for a change of that alone."""
        stream, reader = self.stream, self._reader
        self.stat = stream.stat()
        stamp, growing = Stamp.of(self.stat), self._follow and not stream.is_archive
        # In a followed file, a line without an end is still being written, unless the file was rotated away.
        stream.ended = not growing or (reader.waiting > 0 and is_settled(self.stat) and self._is_rotated())
        while self._dry != (stamp, stream.ended):
            batch = reader.read()
            done = reader.drained and not reader.waiting
            opening = opening_of(reader.head)
            self.entry = replace(
                self.entry, path=stream.name, stamp=stamp, mark=reader.mark, opening=opening, done=done
            )
            yield batch
            if reader.drained:
                self._dry = stamp, stream.ended
            elif growing and stream.tell() > stamp.size:
                return  # a busy file must not starve the others

    def _is_rotated(self) -> bool:
        return not self.listed or Path(self.stream.name).name != Path(self.entry.first_path).name


def quiet_for(stat: os.stat_result) -> float:
    """Seconds since the file was written to or renamed."""
    return abs(time.time() - stat.st_ctime)


def is_settled(stat: os.stat_result) -> bool:
    return quiet_for(stat) > SETTLE
