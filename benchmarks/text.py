"""Training on text, beside gensim's fastest mode with the same settings and threads.

python -m benchmarks.text CORPUS SCORER [--only PART...]

CORPUS has one record a line, split on spaces. SCORER is a script that scores a binary word2vec file.
"""

import os
import statistics
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from gensim.models import Word2Vec

from benchmarks.common import gensim_train, parser, report, score_vectors, streamw2v, train, warm_up
from streamw2v import load_vectors

GRID = {"vector_size": (32, 300), "window": (2, 15), "negative": (2, 20)}


class Bench:
    def __init__(self, corpus, scorer, folder):
        self.corpus, self.scorer, self.folder, self.model = corpus, scorer, folder, folder / "model"

    def ours(self, corpus, repeat=3, **settings):
        settings = {"format": "tokens", "workers": 2} | settings
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
        warm_up(self.corpus, *flags)
        return train(corpus, self.model, *flags, repeat=repeat)

    def gensim(self, corpus, **settings):
        return gensim_train(corpus, self.folder / "gensim", **settings)

    def our_score(self):
        return score_vectors(self.scorer, load_vectors(self.model))

    def gensim_score(self):
        return score_vectors(self.scorer, Word2Vec.load(str(self.folder / "gensim")).wv)

    def head(self, lines):
        path = self.folder / f"head-{lines}"
        with self.corpus.open("rb") as corpus, path.open("wb") as out:
            out.writelines(islice(corpus, lines))
        return path

    def share(self, parts):
        return self.head(self.corpus.read_bytes().count(b"\n") // parts)

    def headline(self):
        """Three turns each, since the machine's speed moves from minute to minute."""
        ratios = []
        for _ in range(3):
            theirs, ours = self.gensim(self.corpus), self.ours(self.corpus)
            ratios.append(theirs.seconds / ours.seconds)
            report("one pass", **ours._asdict(), gensim=theirs.seconds, gensim_mb=theirs.peak_mb)
        scores = {"score": self.our_score(), "gensim_score": self.gensim_score()}
        report("times gensim", median=statistics.median(ratios), least=min(ratios), **scores)

    def seeds(self):
        for workers in (2, 16):
            scores = []
            for seed in range(1, 6):
                self.ours(self.corpus, repeat=1, seed=seed, workers=workers)
                scores.append(self.our_score())
            report(f"one pass, {workers} workers", mean=statistics.mean(scores), scores=scores)

    def epochs(self):
        theirs, their_score = self.gensim(self.corpus, epochs=5), self.gensim_score()
        report("gensim, five passes", **theirs._asdict(), score=their_score)
        for epochs in (2, 5):
            run = self.ours(self.corpus, repeat=1, epochs=epochs)
            times = theirs.seconds / run.seconds
            report(f"{epochs} passes", **run._asdict(), times_gensims_five=times, score=self.our_score())

    def grid(self):
        corpus = self.share(2)
        for name, value in ((name, value) for name, values in GRID.items() for value in values):
            theirs, ours = (run(corpus, **{name: value}).seconds for run in (self.gensim, self.ours))
            report(f"half the corpus, {name} {value}", seconds=ours, gensim=theirs, times=theirs / ours)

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
        ours = self.ours(corpus, repeat=1, max_vocab_size=5_500_000, min_count=1)
        theirs = self.gensim(corpus, min_count=1).seconds
        report("5M words", **ours._asdict(), gensim=theirs, times_gensim=theirs / ours.seconds)

    def scaling(self):
        """One thread and two, on the same text once and ten times over, so that the model has the same size."""
        (tenfold := self.folder / "tenfold").write_bytes(self.corpus.read_bytes() * 10)
        for name, corpus, turns in (("once", self.corpus, 5), ("ten times over", tenfold, 2)):
            runs = [[self.ours(corpus, repeat=1, workers=n) for n in (1, 2)] for _ in range(turns)]
            gain = statistics.median(one.seconds / two.seconds for one, two in runs)
            one, two = map(statistics.median_high, zip(*runs, strict=True))
            report(f"the corpus {name}", **two._asdict(), one_thread=one.seconds, two_over_one=gain)
        tenfold.unlink()

    def small(self):
        for parts in (100, 10):
            corpus = self.share(parts)
            theirs, ours = self.gensim(corpus).seconds, self.ours(corpus).seconds
            scores = {"score": self.our_score(), "gensim_score": self.gensim_score()}
            report(f"1/{parts} of the corpus", seconds=ours, gensim=theirs, times=theirs / ours, **scores)

    def startup(self):
        warm = self.ours(self.head(200), repeat=5)
        query = statistics.median_high(streamw2v("similar", self.model, "the") for _ in range(5))
        os.environ["NUMBA_CACHE_DIR"] = str(self.folder / "cache")
        cold = train(self.head(200), self.model)
        del os.environ["NUMBA_CACHE_DIR"]
        report("200 lines", first_ever=cold.seconds, later=warm.seconds, similar=query.seconds)


PARTS = ["headline", "startup", "seeds", "scaling", "small", "epochs", "grid", "large"]

if __name__ == "__main__":
    arguments = parser(__doc__, "corpus", "scorer")
    arguments.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = arguments.parse_args()
    with TemporaryDirectory() as folder:
        bench = Bench(options.corpus, options.scorer, Path(folder))
        for part in options.only:
            getattr(bench, part)()
