"""`update()` from Python, and a long soak.

python -m benchmarks.library CORPUS [--only PART...]
"""

import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.common import parser, report, seconds
from streamw2v import StreamingWord2Vec
from streamw2v.batch import Spans
from streamw2v.config import FilesConfig, SourceConfig
from streamw2v.daemon.ahead import ReadAhead
from streamw2v.daemon.learner import decoders_for
from streamw2v.sources import open_source


def batches(model, corpus):
    source = open_source(SourceConfig(files=FilesConfig(paths=[str(corpus)])), model.settings.input, {})
    while not source.exhausted:
        if batch := source.read(1):
            yield batch
    source.close()


def lists(corpus):
    from gensim.models import Word2Vec

    with corpus.open(encoding="utf-8") as lines:
        records = [line.split() for line in lines]
    StreamingWord2Vec(workers=2).update(records[:2000])
    ours = seconds(lambda: StreamingWord2Vec(workers=2).update(records), 3)
    theirs = seconds(lambda: Word2Vec(records, sg=1, epochs=1, workers=2))
    report("token lists", seconds=ours, gensim=theirs, times_gensim=theirs / ours)


def small(corpus):
    """The same updates, on models that hold 10k and 1M words."""
    with corpus.open(encoding="utf-8") as lines:
        common = StreamingWord2Vec(format="tokens")
        common.update(next(lines) for _ in range(20_000))
        kept = set(common.wv.index_to_key[:10_000])
        tokens = [token for _ in range(20_000) for token in next(lines).split() if token in kept]
    costs = {}
    for held in (10_000, 1_000_000):
        model = StreamingWord2Vec(workers=2)
        model.update([[*kept, *map("#{}".format, range(held - len(kept)))]])
        for size in (1000, 10):
            records = ([tokens[at : at + size]] for at in range(0, len(tokens), size))
            costs[held, size] = 1e6 * seconds(lambda: model.update(next(records)), 1000)  # noqa: B023
    for size in (1000, 10):
        few, many = costs[10_000, size], costs[1_000_000, size]
        report(f"update of {size} tokens, µs", at_10k=few, at_1M=many, ratio=many / few)


def serial(corpus):
    """The CPU time of one worker alone, and of the two threads that sixteen cannot do without."""
    for workers in (1, 16, 1, 16):  # the first two load the kernels
        model, spent = StreamingWord2Vec(format="tokens", workers=workers), Counter()
        source = SourceConfig(files=FilesConfig(paths=[str(corpus)]))
        with closing(open_source(source, model.settings.input, {})) as source:
            source.read = timed(source.read, spent, "reading")
            model.learn = timed(model.learn, spent, "learning")
            model.trainer._work_down_to = timed(model.trainer._work_down_to, spent, "helping")
            started, ahead = time.process_time(), ReadAhead(source, model.decode, decoders_for(model))
            while not ahead.exhausted:
                if decoded := ahead.read(1):
                    model.learn(decoded)
            counting = spent["learning"] - spent["helping"]
            model.finish()
        total = time.process_time() - started
        if workers == 1:
            alone = total
    ns = {"one_worker": alone, "sixteen": total, "reading": spent["reading"], "counting": counting}
    report("CPU ns a token", **{name: 1e9 * value / model.tokens for name, value in ns.items()})
    report(
        "most speed-up",
        by_the_serial_threads=alone / max(counting, spent["reading"]),
        on_16=16 * alone / total,
    )


def timed(function, spent, name):
    def call(*arguments):
        started = time.thread_time()
        result = function(*arguments)
        spent[name] += time.thread_time() - started
        return result

    return call


def soak(corpus, total=1_000_000_000):
    """The corpus over and over, with one token in fifty replaced by one that has never been seen."""
    model, made = StreamingWord2Vec(format="tokens", workers=2), 0
    pieces = [model.decode(batch) for batch in batches(model, corpus)]
    shifts = np.arange(0, 48, 4)
    mark, started = 0, time.perf_counter()
    while model.tokens < total:
        for piece in pieces:
            data, starts, ends = piece.tokens.data, piece.tokens.starts.copy(), piece.tokens.ends.copy()
            new = np.arange(len(starts[::50]))
            names = (((made + new)[:, None] >> shifts & 15) + ord("A")).astype(np.uint8)
            starts[::50] = len(data) + len(shifts) * new
            ends[::50] = starts[::50] + len(shifts)
            made += len(new)
            model.learn_sequences(Spans.over(np.append(data, names), starts, ends), piece.offsets)
        if model.tokens - mark >= total / 10:
            speed = (model.tokens - mark) / (time.perf_counter() - started) / 1e6
            resident = int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6
            report(f"{model.tokens:,} tokens", million_a_second=speed, mb=resident, evicted=model.evictions)
            mark, started = model.tokens, time.perf_counter()


PARTS = {part.__name__: part for part in (small, serial, soak, lists)}

if __name__ == "__main__":
    arguments = parser(__doc__, "corpus")
    arguments.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = arguments.parse_args()
    for name in options.only:
        PARTS[name](options.corpus)
