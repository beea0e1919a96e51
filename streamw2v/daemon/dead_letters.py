"""The files that keep rejected records, one JSON object a line."""

import json
import logging
import os
import re
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from streamw2v.batch import Batch, Reject, Spans
from streamw2v.model import StreamingModel
from streamw2v.model.vocabulary import digests_of
from streamw2v.snapshots.disk import replace_file, sync

log = logging.getLogger(__name__)

FILE_BYTES = 16 << 20
RECORD_BYTES = 16 << 10
_UNWRITTEN_LINES = 10_000
_PRIVATE = 0o600  # they hold raw records
_ERASED = {"record": None, "detail": "erased by `streamw2v forget`"}
_WORDS = r"\w+", r"[^\s\ufffd]+", r'[^\s\ufffd",;]+', r'[^"]+'  # how each format would find its tokens


class DeadLetters:
    """Entry `n` is a model's n-th reject, so a snapshot's total tells which entries it covers."""

    def __init__(self, folder: Path, model: StreamingModel | None = None) -> None:
        """A record that names a token which `model` has forgotten is kept without its text."""
        self._banned = model.vocabulary.state()["banned"] if model else ()
        self.path = folder / "rejected.jsonl"
        self.causes: Counter[str] = Counter()  # ahead of the model's own while batches are held back
        self._older = folder / "rejected.1.jsonl"
        self._causes_told: set[str] = set()
        self._unwritten: list[bytes] = []
        self._lock = Lock()

    def rewind(self, counted: Counter[str]) -> None:
        """Drop the entries that a model has not `counted`, whose records are about to be read again."""
        self.causes = counted.copy()
        for path in self._files():
            _cut(path, counted.total())

    def add(self, batch: Batch, rejects: Sequence[Reject]) -> None:
        """Keep these records, and warn of the first of each cause. A full disk does not stop training."""
        if not rejects:
            return
        for record, cause, detail in rejects:
            if cause not in self._causes_told:
                self._causes_told.add(cause)
                log.warning("Rejected %s: %s. Such records go to %s", batch.locate(record), detail, self.path)
        first = self.causes.total() + 1
        self.causes.update(reject.cause for reject in rejects)
        lines = [_line(self._entry(n, batch, reject)) for n, reject in enumerate(rejects, first)]
        with self._lock:
            failing = bool(self._unwritten)
            self._unwritten += lines
            try:
                self._write()
            except OSError as error:
                del self._unwritten[:-_UNWRITTEN_LINES]
                if not failing:
                    log.error("Cannot write %s, so its entries wait in memory: %s", self.path, error.strerror)

    def flush(self) -> None:
        """Make all entries durable, or raise. Any thread may call it."""
        with self._lock:
            self._write()
            for path in self._files():
                sync(path)

    def erase(self, tokens: Sequence[str]) -> None:
        """Remove the text of every record that could hold one of `tokens`, and keep its position and cause.

        They could not be parsed, so only a token's ASCII letters and digits are sure to look the same.
        """
        skeletons = [re.findall("[a-z0-9]+", token.lower()) for token in tokens]
        for path in self._files():
            entries = list(filter(None, map(_parse, path.read_bytes().splitlines(keepends=True))))
            for entry in entries:
                text = f"{entry['record']} {entry['detail']}".replace("\0", "").lower()
                if any(all(part in text for part in skeleton) for skeleton in skeletons):
                    entry.update(_ERASED)
            replace_file(path, b"".join(map(_line, entries)), _PRIVATE)

    def _entry(self, n: int, batch: Batch, reject: Reject) -> dict[str, Any]:
        record = batch.records.at(reject.record)
        entry = {
            "n": n,
            "time": int(time.time()),
            "position": batch.locate(reject.record),
            "cause": reject.cause,
            "detail": reject.detail,
            "record": record[:RECORD_BYTES].decode(errors="backslashreplace"),
            "truncated": len(record) > RECORD_BYTES,
        }
        return entry | _ERASED if len(self._banned) and self._names_banned(record[:RECORD_BYTES]) else entry

    def _names_banned(self, record: bytes) -> bool:
        text = record.decode(errors="replace")
        words = {word for pattern in _WORDS for word in re.findall(pattern, f"{text} {text.lower()}")}
        found = digests_of(Spans.of([word.encode() for word in words]))
        return bool(np.isin(found, self._banned).any())

    def _write(self) -> None:
        while lines := self._unwritten:
            self.path.touch(_PRIVATE)
            size = self.path.stat().st_size
            fitting = bisect_right(list(accumulate(map(len, lines))), FILE_BYTES - size)
            try:
                with self.path.open("ab") as file:
                    file.writelines(lines[:fitting])
            except OSError:
                os.truncate(self.path, size)
                raise
            del lines[:fitting]
            if lines:
                self.path.replace(self._older)

    def _files(self) -> Iterator[Path]:
        return filter(Path.is_file, (self._older, self.path))


def _cut(path: Path, last: int) -> None:
    """End a file with a whole entry, numbered `last` at most."""
    content = path.read_bytes()
    end = len(content)
    while end:
        start = content.rfind(b"\n", 0, end - 1) + 1
        entry = _parse(content[start:end])
        if entry and entry["n"] <= last:
            break
        end = start
    os.truncate(path, end)


def _line(entry: dict[str, Any]) -> bytes:
    return json.dumps(entry, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def _parse(line: bytes) -> dict[str, Any] | None:
    """None for a line that a crash cut short."""
    try:
        return dict(json.loads(line)) if line.endswith(b"\n") else None
    except ValueError:
        return None
