"""What has happened lately, for the dashboard: rates over time, tokens that arrived and tokens that moved."""

import time
from collections import deque
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Spans
from streamw2v.errors import InputError
from streamw2v.evaluation.drift import AMONG, Move, measure_drift
from streamw2v.vectors import Table, Vectors

_POINTS = 3600
_ARRIVALS = 48
_MOVERS = 6
_WINDOW_SECONDS = 300.0


class Point(NamedTuple):
    time: float
    tokens_per_second: float
    records_per_second: float
    lag: int | None
    loss: float | None


class _Mark(NamedTuple):
    """The most frequent tokens' vectors at one time."""

    time: float
    vectors: Vectors


class Activity:
    """One thread calls `count` and `observe`; any may read."""

    def __init__(self, from_empty: bool = False) -> None:
        self._points: deque[Point] = deque(maxlen=_POINTS)
        self._totals: tuple[float, int, int] | None = None
        self._digests = np.empty(0, np.uint64) if from_empty else None
        self._arrivals: dict[str, float] = {}
        self._marks: list[_Mark] = []  # the one compared with, the one that will take its place, the latest
        self._measured: tuple[list[_Mark], list[Move]] = [], []  # the moves between some marks
        self._window = 5.0  # it grows, so that a young process has something to show

    def count(
        self, at: float, tokens: int, records: int, lag: int | None = None, loss: float | None = None
    ) -> None:
        """Note the running totals at a time."""
        if self._totals is not None:
            seconds, new_tokens, new_records = np.subtract((at, tokens, records), self._totals).tolist()
            if seconds > 0 and new_tokens >= 0:  # not so after a rollback
                loss = loss if new_tokens else None
                self._points.append(Point(at, new_tokens / seconds, new_records / seconds, lag, loss))
        self._totals = at, tokens, records

    def observe(self, table: Table) -> None:
        """Compare the model's newest table with those before it."""
        now = time.time()
        self._note_arrivals(table.tokens, now)
        if not len(table):
            return
        watched = slice(AMONG)
        latest = _Mark(now, Vectors(Table(table.tokens.take(watched), table.vectors(watched).copy())))
        older, newer, _ = self._marks or [latest] * 3
        if now - newer.time >= self._window:
            older, newer, self._window = newer, latest, min(2 * self._window, _WINDOW_SECONDS)
        self._marks = [older, newer, latest]

    def points(self, since: float) -> list[dict[str, Any]]:
        return [point._asdict() for point in self._points.copy() if point.time > since]

    def arrivals(self, current: Vectors) -> list[dict[str, Any]]:
        """Newest first. Like `moves`, it names no token that has left `current`, which may be forgotten."""
        listed = current.has_index_for
        return [{"token": token, "time": at} for token, at in self._arrivals.items() if listed(token)]

    def moves(self, current: Vectors) -> dict[str, Any] | None:
        if not self._marks:
            return None
        (since, old), _, (_, new) = marks = self._marks
        measured, moved = self._measured
        if measured is not marks:
            try:
                moved = measure_drift(old, new, _MOVERS, neighbours=3).moved
            except InputError:  # another model has taken the folder's place
                return None
            self._measured = marks, moved
        tokens = [
            {
                "token": move.token,
                "distance": 1 - move.cosine,
                "was": list(filter(current.has_index_for, move.old_neighbours)),
                "now": list(filter(current.has_index_for, move.new_neighbours)),
            }
            for move in moved
            if current.has_index_for(move.token)
        ]
        return {"since": since, "tokens": tokens}

    def _note_arrivals(self, tokens: Spans, now: float) -> None:
        digests = _digests(tokens)
        order = np.argsort(digests)
        before, after = self._digests, digests[order]
        self._digests = after
        if before is None:
            return
        if len(before):
            order = order[before.take(np.searchsorted(before, after), mode="clip") != after]
        arrivals = dict.fromkeys(tokens.take(np.sort(order)[:_ARRIVALS]).strings(), now)
        earlier = [item for item in self._arrivals.items() if item[0] not in arrivals]
        self._arrivals = arrivals | dict(earlier[: _ARRIVALS - len(arrivals)])


def _digests(tokens: Spans) -> NDArray[np.uint64]:
    """Hash each token, eight bytes a pass. A set of a million strings would hold the GIL too long."""
    padded = np.concatenate([tokens.data, np.zeros(8, np.uint8)])
    words = np.ndarray(len(tokens.data) + 1, "<u8", padded, strides=(1,))
    digests = (tokens.ends - tokens.starts).astype(np.uint64) << np.uint64(48)
    rows, places = np.arange(tokens.size), tokens.starts
    while len(rows):
        left = tokens.ends[rows] - places
        word = words[places] << (8 * np.maximum(8 - left, 0)).astype(np.uint64)
        mixed = (digests[rows] * np.uint64(0x9E3779B97F4A7C15) + word) * np.uint64(0xBF58476D1CE4E5B9)
        digests[rows] = mixed ^ (mixed >> np.uint64(32))
        rows, places = rows[left > 8], places[left > 8] + 8
    return digests
