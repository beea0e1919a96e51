"""Using vectors, beside gensim: search, files, the compact form, import and stability."""

import os
import tempfile
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors, Word2Vec

from benchmarks import common
from benchmarks.common import report, score_vectors, seconds, streamw2v
from streamw2v import StreamingWord2Vec, load_vectors
from streamw2v.batch import Spans
from streamw2v.config import Settings
from streamw2v.model.importing import from_vectors
from streamw2v.model.parts import reserve
from streamw2v.snapshots import open_snapshot
from streamw2v.snapshots.disk import sync, wait_for_space
from streamw2v.vectors import Table, Vectors, unit

PARTS = ("lookups", "search", "approximate", "files", "compact", "import", "stability")
FURTHER_TOKENS = 1_000_000


def main():
    parser = common.parser(__doc__, "corpus", "scorer")
    parser.add_argument("--words", type=int, default=1_000_000, help="for search and files")
    parser.add_argument("--index-words", type=int, default=100_000, help="a million takes minutes to index")
    parser.add_argument("--gensim-lines", type=int, default=60_000, help="for the gensim model to import")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()

    lines = options.corpus.read_text("utf-8").splitlines()
    held_out = int(np.searchsorted(np.cumsum([line.count(" ") + 1 for line in lines[::-1]]), FURTHER_TOKENS))
    first, further = lines[:-held_out], lines[-held_out:]
    model = StreamingWord2Vec(format="tokens")
    model.update(first)
    real = Vectors(model.wv.table)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        score = partial(score_vectors, options.scorer)
        parts = {
            "lookups": lambda: lookups(enlarged(real, options.words)),
            "search": lambda: [search(enlarged(real, n)) for n in (10_000, 100_000, options.words)],
            "approximate": lambda: approximate(enlarged(real, options.index_words)),
            "files": lambda: files(enlarged(real, options.words), folder),
            "compact": lambda: compact(real, folder, score),
            "import": lambda: importing(real, first[: options.gensim_lines], further, score),
            "stability": lambda: stability(lines),
        }
        for part in options.only:
            parts[part]()


def enlarged(real, words):
    """Real vectors, and past their number, random mixtures of two with a little noise."""
    rng, known = np.random.default_rng(0), real.get_normed_vectors()[:words]
    extra = words - len(known)
    mixed = known[rng.integers(len(known), size=extra)] + 0.5 * known[rng.integers(len(known), size=extra)]
    mixed += rng.standard_normal(mixed.shape, np.float32) * np.float32(0.3 / real.vector_size**0.5)
    tokens = real.index_to_key[:words] + [f"mixed_{i}" for i in range(extra)]
    return Vectors(Table(Spans.of([token.encode() for token in tokens]), np.concatenate([known, mixed])))


def some_tokens(vectors, count):
    return [vectors.index_to_key[row] for row in np.random.default_rng(1).integers(len(vectors), size=count)]


def search(ours):
    theirs, queries = ours.to_gensim(), some_tokens(ours, 256)
    for vectors in (ours, theirs):
        vectors.most_similar(queries[0])
    times = [[seconds(lambda v=v, q=q: v.most_similar(q)) for v in (ours, theirs)] for q in queries[:100]]
    one, gensim = np.median(times, axis=0) * 1e3
    batch = seconds(lambda: ours.most_similar_batch(queries), 3) / len(queries) * 1e3
    report(
        f"exact search, {len(ours):,} words, ms a query",
        gensim=gensim,
        one=one,
        in_a_batch=batch,
        speedup_of_one=gensim / one,
        speedup_of_batch=gensim / batch,
    )


def approximate(vectors):
    queries = some_tokens(vectors, 500)
    exact = vectors.most_similar_batch(queries)
    exact_ms = seconds(lambda: vectors.most_similar(queries[0]), 21) * 1e3
    build = seconds(vectors.build_index)
    times = [seconds(lambda query=query: vectors.most_similar(query)) * 1e3 for query in queries]
    found = vectors.most_similar_batch(queries)
    report(
        f"approximate search, {len(vectors):,} words",
        recall_at_10=np.mean([len(dict(a).keys() & dict(b)) / 10 for a, b in zip(exact, found, strict=True)]),
        median_ms=np.median(times),
        p99_ms=np.percentile(times, 99),
        exact_ms=exact_ms,
        build_seconds=build,
    )


def files(vectors, folder):
    """Both sides save and load a whole model, with its output weights. Only ours waits for the disk."""
    ours, theirs = from_vectors(StreamingWord2Vec, vectors.table, Settings()), Word2Vec()
    theirs.wv, theirs.syn1neg = ours.wv.to_gensim(), np.ones_like(vectors.vectors)
    model, pickled, exported = folder / "model", str(folder / "gensim.model"), str(folder / "exported.bin")
    saving(ours, model, theirs, Path(pickled))
    steps = {
        "load to train": (lambda: StreamingWord2Vec.load(model), lambda: Word2Vec.load(pickled)),
        "load to query": (lambda: load_vectors(model), lambda: Word2Vec.load(pickled, mmap="r")),
        "binary export": (
            lambda: load_vectors(model).export(exported),
            lambda: theirs.wv.save_word2vec_format(exported, binary=True),
        ),
        "binary read": (
            lambda: load_vectors(exported),
            lambda: KeyedVectors.load_word2vec_format(exported, binary=True),
        ),
    }
    for name, actions in steps.items():
        own, gensim = map(seconds, actions)
        report(f"{name}, {len(vectors):,} words, seconds", streamw2v=own, gensim=gensim, speedup=gensim / own)
    runs = [streamw2v("similar", model, vectors.index_to_key[-1]).seconds for _ in range(3)]
    report(f"similar, {len(vectors):,} words, whole process", seconds=np.median(runs))


def saving(ours, model, theirs, pickled):
    """Five saves each, in turns, each to the same place as the one before. The last two of ours prune one."""

    def flush():
        for path in pickled.parent.glob(f"{pickled.name}*"):
            sync(path)

    times = []
    for _ in range(5):
        own = seconds(lambda: ours.save(model))
        wait_for_space()  # or gensim would share the disk with that
        gensim = seconds(lambda: theirs.save(str(pickled)))
        times.append((own, gensim, gensim + seconds(flush)))
    own, gensim, flushed = np.median(times, axis=0)
    size = sum(path.stat().st_size for path in open_snapshot(model, verify=False).path.iterdir())
    report(
        f"save, {len(theirs.wv):,} words, seconds",
        streamw2v=own,
        gensim=gensim,
        speedup=gensim / own,
        gensim_with_fsync=flushed,
        disk_alone=np.median([bare_write(pickled.with_name("bare"), size) for _ in range(3)]),
        MB=size // 10**6,
    )


def bare_write(path, size):
    """The seconds that the disk needs for that many bytes, ready in memory, written directly and flushed."""
    piece = reserve((64 << 20,), np.uint8)
    piece[:] = np.random.default_rng(0).integers(256, size=len(piece), dtype=np.uint8)
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_DIRECT)
    pieces = [piece[: size - size % 4096 - at] for at in range(0, size, len(piece))]
    taken = seconds(lambda: (os.writev(descriptor, pieces), os.fsync(descriptor)))
    os.close(descriptor)
    path.unlink()
    return taken


def lookups(ours):
    theirs, tokens = ours.to_gensim(), some_tokens(ours, 10_000)
    live = from_vectors(StreamingWord2Vec, ours.table, Settings()).wv
    calls = {
        "[token]": lambda v: [v[token] for token in tokens],
        "in": lambda v: [token in v for token in tokens],
        "similarity": lambda v: [v.similarity(token, tokens[0]) for token in tokens],
        "[tokens]": lambda v: v[tokens],
    }
    for name, call in calls.items():
        own, of_a_model, gensim = (
            seconds(partial(call, v), 3) / len(tokens) * 1e6 for v in (ours, live, theirs)
        )
        report(f"{name}, {len(ours):,} words, µs a token", loaded=own, live=of_a_model, gensim=gensim)


def compact(vectors, folder, score):
    whole, small = folder / "whole.bin", folder / "small.int8.npz"
    vectors.export(whole)
    vectors.export(small)
    report(
        "compact form",
        times_smaller=whole.stat().st_size / small.stat().st_size,
        score=score(load_vectors(small)),
        exact_score=score(vectors),
    )


def importing(real, first, further, score):
    gensim = Word2Vec([line.split() for line in first], epochs=3, workers=2)
    unit_length = Table(real.table.tokens, real.get_normed_vectors())
    starts = {
        "a gensim model": lambda: StreamingWord2Vec.from_gensim(gensim),
        "its vectors alone": lambda: StreamingWord2Vec.from_gensim(gensim.wv),
        "our vectors at unit length": lambda: from_vectors(StreamingWord2Vec, unit_length, Settings()),
    }
    for name, start in starts.items():
        model = start()
        before = Vectors(model.wv.table)
        model.update(line.split() for line in further)
        report(
            f"import of {name}, then {model.tokens:,} tokens",
            score_before=score(before),
            score_after=score(model.wv),
            mean_cosine=float(cosines(before, model.wv, 10_000).mean()),
        )


def stability(lines):
    """Shuffled lines are a stream that does not change. Snapshots are a tenth of it apart."""
    stream = (lines[at] for at in np.random.default_rng(0).permutation(len(lines)))
    model, before = StreamingWord2Vec(format="tokens"), None
    for tenth in range(1, 11):
        model.update(islice(stream, len(lines) // 10))
        if tenth in (2, 5, 10):
            kept = cosines(before, model.wv, 1000)
            report(
                f"cosine of the 1,000 most frequent to the snapshot before, at {model.tokens:,} tokens",
                median=float(np.median(kept)),
                least=float(kept.min()),
                share_above_95=np.mean(kept > 0.95),
            )
        before = Vectors(model.wv.table)


def cosines(old, new, count):
    tokens = old.index_to_key[:count]
    return np.vecdot(unit(old[tokens]), unit(new[tokens]))


if __name__ == "__main__":
    main()
