"""Subwords beside fastText, and hashed ids beside a plain model.

python -m benchmarks.subwords CORPUS RARE_WORDS.tsv SCORER [--fasttext]

fastText (`pip install fasttext-wheel`) takes minutes, so it runs only when asked for.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import spearmanr

from benchmarks.common import report, score_words, streamw2v
from streamw2v import load_vectors
from streamw2v.vectors import unit


def correlation(pairs, vector_of):
    """Spearman's, on all pairs. One with a word that has no vector gets a cosine of 0."""
    cosines = [unit(vector_of(first.lower())) @ unit(vector_of(second.lower())) for first, second, _ in pairs]
    return float(spearmanr(cosines, [float(rating) for *_, rating in pairs])[0])


def misspelt_found(vectors):
    """How often a frequent word is among the ten neighbours of itself with one inner letter left out."""
    words = [word for word in vectors.index_to_key[1000:5000:8] if len(word) > 6]
    slips = {word[: len(word) // 2] + word[len(word) // 2 + 1 :]: word for word in words}
    slips = {slip: word for slip, word in slips.items() if not vectors.has_index_for(slip)}
    return float(
        np.mean(
            [slip in vectors and word in dict(vectors.most_similar(slip)) for slip, word in slips.items()]
        )
    )


def ours(name, arguments, pairs, *settings):
    with TemporaryDirectory() as scratch:
        folder, export = Path(scratch, "model"), Path(scratch, "vectors.bin")
        options = [part for setting in ("workers=2", *settings) for part in ("--set", f"model.{setting}")]
        head = Path(scratch, "head.txt")
        with arguments.corpus.open() as lines:
            head.write_text("".join(lines.readlines(1 << 20)))
        streamw2v("train", head, "--model", Path(scratch, "warm"), "--format", "tokens", *options)
        run = streamw2v("train", arguments.corpus, "--model", folder, "--format", "tokens", *options)
        vectors = load_vectors(folder)
        vectors.export(export)
        report(
            name,
            **run._asdict(),
            score=score_words(arguments.scorer, export),
            rare_words=correlation(pairs, lambda word: vectors.get_mean_vector([word])),
            misspelt_found=misspelt_found(vectors),
        )
    return run.seconds


def peer(corpus, pairs):
    import fasttext

    started, cpu_started = time.perf_counter(), time.process_time()
    model = fasttext.train_unsupervised(str(corpus), "skipgram", epoch=1, t=1e-3, thread=2, verbose=0)
    seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
    report(
        "fastText",
        seconds=seconds,
        cpu_seconds=cpu_seconds,
        rare_words=correlation(pairs, model.get_word_vector),
    )
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpus", "rare_words", "scorer"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--fasttext", action="store_true")
    arguments = parser.parse_args()
    pairs = [line.split("\t") for line in arguments.rare_words.read_text().splitlines()]
    ours("plain", arguments, pairs)
    ours("hashed, 30,000 own and 30,000 shared rows", arguments, pairs, "own_rows=30000", "shared_rows=30000")
    seconds = ours("subwords", arguments, pairs, "subwords=true")
    if arguments.fasttext:
        report("subwords", times_fastTexts_speed=peer(arguments.corpus, pairs) / seconds)


if __name__ == "__main__":
    main()
