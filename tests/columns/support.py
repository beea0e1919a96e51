"""Batches as the sources make them."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from streamw2v.batch import Batch, Spans
from streamw2v.config import InputConfig, SourceConfig
from streamw2v.sources import open_source


def file_batches(content):
    batches = []
    with TemporaryDirectory() as folder:
        (path := Path(folder, "in.txt")).write_bytes(content.encode())
        config = SourceConfig(files={"paths": str(path)})
        with closing(open_source(config, InputConfig(format="edges"), {})) as source:
            while not source.exhausted:
                batches.append(source.read(1))
    return [batch for batch in batches if batch and batch.records.size]


def messages(values, keys=None, times=None):
    def spans(texts):
        return Spans.of([text.encode() if isinstance(text, str) else text for text in texts])

    return Batch(spans(values), str, keys=keys and spans(keys), times=times and np.array(times, np.int64))


def causes(decoded):
    return [(reject.record, reject.cause) for reject in decoded.rejects]
