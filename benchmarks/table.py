"""One Markdown table of every call and interface, on small and large inputs, beside a baseline.

python -m benchmarks.table CORPUS [--only PART...] [--match PATTERN] [--scale SHARE]

CORPUS has one record a line, split on spaces; a few million tokens are enough. All else is generated.
A time is the median of the runs that fit in 0.3 s, or of one. Commands are whole processes, as are their
baselines unless those are "in memory". A speed-up is the baseline's time over ours, and growth is our large
time over our small. Bold marks what is over a tenth slower than its baseline, or grows over a tenth more than
both its input and its baseline.
"""

import re
import statistics
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import table_files, table_http, table_learning, table_queries
from benchmarks.common import parser, seconds
from benchmarks.table_inputs import Inputs
from examples.kafka.broker import Broker

SMALL = 0.01
ENOUGH_SECONDS, MOST_RUNS = 0.3, 31
NOISE = 1.1

# name: what yields its rows, and the size of its input. Those that start the broker come last.
PARTS = {
    "queries": (table_queries.queries, "words"),
    "live": (table_queries.live, "words"),
    "evaluation": (table_queries.evaluation, "words"),
    "http": (table_http.routes, "words"),
    "snapshots": (table_files.snapshots, "words"),
    "index": (table_queries.index, "file_words"),
    "exports": (table_files.exports, "file_words"),
    "imports": (table_files.imports, "file_words"),
    "formats": (table_learning.formats, "tokens"),
    "cluster": (table_learning.cluster, "tokens"),
    "senses": (table_learning.senses, "tokens"),
    "text": (table_learning.text, "tokens"),
    "subwords": (table_learning.subwords, "tokens"),
    "clicks": (table_learning.clicks, "events"),
    "graphs": (table_learning.graphs, "edges"),
    "feed": (table_files.feed, "file_words"),
}
COLUMNS = ["Call", "Interface", "Small", "Large", "Growth", "Baseline", "Small", "Large", "Speed-ups"]


def typical_seconds(action):
    times = []
    while sum(times) < ENOUGH_SECONDS and len(times) < MOST_RUNS:
        times.append(seconds(action))
    return statistics.median_low(times)


def measure(rows, pattern, warm):
    """Our time and the baseline's, by call, interface and the baseline's name."""
    times, once = {}, cache(typical_seconds)
    for call, interface, action, baseline in rows:
        if re.search(pattern, f"{call} {interface}"):
            if warm:
                action()  # which may compile
            times[call, interface, baseline.name] = typical_seconds(action), once(baseline.action)
    return times


def figure(number):
    """Two significant digits, or all that stand before the point."""
    return f"{number:,.0f}" if number >= 10 else f"{number:.2g}"


def duration(time):
    unit, size = next(pair for pair in [("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 0)] if time >= pair[1])
    return f"{figure(time / (size or 1e-9))} {unit}"


def ratio(number, is_bad):
    return f"**{figure(number)}**" if is_bad else figure(number)


def show(*cells):
    print("|", " | ".join([*cells, *[""] * (len(COLUMNS) - len(cells))]), "|", flush=True)


def show_part(name, small, large, pattern):
    rows, size = PARTS[name]
    if not (on_small := measure(rows(small), pattern, warm=True)):
        return
    on_large = measure(rows(large), pattern, warm=False)
    few, many = getattr(small, size), getattr(large, size)
    show(f"**{name}**", size.removeprefix("file_"), f"{few:,}", f"{many:,}", figure(many / few))
    for key in on_small:
        (call, interface, baseline), (ours, theirs) = key, zip(on_small[key], on_large[key], strict=True)
        growth = ratio(ours[1] / ours[0], ours[1] / ours[0] > NOISE * max(many / few, theirs[1] / theirs[0]))
        speed_ups = ", ".join(ratio(b / a, a > NOISE * b) for a, b in zip(ours, theirs, strict=True))
        show(call, interface, *map(duration, ours), growth, baseline, *map(duration, theirs), speed_ups)


def main():
    arguments = parser(__doc__, "corpus")
    arguments.add_argument(
        "--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART", help="%(choices)s"
    )
    arguments.add_argument("--match", default="", metavar="PATTERN", help="for a row's call and interface")
    arguments.add_argument("--scale", type=float, default=1, metavar="SHARE", help="shrinks the large inputs")
    options = arguments.parse_args()
    with TemporaryDirectory() as folder, ExitStack() as stack:
        broker = cache(lambda: stack.enter_context(Broker(folder)))
        small = Inputs(options.corpus, SMALL, Path(folder, "small"), broker)
        large = Inputs(options.corpus, options.scale, Path(folder, "large"), broker)
        show(*COLUMNS)
        show(*["---"] * len(COLUMNS))
        for name in options.only:
            show_part(name, small, large, options.match)


if __name__ == "__main__":
    main()
