"""Training on text, beside gensim's fastest mode with the same settings and threads.

python -m benchmarks.text CORPUS SCORER [--only PART...]

CORPUS has one record a line, split on spaces. SCORER is a script that scores a binary word2vec file.
"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
from itertools import islice
from pathlib import Path

from benchmarks.common import process, report, score_words, streamw2v

GENSIM = """
import sys, gensim
corpus, out, *numbers = sys.argv[1:]
keywords = dict(zip(["vector_size", "window", "negative", "epochs", "workers"], map(int, numbers)))
model = gensim.models.Word2Vec(corpus_file=corpus, sg=1, **keywords)
model.save(out)
"""
GENSIM_EXPORT = """
import sys, gensim
gensim.models.Word2Vec.load(sys.argv[1]).wv.save_word2vec_format(sys.argv[2], binary=True)
"""
GRID = [(32, 5, 5), (300, 5, 5), (100, 2, 5), (100, 15, 5), (100, 5, 2), (100, 5, 20)]


class Bench:
    def __init__(self, corpus, scorer, folder):
        self.corpus, self.scorer, self.folder, self.model = corpus, scorer, folder, folder / "model"

    def ours(self, corpus, size=100, window=5, negative=5, epochs=1, workers=2, seed=1, repeat=3, extra=()):
        """The median of some whole processes, after one that fills the compile cache."""
        flags = {"vector-size": size, "window": window, "negative": negative, "epochs": epochs}
        flags |= {"workers": workers, "seed": seed, "format": "tokens", "model": self.model}
        runs = []
        for path in [self.head(2000), *[corpus] * repeat]:
            shutil.rmtree(self.model, ignore_errors=True)
            runs.append(streamw2v("train", path, *(f"--{k}={v}" for k, v in flags.items()), *extra))
        return sorted(runs[1:])[repeat // 2]

    def gensim(self, corpus, size=100, window=5, negative=5, epochs=1):
        numbers = size, window, negative, epochs, 2
        return process(sys.executable, "-c", GENSIM, corpus, self.folder / "gensim", *numbers)

    def our_score(self):
        streamw2v("export", self.model, self.folder / "out.bin")
        return score_words(self.scorer, self.folder / "out.bin")

    def gensim_score(self):
        process(sys.executable, "-c", GENSIM_EXPORT, self.folder / "gensim", self.folder / "out.bin")
        return score_words(self.scorer, self.folder / "out.bin")

    def head(self, lines):
        path = self.folder / f"head-{lines}"
        with self.corpus.open("rb") as corpus, path.open("wb") as out:
            out.writelines(islice(corpus, lines))
        return path

    def share(self, parts):
        with self.corpus.open("rb") as corpus:
            return self.head(sum(1 for _ in corpus) // parts)

    def headline(self):
        theirs, their_score = self.gensim(self.corpus), self.gensim_score()
        report("gensim, one pass", **theirs._asdict(), score=their_score)
        two = self.ours(self.corpus, repeat=5)
        report("one pass", **two._asdict(), times_gensim=theirs.seconds / two.seconds, score=self.our_score())
        one = self.ours(self.corpus, workers=1, repeat=5)
        fixed = self.ours(self.head(200), repeat=5).seconds
        gains = {
            "two_over_one": one.seconds / two.seconds,
            "less_start-up": (one.seconds - fixed) / (two.seconds - fixed),
        }
        report("one thread", **one._asdict(), **gains)

    def seeds(self):
        scores = []
        for seed in range(1, 6):
            self.ours(self.corpus, seed=seed, repeat=1)
            scores.append(self.our_score())
        report("one pass, five seeds", mean=statistics.mean(scores), scores=scores)

    def epochs(self):
        theirs, their_score = self.gensim(self.corpus, epochs=5), self.gensim_score()
        report("gensim, five passes", **theirs._asdict(), score=their_score)
        for epochs in (2, 3, 5):
            run = self.ours(self.corpus, epochs=epochs, repeat=1)
            times = theirs.seconds / run.seconds
            report(f"{epochs} passes", **run._asdict(), times_gensims_five=times, score=self.our_score())

    def grid(self):
        corpus = self.share(2)
        for size, window, negative in GRID:
            theirs, ours = (
                train(corpus, size, window, negative).seconds for train in (self.gensim, self.ours)
            )
            name = f"half the corpus, size {size}, window {window}, negative {negative}"
            report(name, seconds=ours, gensim=theirs, times_gensim=theirs / ours)

    def large(self):
        """Every third token of the corpus gives way to a made-up one, of which there are 5M."""
        corpus, made = self.folder / "large", 0
        with self.corpus.open("rb") as lines, corpus.open("wb") as out:
            for line in lines:
                tokens = line.split()
                for at in range(0, len(tokens), 3):
                    tokens[at] = b"#%d" % (made % 5_000_000)
                    made += 1
                out.write(b" ".join(tokens) + b"\n")
        ours = self.ours(corpus, repeat=1, extra=["--max-vocab-size=5500000", "--min-count=1"])
        script = GENSIM.replace("sg=1", "sg=1, min_count=1")
        theirs = process(sys.executable, "-c", script, corpus, self.folder / "gensim", 100, 5, 5, 1, 2)
        report(
            "5M words", **ours._asdict(), gensim=theirs.seconds, times_gensim=theirs.seconds / ours.seconds
        )

    def sizes(self):
        """The same text once and ten times over, so that the model has the same size."""
        tenfold = self.folder / "tenfold"
        with tenfold.open("wb") as out:
            for _ in range(10):
                with self.corpus.open("rb") as corpus:
                    shutil.copyfileobj(corpus, out)
        once, ten = self.ours(self.corpus), self.ours(tenfold, repeat=1)
        report(
            "ten times the input", time_ratio=ten.seconds / once.seconds, mb=ten.peak_mb, mb_once=once.peak_mb
        )
        tenfold.unlink()
        for parts in (100, 10):
            corpus = self.share(parts)
            theirs, their_score = self.gensim(corpus).seconds, self.gensim_score()
            ours = self.ours(corpus).seconds
            scores = {"score": self.our_score(), "gensim_score": their_score}
            report(f"1/{parts} of the corpus", seconds=ours, times_gensim=theirs / ours, **scores)

    def startup(self):
        warm = self.ours(self.head(200), repeat=5)
        query = sorted(streamw2v("similar", self.model, "the") for _ in range(5))[2]
        shutil.rmtree(self.model)
        os.environ["NUMBA_CACHE_DIR"] = str(self.folder / "cache")
        cold = streamw2v("train", self.head(200), "--model", self.model)
        del os.environ["NUMBA_CACHE_DIR"]
        report(
            "whole process on 200 lines", first_ever=cold.seconds, later=warm.seconds, similar=query.seconds
        )


PARTS = ["headline", "startup", "seeds", "sizes", "epochs", "grid", "large"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("scorer", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.corpus, options.scorer, Path(folder))
        for part in options.only:
            getattr(bench, part)()
