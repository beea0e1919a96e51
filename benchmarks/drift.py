"""How soon words follow a new meaning, in a young model and in an old one.

python -m benchmarks.drift CORPUS

The corpus is streamed in random order, over and over. Then some words trade places in pairs, and each counts as
having followed once its vector is nearer to its partner's old vector than to its own.
"""

import random
from itertools import cycle, islice

import numpy as np

from benchmarks.common import parser, report
from streamw2v import StreamingWord2Vec

PAIRS = "music/water church/army film/species island/president language/football engine/court blood/railway"
PAIRS += " computer/painting coffee/planet bank/horse opera/city war/village guitar/river"
PARTNER = {a: b for pair in PAIRS.split() for a, b in (pair.split("/"), pair.split("/")[::-1])}
MOST_TOKENS = 20e6


def tokens_to_follow(lines, age):
    model, stream = StreamingWord2Vec(format="tokens"), cycle(lines)
    while model.tokens < age:
        model.update(islice(stream, 2000))
    start, old = model.tokens, {word: model.wv.get_vector(word, norm=True) for word in PARTNER}
    followed = {}
    while len(followed) < len(PARTNER) and model.tokens - start < MOST_TOKENS:
        model.update([PARTNER.get(word, word) for word in line.split()] for line in islice(stream, 200))
        for word, partner in PARTNER.items():
            if model.wv[word] @ (old[partner] - old[word]) > 0:
                followed.setdefault(word, model.tokens - start)
    needed = np.array([followed.get(word, np.inf) for word in PARTNER])
    report(f"after {age:,.0f} tokens", median_tokens_to_follow=float(np.median(needed)))
    return needed


if __name__ == "__main__":
    lines = parser(__doc__, "corpus").parse_args().corpus.read_text(encoding="utf-8").splitlines()
    random.Random(0).shuffle(lines)
    young, old = (tokens_to_follow(lines, age) for age in (1e6, 1e8))
    ratios = old / young
    slow = {word: round(float(ratio), 1) for word, ratio in zip(PARTNER, ratios, strict=True) if ratio > 3}
    report(f"old over young, {len(PARTNER)} words", median=float(np.median(ratios)), over_three=slow)
