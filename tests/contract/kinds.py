"""Every kind of model, behind one way to feed it lists of tokens."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamw2v import StreamingNode2Vec, StreamingWord2Vec
from streamw2v.batch import Batch, Spans
from streamw2v.model.sessions import SessionModel
from streamw2v.snapshots import Blocks


class Kind(NamedTuple):
    cls: type
    keywords: dict

    def new(self, **keywords):
        return self.cls(**{"vector_size": 16, "min_count": 1, "workers": 1} | self.keywords | keywords)


_WORDS = {"format": "tokens", "replay": 0.5, "replay_size": 5000}
KINDS = {
    "plain": Kind(StreamingWord2Vec, _WORDS),
    "subwords": Kind(StreamingWord2Vec, _WORDS | {"subwords": True, "shared_rows": 20_000}),
    "hashed": Kind(StreamingWord2Vec, _WORDS | {"own_rows": 150, "shared_rows": 2000}),
    "mssg": Kind(StreamingWord2Vec, _WORDS | {"senses": 2, "sense_words": 150}),
    "np-mssg": Kind(StreamingWord2Vec, _WORDS | {"senses": "auto", "sense_words": 150}),
    "subwords+senses": Kind(
        StreamingWord2Vec, _WORDS | {"subwords": True, "shared_rows": 20_000, "senses": 2, "sense_words": 150}
    ),
    "graph": Kind(StreamingNode2Vec, {"columns": "src,dst"}),
    "sessions": Kind(SessionModel, {"columns": "key,item,time"}),
}


def feed(model, records):
    """One batch in the model's own format: a record is a sentence, a path, or a session."""
    if model.kind == "graph":
        lines = [f"{a},{b}" for record in records for a, b in pairwise(record)]
    elif model.kind == "sessions":
        lines = [
            f"k{key},{item},{1e9 + model.records}" for key, record in enumerate(records) for item in record
        ]
    else:
        lines = [" ".join(record) for record in records]
    assert not model.learn(model.decode(Batch(Spans.of([line.encode() for line in lines]), str)))
    model.end_of_input()
    model.finish()


def arrays_of(model):
    snapshot = model.capture(copy=np.copy)()
    derived = {
        name: np.array([row for rows in array.rows for row in rows]) if isinstance(array, Blocks) else array
        for name, array in snapshot.derived()
    }
    return snapshot.arrays | derived


def differences(model, other):
    """The names of the arrays in which two models' snapshots differ by so much as a bit."""
    ours, theirs = _contents(model), _contents(other)
    return [name for name in ours.keys() | theirs.keys() if ours.get(name) != theirs.get(name)]


def _contents(model):
    return {name: array.tobytes() for name, array in arrays_of(model).items()}
