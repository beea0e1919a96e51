"""Subwords beside fastText, and hashed ids beside a plain model.

python -m benchmarks.subwords CORPUS RARE_WORDS.tsv SCORER [--fasttext]

fastText (`pip install fasttext-wheel`) takes minutes, so it runs only when asked for.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import spearmanr

from benchmarks.common import parser, python, report, score_vectors, train, warm_up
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
    options = ["--format=tokens", *(f"--set=model.{setting}" for setting in ("workers=2", *settings))]
    warm_up(arguments.corpus, *options)
    with TemporaryDirectory() as scratch:
        run = train(arguments.corpus, folder := Path(scratch, "model"), *options)
        vectors = load_vectors(folder)
        report(
            name,
            **run._asdict(),
            score=score_vectors(arguments.scorer, vectors),
            rare_words=correlation(pairs, lambda word: vectors.get_mean_vector([word])),
            misspelt_found=misspelt_found(vectors),
        )
    return run.seconds


def peer(corpus, pairs):
    import fasttext

    fit = f"fasttext.train_unsupervised({str(corpus)!r}, 'skipgram', epoch=1, t=1e-3, thread=2, verbose=0)"
    with TemporaryDirectory() as scratch:
        path = f"{scratch}/model.bin"
        run = python(f"import fasttext; {fit}.save_model({path!r})")
        report(
            "fastText",
            **run._asdict(),
            rare_words=correlation(pairs, fasttext.load_model(path).get_word_vector),
        )
    return run.seconds


def main():
    command = parser(__doc__, "corpus", "rare_words", "scorer")
    command.add_argument("--fasttext", action="store_true")
    arguments = command.parse_args()
    pairs = [line.split("\t") for line in arguments.rare_words.read_text().splitlines()]
    ours("plain", arguments, pairs)
    ours("hashed, 30,000 own and 30,000 shared rows", arguments, pairs, "own_rows=30000", "shared_rows=30000")
    seconds = ours("subwords", arguments, pairs, "subwords=true")
    if arguments.fasttext:
        report("subwords", times_fastTexts_speed=peer(arguments.corpus, pairs) / seconds)


if __name__ == "__main__":
    main()
