"""Records as columns of checked fields."""

import re
import unicodedata
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import MAX_TOKEN_BYTES, Batch, Offsets, Reject, Spans
from streamw2v.formats.columns import SETTING
from streamw2v.formats.fields import numbers

Mask = NDArray[np.bool_]

_SURROGATE = re.compile("[\ud800-\udfff]")


class Table:
    """A row for each record, with an NFC field for each role, and the rows rejected so far."""

    def __init__(self, buffer: bytes, fields: Mapping[str, Offsets], records: Offsets) -> None:
        """`fields[role][row]` counts among the zero-terminated fields in `buffer`; -1 is an empty one."""
        self.records = records
        self.good = np.ones(len(records), bool)
        self.rejects: list[Reject] = []
        self._fields = fields
        garbled = []
        if not buffer.isascii():
            text = unicodedata.normalize("NFC", buffer.decode(errors="surrogateescape"))
            try:
                buffer = text.encode()
            except UnicodeEncodeError:
                buffer = text.encode(errors="surrogateescape")
                garbled = [at for at, field in enumerate(text.split("\0")) if _SURROGATE.search(field)]
        self._data = np.frombuffer(buffer, np.uint8)
        ends = np.flatnonzero(self._data == 0)
        self._starts, self._ends = np.append(0, ends + 1), np.append(ends, len(buffer))
        self._garbled = np.zeros(len(self._ends), bool)
        self._garbled[garbled] = True

    def __getitem__(self, role: str) -> Spans:
        return Spans.over(self._data, self._starts[self._fields[role]], self._ends[self._fields[role]])

    def has(self, role: str) -> Mask:
        fields = self[role]
        return fields.ends > fields.starts

    def swap(self, rows: Mask, role: str, other: str) -> None:
        ours, theirs = self._fields[role], self._fields[other]
        ours[rows], theirs[rows] = theirs[rows], ours[rows]

    def reject(self, rows: Mask, cause: str, detail: str) -> None:
        """Turn down those of `rows` that no earlier check has."""
        if rows.any():
            refused = self.records[rows & self.good].tolist()
            self.rejects += [Reject(record, cause, detail) for record in refused]
            self.good &= ~rows

    def check_ids(self, role: str, rows: Mask | bool = True) -> None:
        fields = self[role]
        sizes = fields.ends - fields.starts
        self.reject(
            rows & (sizes == 0),
            "missing_field",
            f"it has no {role}: check the delimiter, or name its column or field as {role}=NAME in {SETTING}",
        )
        self.reject(
            rows & self._garbled[self._fields[role]],
            "invalid_utf8",
            f"its {role} is neither UTF-8 text nor a number: set input.encoding, or check {SETTING}",
        )
        self.reject(
            rows & (sizes > MAX_TOKEN_BYTES),
            "oversized_id",
            f"its {role} is over {MAX_TOKEN_BYTES} bytes: shorten it, or check {SETTING}",
        )

    def times(self) -> NDArray[np.float64]:
        """Seconds since 1970, or NaN where a row has none."""
        times = numbers(self["time"], as_times=True)
        self.reject(
            np.isnan(times) & self.has("time"),
            "bad_time",
            "its time is not seconds or milliseconds since 1970, nor like 2024-01-31 or 2024-01-31T12:00Z: "
            f"write it so, or skip that column with {SETTING}",
        )
        return times


def or_message_times(times: NDArray[np.float64], batch: Batch, records: Offsets) -> NDArray[np.float64]:
    """The times of some records, with their Kafka messages' timestamps for those that are NaN."""
    if batch.times is None:
        return times
    stamps = batch.times[records]
    return np.where(np.isnan(times) & (stamps >= 0), stamps / 1000, times)
