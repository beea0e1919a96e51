"""Using vectors: queries, exports and other tools' files. Nothing here imports numba."""

from os import PathLike
from pathlib import Path

import numpy as np

from streamw2v.batch import Spans
from streamw2v.snapshots import PUBLISHED, Snapshot, open_snapshot
from streamw2v.vectors.lookups import Found
from streamw2v.vectors.queries import Neighbours, Vectors
from streamw2v.vectors.senses import SenseSource
from streamw2v.vectors.subwords import Speller
from streamw2v.vectors.table import Table, unit

__all__ = ["Found", "Neighbours", "Table", "Vectors", "load_vectors", "unit", "vectors_of"]


def load_vectors(path: str | PathLike[str]) -> Vectors:
    """Open the vectors of a model folder, a snapshot or a .npz export as a read-only memory map.

    Any other file is read into memory as word2vec, GloVe or fastText vectors.
    """
    path = Path(path)
    if not path.is_file():
        return vectors_of(open_snapshot(path, verify=PUBLISHED))
    from streamw2v.vectors.archive import read_archive
    from streamw2v.vectors.word2vec import read_word2vec

    return Vectors(read_archive(path) if path.suffix.lower() == ".npz" else read_word2vec(path))


def vectors_of(snapshot: Snapshot) -> Vectors:
    """The vectors that a snapshot publishes."""
    arrays, offsets = snapshot.arrays, snapshot.arrays["token_offsets"]
    tokens = Spans.over(arrays["tokens"], offsets[:-1], offsets[1:])
    min_count = snapshot.meta["settings"]["model"]["min_count"]
    vectors = Vectors(table := Table(tokens, arrays["vectors"], arrays["counts"]), min_count)
    if "weights.ngrams" in arrays:
        lowers = snapshot.meta["state"]["model.fixed"].get("the tokenizer") == "text"
        vectors.speller = Speller(arrays["weights.ngrams"], table.vector_size, lowers)
    if "slots" in arrays:
        state = {name.removeprefix("senses."): arrays[name] for name in arrays if name.startswith("senses.")}
        slots = np.append(arrays["slots"], np.int32(-1))
        vectors.sense_source = SenseSource(
            state, lambda words: slots[table.rows_of(words)], snapshot.meta["state"]["weights.scale"]
        )
    return vectors
