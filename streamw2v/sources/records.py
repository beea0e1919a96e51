"""Cutting a stream into batches of records."""

import codecs
import re
from dataclasses import dataclass, replace

import numpy as np
from crc32c import crc32c

from streamw2v.batch import MAX_RECORD_BYTES, Batch, Reject, Spans
from streamw2v.config.input import Format
from streamw2v.kernels.lines import count_breaks, find_records
from streamw2v.kernels.masks import BLOCK
from streamw2v.sources.base import BATCH_BYTES
from streamw2v.sources.streams import Stream

HEAD_BYTES = 1 << 16

# Where a very long line may be cut. The records of other formats cannot be.
_GAPS = {"tokens": [b" ", b"\t"], "text": [gap.encode() for gap in " \t。，,."]}
_OVERSIZED = Reject(
    0,
    "oversized_record",
    f"over {MAX_RECORD_BYTES >> 20} MB without a break: split it, or check input.format",
)


@dataclass(frozen=True)
class Mark:
    """A place in a stream, after all that has been handed out."""

    offset: int = 0
    checksum: int = 0  # of all bytes before it
    lines: int = 0  # whole records before it
    mid_line: bool = False  # some text of the present line has been handed out
    loose: int = 0  # bytes of a last token or record that only the end of the file ended
    skipping: bool = False  # it is within an oversized record


def whole_records(data: bytes, quoted: bool, final: bool) -> tuple[Spans, int]:
    """The records that have a line end, and the size of them all."""
    view = np.frombuffer(data, np.uint8)
    room = count_breaks(view) + BLOCK
    starts, ends = np.empty(room, np.int64), np.empty(room, np.int64)
    count, size = find_records(view, quoted, final, starts, ends)
    return Spans.over(data, starts[:count], ends[:count]), size


def _batch_bytes(head: bytes) -> int:
    """Wide and escaped letters get larger batches, so that a batch's fixed costs fall on as many tokens."""
    characters = len(head.decode(errors="replace")) - 5 * head.count(b"\\u")
    return BATCH_BYTES * min(round(max(len(head), 1) / max(characters, 1)), 4)


def _line_size(data: bytes) -> int:
    end = re.search(b"\r?\n|\r(?=.)", data)
    return end.end() if end else 0


class RecordReader:
    """Each batch depends only on the mark and the stream's bytes, so a resumed run gets the same ones."""

    def __init__(
        self, stream: Stream, format: Format, mark: Mark, head: bytes = b"", loose: bytes = b""
    ) -> None:
        """`stream` stands at `mark`. `head` is how it begins; `loose` is the `mark.loose` bytes just read."""
        self.mark, self.head = mark, head
        self._batch_bytes = _batch_bytes(head)
        self.drained = False  # no further batch can be made until the stream has more
        self._stream, self._loose, self._buffer = stream, loose, b""
        self._quoted, self._gaps = format == "csv", _GAPS.get(format, [])
        self._break = re.compile(b"|".join(map(re.escape, [b"\n", b"\r", *self._gaps])))

    @property
    def waiting(self) -> int:
        """Bytes of an unfinished line."""
        return len(self._buffer)

    def read(self) -> Batch | None:
        """The next batch, or None if there is none yet."""
        window = self._batch_bytes
        while True:
            wanted = window - len(self._buffer)
            if wanted > 0:
                self._buffer += self._stream.read(wanted)
            self.drained = len(self._buffer) < window
            batch = self._cut(self._buffer[:window], final=self.drained and self._stream.ended)
            if batch or self.drained:
                return batch
            window = min(4 * window, MAX_RECORD_BYTES + 2)

    def _cut(self, data: bytes, final: bool) -> Batch | None:
        if not data:
            return None
        if self.mark.skipping:
            found = self._break.search(data)
            self.drained &= not found
            return self._hand_out(
                Spans.of([b""]), found.start() if found else len(data), 0, skipping=not found
            )

        # A last line without an end was taken for whole. If it has grown, what was cut comes again.
        again = b"" if self._break.match(data) else self._loose
        data = again + data if again else data
        full = len(data) >= MAX_RECORD_BYTES + 2
        records, size = whole_records(data + b"\n" if final else data, self._quoted, final)
        if full and not size:  # a quote that is never closed is a plain character
            records, size = whole_records(data[: _line_size(data)], False, True)
        if final:
            rest = b"" if data.endswith((b"\n", b"\r")) else data[records.starts[-1] :]
            if data.endswith(b"\n"):
                records = records.take(slice(-1))
            loose = rest[self._after_last_gap(rest) :]
            return self._hand_out(records, len(data) - len(again), records.size - bool(rest), loose)
        if size > len(again):
            return self._hand_out(records, size - len(again), records.size)
        if len(data) >= BATCH_BYTES and (size := self._after_last_gap(data)):
            piece = Spans.of([data[:size].removeprefix(codecs.BOM_UTF8)])
            return self._hand_out(piece, size - len(again), 0)
        if full:
            batch = self._hand_out(Spans.of([b""]), len(data) - len(again) - 1, 0, skipping=True)
            return replace(batch, rejects=[_OVERSIZED])
        return None

    def _after_last_gap(self, data: bytes) -> int:
        return max((at + len(gap) for gap in self._gaps if (at := data.rfind(gap)) >= 0), default=0)

    def _hand_out(
        self, records: Spans, size: int, lines: int, loose: bytes = b"", skipping: bool = False
    ) -> Batch:
        before, taken = self.mark, memoryview(self._buffer)[:size]
        self._buffer, self._loose = self._buffer[size:], loose
        if len(self.head) < HEAD_BYTES:
            self.head += taken[: HEAD_BYTES - len(self.head)]
            self._batch_bytes = _batch_bytes(self.head)
        mid_line = records.size > lines and bool(records.at(-1).strip() or (before.mid_line and not lines))
        checksum = crc32c(taken, before.checksum)
        self.mark = Mark(before.offset + size, checksum, before.lines + lines, mid_line, len(loose), skipping)
        place = f"{self._stream.name} {'row' if self._quoted else 'line'}"
        head = self.head.removeprefix(codecs.BOM_UTF8)
        if len(self.head) == HEAD_BYTES:
            head = head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1] or head
        return Batch(
            records,
            lambda record: f"{place} {before.lines + record + 1}",
            origin=self._stream.name,
            head=head,
            first_line=before.lines,
            continues=before.mid_line and bool(self._gaps),
        )
