"""Reads a batch of delimited or JSON records into a table, for the `edges` and `events` formats."""

import logging
from functools import lru_cache, partial

import numpy as np

from streamw2v.batch import Batch, Offsets, Reject, Spans
from streamw2v.errors import InputError
from streamw2v.formats.columns import SETTING, SKIP, Columns
from streamw2v.formats.fields import find_words, split
from streamw2v.formats.json_rows import JsonRows
from streamw2v.formats.layout import SAMPLE_ROWS, Layout, file_layout, message_doubt, message_layout
from streamw2v.formats.table import Table
from streamw2v.kernels.fields import BLANK, HASH, JSON, MALFORMED, PERCENT

log = logging.getLogger(__name__)

_FAULTS = {
    JSON: ("invalid_json", "it is not JSON: write each record as one object, on one line"),
    MALFORMED: (
        "invalid_csv",
        'it has a stray quote or a zero byte: write a quote within quotes as "", and check input.encoding',
    ),
}


class ColumnReader:
    """No batch changes how another is read: each batch of a file brings the file's first lines."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._json = JsonRows(columns)
        self._file_layout = lru_cache(maxsize=64)(partial(file_layout, columns))
        self._unsampled = SAMPLE_ROWS

    def read(self, batch: Batch) -> tuple[Table, Offsets]:
        """The batch's table, and how many delimited fields each of its rows had."""
        records, layout = batch.records, message_layout(self._columns)
        if batch.head:
            layout = self._file_layout(batch.head, batch.origin)
        else:
            self._sample_messages(records)
        if layout.question and 0 <= layout.start - batch.first_line < records.size:
            raise InputError(layout.question)
        if layout.start > batch.first_line:
            heading = np.arange(records.size) < layout.start - batch.first_line
            records = records._replace(ends=np.where(heading, records.starts, records.ends))
        table, widths = self._tabulate(records, layout)
        table.rejects += batch.rejects
        self._report_titles(table, batch, layout)
        if batch.head:
            first = records.data[records.starts[table.records]]
            marked = (first == HASH) | (first == PERCENT)
            table.reject(
                marked & (widths == len(layout.roles)),
                "comment",
                "it starts with # or %: quote that id, or put a space after the mark if it is a comment",
            )
            table.good &= ~marked
        table.reject(
            widths > len(layout.roles),
            "extra_fields",
            f"it has over {len(layout.roles)} fields: quote values that hold the delimiter, "
            f"or say what each is with {SETTING}, as in {self._columns.schema.example} (_ skips one)",
        )
        self._reject_headers(table, layout)
        return table, widths

    def _sample_messages(self, records: Spans) -> None:
        """What would stop a file only warns here, since one message must not stop a daemon."""
        count = min(self._unsampled, records.size)
        self._unsampled -= count
        if count and (question := message_doubt(self._columns, list(map(records.at, range(count))))):
            self._unsampled = 0
            log.warning("A message %s", question)

    def _tabulate(self, records: Spans, layout: Layout) -> tuple[Table, Offsets]:
        kept = [role for role in layout.roles if role != SKIP]
        buffer, widths = split(records, layout.delimiter, [role != SKIP for role in layout.roles])
        rows = np.flatnonzero(widths > BLANK)
        fields = {role: np.full(len(rows), -1) for role in self._columns.schema.names}
        fields |= {role: np.arange(len(rows)) * len(kept) + column for column, role in enumerate(kept)}
        if len(objects := np.flatnonzero(widths == JSON)):
            valid, values, places = self._json.read(records.take(objects), layout.roles)
            before, rows = len(rows) * len(kept), np.append(rows, objects[valid])
            order = np.argsort(rows, kind="stable")
            for role, at in places.items():
                fields[role] = np.append(fields[role], np.where(at < 0, -1, at + before))[order]
            buffer, rows, widths[objects[valid]] = buffer + values, rows[order], BLANK
        table = Table(buffer, fields, rows)
        for record in np.flatnonzero(widths < BLANK).tolist():
            table.rejects.append(Reject(record, *_FAULTS[widths[record]]))
        return table, widths[rows]

    def _report_titles(self, table: Table, batch: Batch, layout: Layout) -> None:
        for line, could_be_record in layout.titles:
            record = line - batch.first_line
            if not 0 <= record < batch.records.size:
                continue
            if could_be_record:
                detail = "it is taken for a title or header: if it is a record, put a header line above it"
                table.rejects.append(Reject(record, "header", detail))
            else:
                log.info("Skipping %s as a title", batch.locate(record))

    def _reject_headers(self, table: Table, layout: Layout) -> None:
        """Joined files have one at each seam, and a file that was piped into a topic has its own."""
        ids = self._columns.schema.ids
        if len(layout.headings) == len(ids):
            stray = find_words(table[ids[0]], layout.headings[0]) >= 0
            stray[stray] = find_words(table[ids[1]].take(stray), layout.headings[1]) >= 0
            table.reject(stray, "header", "it is a header among the records: leave it out")
