"""Training on text beside the native peers: whole processes at equal settings and threads, with scores.

python -m benchmarks.peers CORPUS SCORER PWORD2VEC [--epochs N] [--fasttext]

CORPUS has one record a line, split on spaces. SCORER is a script that scores a binary word2vec file.
PWORD2VEC is a build of Intel's pWord2Vec. fastText takes minutes, so it runs only when asked for.
"""

import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import parser, process, python, report, score_vectors, score_words, train, warm_up
from streamw2v import load_vectors

SIZE, WINDOW, NEGATIVE, SAMPLE, MIN_COUNT = 100, 5, 5, 1e-3, 5
# pWord2Vec's default step size, 0.025, is meant for five passes. It runs once at each of these.
ALPHAS = (0.025, 0.05, 0.075, 0.1, 0.15)


def ours(options, model):
    settings = {"vector_size": SIZE, "window": WINDOW, "negative": NEGATIVE, "sample": SAMPLE}
    settings |= {"min_count": MIN_COUNT, "workers": options.threads}
    flags = ["--format=tokens", f"--epochs={options.epochs}"]
    flags += [f"--set=model.{name}={value}" for name, value in settings.items()]
    warm_up(options.corpus, *flags)
    run = train(options.corpus, model, *flags, repeat=len(ALPHAS))
    return run, {"score": score_vectors(options.scorer, load_vectors(model))}


def pword2vec(options, out):
    flags = {"train": options.corpus, "output": out, "binary": 1, "debug": 0, "batch-size": 2 * WINDOW + 1}
    flags |= {"size": SIZE, "window": WINDOW, "negative": NEGATIVE, "sample": SAMPLE, "min-count": MIN_COUNT}
    flags |= {"threads": options.threads, "iter": options.epochs}
    words = [word for name, value in flags.items() for word in (f"-{name}", value)]
    runs, scores = [], {}
    for alpha in ALPHAS:
        runs.append(process(options.pword2vec.absolute(), *words, "-alpha", alpha))
        scores[f"score_at_alpha_{alpha}"] = score_words(options.scorer, out)
    return statistics.median_high(runs), scores


def fasttext(options, out):
    import fasttext
    from gensim.models import KeyedVectors

    keywords = {"input": str(options.corpus), "model": "skipgram", "maxn": 0, "bucket": 0, "verbose": 0}
    keywords |= {"dim": SIZE, "ws": WINDOW, "neg": NEGATIVE, "t": SAMPLE, "minCount": MIN_COUNT}
    keywords |= {"thread": options.threads, "epoch": options.epochs}
    run = python(f"import fasttext; fasttext.train_unsupervised(**{keywords}).save_model({str(out)!r})")
    model, vectors = fasttext.load_model(str(out)), KeyedVectors(SIZE)
    vectors.add_vectors(model.words, np.array([model[word] for word in model.words]))
    return run, {"score": score_vectors(options.scorer, vectors)}


def main():
    arguments = parser(__doc__, "corpus", "scorer", "pword2vec")
    arguments.add_argument("--epochs", type=int, default=1)
    arguments.add_argument("--threads", type=int, default=2)
    arguments.add_argument("--fasttext", action="store_true")
    options = arguments.parse_args()
    peers = {"pWord2Vec": pword2vec} | ({"fastText, no subwords": fasttext} if options.fasttext else {})
    with TemporaryDirectory() as folder:
        own, scores = ours(options, Path(folder, "model"))
        report("streamw2v", **own._asdict(), **scores)
        for name, peer in peers.items():
            run, scores = peer(options, Path(folder, "peer.bin"))
            report(name, **run._asdict(), **scores, times_as_long=run.seconds / own.seconds)


if __name__ == "__main__":
    main()
