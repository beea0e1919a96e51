"""What the table's parts share: a row, and the inputs of one size, each made when it is first needed."""

from collections.abc import Callable
from functools import cached_property, partial
from itertools import count
from typing import NamedTuple

from gensim.models import Word2Vec

from benchmarks.common import python
from benchmarks.vectors import enlarged
from streamw2v import StreamingWord2Vec, load_vectors
from tests.kafka.support import Topic

WORKERS = 2


class Baseline(NamedTuple):
    """Rows that share one object share one measurement."""

    name: str
    action: Callable


class Row(NamedTuple):
    call: str
    interface: str
    action: Callable
    baseline: Baseline


def statement(code, **names):
    """Source as an action, so that the same text can be a row's name or a whole process."""
    return partial(exec, compile(code, code, "exec"), names)


def mapped(path):
    """Source for gensim's quickest way to open saved vectors."""
    return f"KeyedVectors.load({path!r}, mmap='r')"


def similar_process(path, word):
    return gensim_process("gensim `most_similar`", f"{mapped(path)}.most_similar({word!r})")


def gensim_process(name, code):
    return Baseline(
        name, partial(python, f"from gensim.models import FastText, KeyedVectors, Word2Vec\n{code}")
    )


class Inputs:
    """`share` is 1 for the large inputs at full scale. `broker()` gives a running Kafka."""

    def __init__(self, corpus, share, folder, broker):
        lines = list(filter(str.strip, corpus.read_text("utf-8").splitlines()))
        self.lines = lines[: round(share * len(lines))]
        self.tokens = sum(len(line.split()) for line in self.lines)
        self.words, self.file_words = round(share * 1_000_000), round(share * 30_000)
        self.events, self.edges = round(share * 1_000_000), round(share * 100_000)
        self.folder, self.broker, self._numbers = folder, broker, count()
        folder.mkdir()

    def path(self, suffix=""):
        """One that has not been used."""
        return self.folder / f"{next(self._numbers)}{suffix}"

    def file(self, lines, suffix=".txt"):
        (path := self.path(suffix)).write_text("".join(f"{line}\n" for line in lines), "utf-8")
        return path

    def topic(self):
        return Topic(self.broker().address, f"{self.folder.name}-{next(self._numbers)}")

    def saved(self, model):
        model.save(folder := self.path())
        return folder

    def gensim_saved(self, saveable):
        saveable.save(path := str(self.path()))
        return path

    @cached_property
    def text(self):
        return self.file(self.lines)

    @cached_property
    def lists(self):
        return [line.split() for line in self.lines]

    @cached_property
    def real(self):
        """Vectors that were learned from the text."""
        model = StreamingWord2Vec(workers=WORKERS)
        model.update(self.lists)
        return load_vectors(self.saved(model))

    @cached_property
    def gensim(self):
        """A gensim model of `words` words, with the real vectors and mixtures of them."""
        vectors, model = enlarged(self.real, self.words), Word2Vec(sg=1, epochs=1, workers=WORKERS)
        counts = {word: 5 * self.words // rank for rank, word in enumerate(vectors.index_to_key, 1)}
        model.build_vocab_from_freq(counts)
        model.wv.vectors = vectors[model.wv.index_to_key]
        return model

    def model(self):
        """A new model of ours with the same vectors."""
        return StreamingWord2Vec.from_gensim(self.gensim, workers=WORKERS)

    @cached_property
    def model_folder(self):
        """Such a model, not to be changed."""
        return self.saved(self.model())

    @cached_property
    def gensim_file(self):
        return self.gensim_saved(self.gensim)

    @cached_property
    def keyed_file(self):
        """gensim's vectors alone, which load faster than its model."""
        return self.gensim_saved(self.gensim.wv)
