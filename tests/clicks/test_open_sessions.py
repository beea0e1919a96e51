import random
import time
from itertools import pairwise

import numpy as np
import pytest

from streamw2v.batch import Spans
from streamw2v.config import SessionsConfig
from streamw2v.model.open_sessions import OpenSessions

NOON = 1_700_000_000


def add(held, events):
    keys, items, times = zip(*events, strict=True)
    held.add(np.array(keys, np.uint64), Spans.of([item.encode() for item in items]), np.array(times, float))
    return held


def holding(events, **settings):
    return add(OpenSessions(SessionsConfig(**{"gap": 100} | settings)), events)


def sessions(closed):
    """Those of more than one event."""
    items, spans = (closed.items.strings(), pairwise(closed.offsets)) if closed else ([], [])
    return [items[start:end] for start, end in spans if end - start > 1]


def crowd(moment):
    """Lone visitors who move the stream's clock."""
    return [(10**12 + moment + n * 10**10, "-", moment) for n in range(20)]


@pytest.fixture
def wait(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    return lambda seconds: now.insert(0, now[0] + seconds)


@pytest.mark.parametrize("order", ["time", "key", "partition", "random"])
def test_sessions_follow_each_keys_own_times_in_any_order_of_arrival(order):
    rng = random.Random(0)
    events = [(rng.randrange(30), f"i{n}", NOON + rng.uniform(0, 5000)) for n in range(2000)]
    expected, last = [], None
    for key, item, moment in sorted(events, key=lambda event: event[::2]):
        if not last or key != last[0] or moment - last[1] > 100:
            expected.append([])
        expected[-1].append(item)
        last = key, moment
    rank = {"time": lambda e: e[2], "key": lambda e: e[0], "partition": lambda e: (e[0] % 3, e[2])}
    events.sort(key=rank.get(order, lambda _: 0))
    held = holding(events[:1])
    for start in range(1, 2000, 97):
        assert add(held, events[start : start + 97]).close_excess() is None
    closed = held.close_all()
    assert sorted(sessions(closed)) == sorted(items for items in expected if len(items) > 1)
    assert (len(closed.offsets) - 1, len(held)) == (len(expected), 0)


def test_event_time_closes_sessions_that_it_has_left_behind():
    held = holding([(1, "a", NOON), (1, "b", NOON), (2, "c", NOON + 150), *crowd(NOON + 200)])
    assert sessions(held.close_quiet()) == [["a", "b"]]
    assert sessions(add(held, [(2, "d", NOON + 240), *crowd(NOON + 330)]).close_quiet()) == []
    assert sessions(add(held, crowd(NOON + 350)).close_quiet()) == [["c", "d"]]


@pytest.mark.parametrize(("absurd", "count"), [(0, 50), (NOON + 10**6, 6), (9e10, 50)])
def test_absurd_times_close_nobody_else(wait, absurd, count):
    held = holding([*crowd(NOON), (1, "a", NOON), *[(9, "x", absurd)] * count])
    held.close_quiet()
    wait(50)
    add(held, [(1, "lost", absurd), *crowd(NOON + 50)]).close_quiet()
    assert ["a", "b"] in sessions(add(held, [(1, "b", NOON + 60)]).close_all())


def test_a_late_partition_and_the_first_visitor_after_a_lull_keep_their_sessions():
    held = holding(crowd(NOON))
    held.close_quiet()
    for step in range(5):
        now = NOON + 5000 + 60 * step
        add(held, [(2, f"early{step}", now), *crowd(now), (1, f"late{step}", now - 7200)]).close_quiet()
    assert sessions(held.close_all()) == [[f"{name}{n}" for n in range(5)] for name in ("early", "late")]


def test_without_times_uptime_closes_sessions_and_downtime_does_not(wait):
    held = holding([(1, "b", np.nan), (2, "x", np.nan), (1, "a", np.nan)])
    wait(60)
    state = add(held, [(2, "y", np.nan)]).state()
    wait(10_000)
    held = OpenSessions(SessionsConfig(gap=100))
    held.restore(state)
    assert held.close_quiet() is None
    wait(50)
    assert (sessions(held.close_quiet()), len(held)) == ([["b", "a"]], 2)


@pytest.mark.parametrize(
    "flood", [lambda n: (7, "bot"), lambda n: (10 + n // 2, "x"), lambda n: (7, "x" * 999)]
)
def test_a_flood_is_held_within_bounds_and_spares_a_live_session(flood):
    held, closed = holding([(1, "a", NOON)], max_events=2000), []
    for step in range(100):
        add(held, [*((*flood(step * 100 + n), NOON) for n in range(100)), (1, "a", NOON)])
        closed += sessions(held.close_excess())
        assert len(held) <= 2000
        assert len(held.state()["text"]) <= 2000 * 64
    closed += sessions(held.close_all())
    assert sum(map(len, closed)) == 10_101
    assert ["a"] * 101 in closed or len(flood(0)[1]) > 64
