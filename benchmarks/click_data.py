"""Click streams for benchmarks, as columns of keys, items and times in order of time."""

import gzip
from typing import NamedTuple

import numpy as np

from streamw2v.batch import offsets_of


class Clicks(NamedTuple):
    keys: np.ndarray
    items: np.ndarray
    times: np.ndarray

    def part(self, which):
        return Clicks(*(column[which] for column in self))

    def write(self, path):
        rows = zip(*(column.tolist() for column in self), strict=True)
        path.write_text("key,item,time\n" + "".join(f"u{key},i{item},{time}\n" for key, item, time in rows))
        return path

    def sessions(self, gap):
        """Lists of two or more items, in the order in which they end."""
        keys, items, times = self.part(np.lexsort((self.times, self.keys)))
        ends = np.flatnonzero((np.diff(keys, append=-1) != 0) | (np.diff(times, append=0) > gap)) + 1
        names = [f"i{item}" for item in items.tolist()]
        spans = np.column_stack((np.append(0, ends[:-1]), ends))[np.argsort(times[ends - 1], kind="stable")]
        return [names[start:end] for start, end in spans.tolist() if end - start > 1]


def shop(items, events, seed=0):
    """Visitors who each keep to a shelf of 20 items, or to its aisle of 200, and now and then stray anywhere.

    Shelves and the items on them are popular by Zipf's law, and a visit has five clicks on average.
    """
    rng = np.random.default_rng(seed)

    def zipf(size, count):
        weights = 1 / np.arange(2, size + 2) ** 0.9
        return rng.choice(size, count, p=weights / weights.sum())

    lengths = rng.geometric(0.2, events // 5)
    visit = np.repeat(np.arange(len(lengths)), lengths)
    shelves = rng.permutation(items // 20)
    shelf, chance = shelves[zipf(len(shelves), len(lengths))][visit], rng.random(len(visit))
    shelf = np.where(chance < 0.3, shelf // 10 * 10 + rng.integers(10, size=len(visit)), shelf)
    shelf = np.where(chance < 0.1, shelves[zipf(len(shelves), len(visit))], shelf)
    elapsed = np.cumsum(rng.integers(5, 120, len(visit)))
    began = 1_700_000_000 + rng.integers(30 * 86400, size=len(lengths)) - elapsed[offsets_of(lengths)[:-1]]
    keys = rng.integers(len(lengths) // 3, size=len(lengths))[visit]
    clicks = Clicks(keys, shelf * 20 + zipf(20, len(visit)), began[visit] + elapsed)
    return clicks.part(np.argsort(clicks.times, kind="stable"))


def contacts(path):
    """A gzipped `src dst time` file, read as each sender's clicks on other people."""
    with gzip.open(path) as file:
        clicks = Clicks(*np.loadtxt(file, np.int64).T)
    clicks = clicks.part(clicks.keys != clicks.items)
    return clicks.part(np.argsort(clicks.times, kind="stable"))
