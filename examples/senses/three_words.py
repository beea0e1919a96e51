"""Learn senses from a corpus, and show those of "apple", "bank" and "run".

    python examples/senses/three_words.py CORPUS.txt [WORD...]

The corpus has a sentence or a paragraph on each line. Ten million words or more give clear senses.
"""

import sys
from pathlib import Path

from streamw2v import StreamingWord2Vec


def main(corpus, *words):
    model = StreamingWord2Vec(senses="auto", workers=1)
    with Path(corpus).open(encoding="utf-8") as lines:
        model.update(lines)
    for word in words or ("apple", "bank", "run"):
        if word not in model.wv:
            print(f"{word} is too rare in this corpus")
            continue
        print(word)
        for sense in model.wv.senses.of(word, topn=8):
            print(f"  {sense.share:4.0%}", *(token for token, _ in sense.neighbours))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
