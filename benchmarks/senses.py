"""Senses: pseudo-words, a meaning that arrives mid-stream, and what they cost beside a plain model.

python -m benchmarks.senses CORPUS SCORER

The corpus is English, in lower case, split on spaces. Two words of like frequency are merged into one
pseudo-word, and every tenth line is held out. A sense stands for the word that picks it more often in half
of the held-out contexts; it is tested on the other half, with both words weighted equally, and vice versa.
"""

from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import parser, report, score_vectors, train, warm_up
from streamw2v import load_vectors

NOUNS = """
album army aircraft algorithm acid actor airport animal bishop blood brain bridge cancer carbon castle cell
chess church climate coast computer court crime dialect disease drug economy election electron emperor
energy engine equation fish flight food football forest fruit galaxy gene grammar guitar horse hospital
island jazz jesus king labour lake league marriage missile money mountain museum navy novel ocean oil opera
painting parliament philosophy planet poem police prison protein radio railway rain religion river rocket
senate ship software soldier song species steel student sugar tax telescope television temple theorem
tournament treaty tree university village virus vowel weapon wine wood
""".split()  # noqa: SIM905
KINDS = {"MSSG, 3 senses": "3", "NP-MSSG": "auto"}
CONTEXTS = 200  # held out for each pseudo-word, at most


def paired(words, counts):
    words = sorted(words, key=counts.get)
    return list(zip(words[::2], words[1::2], strict=True))


def random_pairs(counts):
    """Any frequent words at all, such as "whose" or "sent", many of which keep no topic."""
    words = [word for word, _ in counts.most_common(3000)[300:] if word.isalpha() and word not in NOUNS]
    pairs = paired(words[: len(words) // 2 * 2], counts)
    return [pairs[at] for at in np.random.default_rng(0).choice(len(pairs), 50, replace=False)]


def merge(lines, pairs, path, late=False):
    """Write the training text, and give the held-out contexts of each pseudo-word as (is the first, tokens).

    With `late`, a pair's second word joins the pseudo-word only half-way through.
    """
    merged = {word: "_".join(pair) for pair in pairs for word in pair}
    early = {first: merged[first] for first, _ in pairs} if late else merged
    held = defaultdict(list)
    with path.open("w") as file:
        for number, line in enumerate(lines):
            words = line.split()
            tokens = list(
                map((merged if number > len(lines) / 2 or number % 10 == 0 else early).get, words, words)
            )
            if number % 10:
                print(" ".join(tokens), file=file)
                continue
            for at in (at for at, word in enumerate(words) if word in merged):
                before = [token if token != tokens[at] else "" for token in tokens[max(at - 20, 0) : at]]
                held[tokens[at]].append(
                    (tokens[at].startswith(f"{words[at]}_"), before + tokens[at : at + 21])
                )
    return held


def accuracy(senses, word, contexts):
    contexts = contexts[:: len(contexts) // CONTEXTS + 1]
    picks = np.zeros((2, 2, 32))  # [half, true word, sense]
    for at, (is_first, tokens) in enumerate(contexts):
        picks[at % 2, int(is_first), senses.pick(word, tokens, topn=0).number] += 1
    picks /= np.maximum(picks.sum(axis=2, keepdims=True), 1)
    return np.mean([picks[half, picks[1 - half].argmax(axis=0), np.arange(32)].sum() / 2 for half in (0, 1)])


def trained(corpus, folder, senses):
    options = "--format", "tokens", "--set", "model.workers=2", "--set", f"model.senses={senses}"
    warm_up(corpus, *options)
    return train(corpus, folder, *options), load_vectors(folder)


def pseudo_words(lines, scratch):
    counts = Counter(" ".join(lines[::4]).split())
    groups = {"nouns": paired(NOUNS, counts), "random_words": random_pairs(counts)}
    for title, late in (("right sense", False), ("right sense, second meaning from mid-stream", True)):
        held = merge(
            lines, [pair for pairs in groups.values() for pair in pairs], scratch / "merged.txt", late
        )
        for name, setting in KINDS.items():
            senses = trained(scratch / "merged.txt", scratch / f"{name} {late}", setting)[1].senses
            scores = {
                group: [accuracy(senses, word, held[word]) for word in map("_".join, pairs)]
                for group, pairs in groups.items()
            }
            means = {group: float(np.mean(values)) for group, values in scores.items()}
            report(
                f"{name}, {title} (chance 0.5)",
                **means,
                noun_pairs_above_70_percent=sum(np.array(scores["nouns"]) > 0.7),
            )


def cost(corpus, scorer, scratch):
    seconds = {}
    for name, setting in ({"plain": "null"} | KINDS).items():
        run, vectors = trained(corpus, scratch / name, setting)
        seconds[name] = run.seconds
        score = score_vectors(scorer, vectors)
        report(
            name,
            seconds=run.seconds,
            cpu_seconds=run.cpu_seconds,
            share_of_plain_speed=seconds["plain"] / run.seconds,
            score=score,
        )


if __name__ == "__main__":
    arguments = parser(__doc__, "corpus", "scorer").parse_args()
    with TemporaryDirectory() as scratch:
        pseudo_words(arguments.corpus.read_text().splitlines(), Path(scratch))
        cost(arguments.corpus, arguments.scorer, Path(scratch))
