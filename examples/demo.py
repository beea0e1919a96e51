"""Learn word vectors from the text that samples.py wrote, and print some neighbours."""

import logging
from pathlib import Path

from streamw2v import StreamingWord2Vec

logging.basicConfig(level=logging.INFO, format="%(message)s")

model = StreamingWord2Vec(min_count=20)
with Path("samples/corpus.txt").open(encoding="utf-8") as lines:
    model.update(lines, epochs=10)  # so little text is worth going over again
print(f"Learned {model.tokens:,} tokens of Python's documentation\n")

for word in ("socket", "integer", "directory", "thread", "exception", "year"):
    print(f"{word:>10}: {', '.join(other for other, _ in model.wv.most_similar(word, topn=6))}")

model.save("models/demo")
print("\nTry your own: .venv/bin/streamw2v similar models/demo file")
