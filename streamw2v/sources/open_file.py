"""One file that is being read."""

import time
from collections import deque
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import Self

from streamw2v.batch import Batch
from streamw2v.config import InputConfig
from streamw2v.sources.ledger import Entry, Stamp, opening_of
from streamw2v.sources.records import HEAD_BYTES, RecordReader
from streamw2v.sources.streams import FileStream, RewrittenError

SETTLE = 2.0  # seconds without a write after which an archive, a copy or a rotated file is taken for whole


class OpenFile:
    def __init__(self, stream: FileStream, reader: RecordReader, entry: Entry) -> None:
        self.stream, self.reader, self.entry = stream, reader, entry
        self.path: str | None = entry.path  # None once it is no longer among the files to read
        self.trail: deque[Entry] = deque(maxlen=256)  # its latest entries
        self.active = time.monotonic()  # when it last gave records

    @classmethod
    def at(cls, entry: Entry, stream: FileStream, input: InputConfig) -> Generator[None, None, Self]:
        """Go to the entry's mark, yielding now and then since that takes long in an archive."""
        mark = entry.mark
        stream.rewind()
        head = stream.read(min(mark.offset, HEAD_BYTES))
        stream.rewind()
        left = mark.offset - mark.loose
        while left:
            skipped = stream.skip(left)
            if not skipped:
                raise RewrittenError
            left -= skipped
            yield
        reader = RecordReader(
            stream, input.format_of(entry.path), entry.path, mark, head, stream.read(mark.loose)
        )
        return cls(stream, reader, entry)

    def read(self, follow: bool) -> Batch | None:
        """The next batch, after which `entry` holds the new position."""
        stat = self.stream.stat()
        # In a followed file, a line without an end is still being written, unless the file was rotated away.
        rotated = self.path is None or Path(self.path).name != Path(self.entry.first_path).name
        ended = not follow or self.stream.is_archive or (rotated and is_settled(stat.st_mtime))
        batch = self.reader.read(lambda: ended)
        if batch:
            self.active = time.monotonic()
            self.entry = replace(
                self.entry,
                path=self.path or self.entry.path,
                stamp=Stamp.of(stat),
                mark=self.reader.mark,
                opening=opening_of(self.reader.head),
                done=self.reader.drained and not self.reader.waiting,
            )
            self.trail.append(self.entry)
        return batch


def is_settled(modified: float) -> bool:
    return abs(time.time() - modified) > SETTLE
