"""Events that wait for their sessions to close."""

import time
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from streamw2v.batch import Ids, Offsets, Spans, offsets_of
from streamw2v.config import SessionsConfig
from streamw2v.kernels.vocabulary import pack
from streamw2v.model.parts import State, copy_into

Mask = NDArray[np.bool_]
Times = NDArray[np.float64]

_EVENT = np.dtype(
    [
        ("key", np.uint64),
        ("time", np.float64),
        ("clock", np.float64),  # the stream's clock when it arrived
        ("uptime", np.float64),  # the model's when it arrived
        ("length", np.int64),  # of its item
    ]
)
_ITEM_BYTES = 64  # longer items than this, on average, lower the number of events held
_AGREEING = 8  # events in a row that it takes to move the stream's clock
_FUTURE = 86400  # seconds ahead of this machine's clock from which a time is not believed
_SWEEPS = 16  # in a gap


class Closed(NamedTuple):
    """Session `i` is items `offsets[i]` up to `offsets[i + 1]`."""

    items: Spans
    offsets: Offsets


class _Grouped(NamedTuple):
    order: Offsets  # the events by key and then time
    bounds: Offsets  # where each session starts in that order, and where the last ends
    latest: Offsets  # each session's last event to arrive


class OpenSessions:
    """A log of events in order of arrival, which is only sorted into sessions when some are to close.

    So a session is made by its own key's times alone, in whatever order they came. Clocks only decide when to
    stop waiting for more. Items are held as text: they need no slot, and eviction cannot make them stale.
    """

    def __init__(self, config: SessionsConfig) -> None:
        self._gap, self._capacity = config.gap, config.max_events
        self._events: NDArray[Any] = np.empty(0, _EVENT)
        self._text = np.empty(0, np.uint8)
        self._size = self._text_size = 0
        self._recent: Times = np.zeros(_AGREEING)  # the last times to arrive
        self._clock = 0.0  # the latest time that the stream as a whole has reached
        self._started = time.monotonic()  # less earlier uptime, so that being down closes nothing
        self._swept = (-np.inf, -np.inf)  # clock and uptime
        self._caught_up = False

    def __len__(self) -> int:
        return self._size

    def items(self) -> Spans:
        offsets = offsets_of(self._events["length"][: self._size])
        return Spans.over(self._text[: self._text_size], offsets[:-1], offsets[1:])

    def add(self, keys: NDArray[np.uint64], items: Spans, times: Times) -> None:
        """An event without a time takes that of the event before it."""
        if not items.size:
            return
        times = np.concatenate((self._recent, times))
        times = times[np.maximum.accumulate(np.where(np.isnan(times), 0, np.arange(len(times))))]
        believed = np.where(times[1:] < time.time() + _FUTURE, times[1:], 0)
        agreed = sliding_window_view(believed, items.size).min(axis=0)
        events = self._append(items)
        events["key"], events["time"], events["uptime"] = keys, times[_AGREEING:], self._uptime()
        events["clock"] = np.maximum.accumulate(np.maximum(agreed, self._clock))
        self._recent, self._clock = times[-_AGREEING:].copy(), float(events["clock"][-1])

    def keep(self, which: Mask) -> None:
        """Drop all other events. Earlier `items` stay as they are."""
        events, items = self._events[: self._size].compress(which), self.items().take(which)
        self._text, self._size, self._text_size = np.empty(0, np.uint8), 0, 0
        copy_into(self._append(items), events)

    def close_all(self) -> Closed:
        sessions = self._group()
        return self._close(sessions, np.ones(len(sessions.latest), bool))

    def close_excess(self) -> Closed | None:
        """If too much is held, close the sessions that have been quiet longest, to free half the room."""
        load = max(self._size, self._text_size / _ITEM_BYTES) / self._capacity
        if load <= 1:
            return None
        sessions = self._group()
        sizes, room = np.diff(sessions.bounds), self._size / load / 2
        sizes[sizes > room / 2] = 0  # a bot goes first, rather than crowd everyone else out
        newest = np.argsort(-sessions.latest)
        closing = sizes == 0
        closing[newest] |= np.cumsum(sizes[newest]) > room
        return self._close(sessions, closing)

    def close_quiet(self) -> Closed | None:
        """Close the sessions that have had no event for a gap, if it is time to look.

        Call it only when all that has arrived is read, since a backlog can come in any order.
        """
        clock, uptime, gap = self._clock, self._uptime(), self._gap
        if not self._size or max(clock - self._swept[0], uptime - self._swept[1]) < gap / _SWEEPS:
            return None
        sessions, events = self._group(), self._events
        passed = events["time"][sessions.order[sessions.bounds[1:] - 1]] < clock - gap
        if self._caught_up:  # an old time is now a slow clock or a late partition, and more may follow
            passed &= events["clock"][sessions.latest] < clock - gap
        self._swept, self._caught_up = (clock, uptime), True
        closing = passed | (events["uptime"][sessions.latest] < uptime - gap)
        return self._close(sessions, closing) if closing.any() else None

    def wipe(self, slots: Ids) -> None:
        pass

    def state(self) -> State:
        return {
            "events": self._events[: self._size],
            "text": self._text[: self._text_size],
            "recent": self._recent,
            "clock": self._clock,
            "uptime": self._uptime() if self._size else 0,
            "caught_up": self._caught_up,
        }

    def restore(self, state: State) -> None:
        self._events, self._text, self._recent = (
            np.array(state[name]) for name in ("events", "text", "recent")
        )
        self._size, self._text_size = len(self._events), len(self._text)
        self._clock, self._caught_up = state["clock"], state["caught_up"]
        self._started = time.monotonic() - state["uptime"]

    def _uptime(self) -> float:
        return time.monotonic() - self._started

    def _append(self, items: Spans) -> NDArray[Any]:
        """Returns the new events, of which only the lengths are filled in."""
        lengths = items.ends - items.starts
        size, text_size = self._size + items.size, self._text_size + int(lengths.sum())
        self._events, self._text = _with_room(self._events, size), _with_room(self._text, text_size)
        events = self._events[self._size : size]
        events["length"] = lengths
        pack(items, self._text[self._text_size : text_size])
        self._size, self._text_size = size, text_size
        return events

    def _group(self) -> _Grouped:
        events = self._events[: self._size]
        # This is `np.lexsort((time, key))` at several times its speed, as times arrive nearly sorted.
        by_time = np.argsort(events["time"], kind="stable")
        keys = np.unique(events["key"], return_inverse=True)[1]
        ranked = np.sort(keys[by_time] << 32 | np.arange(self._size))
        order = by_time[ranked & 0xFFFFFFFF]
        opens = np.diff(ranked >> 32, prepend=-1) != 0
        opens[1:] |= np.diff(events["time"][order]) > self._gap
        starts = np.flatnonzero(opens)
        return _Grouped(order, np.append(starts, self._size), np.maximum.reduceat(order, starts))

    def _close(self, sessions: _Grouped, closing: Mask) -> Closed:
        """Take some sessions out, in the order in which they went quiet."""
        sizes = np.diff(sessions.bounds)
        chosen = np.flatnonzero(closing)
        chosen = chosen[np.argsort(sessions.latest[chosen])]
        offsets = offsets_of(sizes[chosen])
        places = np.repeat(sessions.bounds[chosen] - offsets[:-1], sizes[chosen]) + np.arange(offsets[-1])
        closed = Closed(self.items().take(sessions.order[places]), offsets)
        staying = np.empty(self._size, bool)
        staying[sessions.order] = np.repeat(~closing, sizes)
        self.keep(staying)
        return closed


def _with_room(array: NDArray[Any], size: int) -> NDArray[Any]:
    if size <= len(array):
        return array
    grown = np.empty(2 * size, array.dtype)
    copy_into(grown[: len(array)], array)  # assigning records is over ten times as slow
    return grown
