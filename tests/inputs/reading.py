"""Reading files and decoding records as the daemon does, without a model."""

import json
from contextlib import closing
from itertools import pairwise

from streamw2v.batch import Batch, Spans
from streamw2v.config import FilesConfig, InputConfig, SourceConfig
from streamw2v.formats import TextDecoder
from streamw2v.sources import open_source


def sequences(tokens):
    """The non-empty token lists of a decoded batch."""
    strings, offsets = tokens.tokens.strings(), tokens.offsets.tolist()
    return [strings[start:end] for start, end in pairwise(offsets) if end > start]


def decode(records, **input):
    """For each record, as if from Kafka: its tokens, or the cause of its rejection."""
    tokens = TextDecoder(InputConfig(**input)).decode(Batch(Spans.of(records), str))
    strings, offsets = tokens.tokens.strings(), tokens.offsets.tolist()
    results = [strings[start:end] for start, end in pairwise(offsets)]
    for reject in tokens.rejects:
        results[reject.record] = results[reject.record] or reject.cause
    return results


class Reading:
    """Keeps what has been read, and the positions as a snapshot would hold them."""

    def __init__(self, **input):
        self.input = InputConfig(**input)
        self.positions, self.records, self.rejects = {}, 0, []

    def open(self, *paths, follow=False):
        files = FilesConfig(paths=list(map(str, paths)), follow=follow)
        self.source = open_source(
            SourceConfig(files=files), self.input, json.loads(json.dumps(self.positions))
        )
        return closing(self.source)

    def read(self, *paths):
        """The token lists that are new in these files."""
        lines = []
        with self.open(*paths):
            while not self.source.exhausted:
                lines += self.step(10) or []
        return lines

    def step(self, timeout):
        batch = self.source.read(timeout)
        if batch is None:
            return None
        self.positions = {k: v for k, v in (self.positions | batch.positions).items() if v is not None}
        tokens = TextDecoder(self.input).decode(batch)
        self.records += tokens.accepted
        self.rejects += [(batch.locate(r.record), r.cause, r.detail) for r in tokens.rejects]
        return sequences(tokens)

    def catch_up(self):
        """The words that a followed source gives until it has twice gone to sleep."""
        words, sleeps = [], 0
        while sleeps < 2:
            words += [word for line in self.step(0) or [] for word in line]
            sleeps += self.source._wake > 0
        return words
