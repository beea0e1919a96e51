"""Learn word vectors from the documentation strings of Python's standard library, and print some neighbours."""

import ast
import logging
import sysconfig
import time
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics

from streamw2v import StreamingWord2Vec

DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
NOT_PROSE = {"site-packages", "dist-packages", "test", "tests", "idle_test", "encodings", "lib2to3"}


def documentation() -> Iterator[str]:
    yield from topics.values()
    library = Path(sysconfig.get_path("stdlib"))
    for path in sorted(library.rglob("*.py")):
        if NOT_PROSE.isdisjoint(path.relative_to(library).parts):
            nodes = ast.walk(ast.parse(path.read_bytes()))
            yield from (ast.get_docstring(node) or "" for node in nodes if isinstance(node, DOCUMENTED))


logging.basicConfig(level=logging.INFO, format="%(message)s")
paragraphs = [paragraph for text in documentation() for paragraph in text.split("\n\n")]

started = time.perf_counter()
model = StreamingWord2Vec(vector_size=64, min_count=20)
model.update(paragraphs, epochs=10)  # so little text is worth going over again
print(f"Learned {model.tokens:,} tokens ten times over in {time.perf_counter() - started:.1f} s\n")

for word in ("socket", "integer", "directory", "thread", "exception", "year"):
    print(f"{word:>10}: {', '.join(other for other, _ in model.wv.most_similar(word, topn=6))}")

model.save("models/demo")
print("\nTry your own: .venv/bin/streamw2v similar models/demo file")
