"""Writing vectors for other tools."""

import logging
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from urllib.parse import quote

import numpy as np
import orjson

from streamw2v.batch import Floats
from streamw2v.errors import InputError, Streamw2vError, require_extra
from streamw2v.snapshots.disk import sync
from streamw2v.sources.compression import ARCHIVES
from streamw2v.vectors.archive import write_compact, write_npz
from streamw2v.vectors.table import Table

log = logging.getLogger(__name__)

SUFFIXES = (".bin", ".txt", ".vec", ".int8.npz", ".npz", ".parquet", ".tsv")

_BLANK = r"\s\x00-\x1f\x7f-\x9f"  # white space and control characters
_FORMULA = re.compile(r'"|[=+\-@](?![\d.]*$)')  # how a cell begins that a spreadsheet would not show as it is


def export(table: Table, path: Path, suffix: str | None = None) -> None:
    """Write the kind of file that `suffix` names, by default that of `path`."""
    if path.suffix.lower() in ARCHIVES:
        raise InputError(f"exports are not compressed: write {path.with_suffix('')}, then compress that")
    suffix = suffix or next((s for s in SUFFIXES if path.name.lower().endswith(s)), None)
    if suffix is None:
        raise InputError(f"cannot tell what kind of file {path} should be: end it in {', '.join(SUFFIXES)}")
    with _replacing(path) as file:
        match suffix:
            case ".bin" | ".txt" | ".vec":
                _write_word2vec(table, file, binary=suffix == ".bin")
            case ".int8.npz":
                write_compact(table, file)
            case ".npz":
                write_npz(table, file)
            case ".parquet":
                _write_parquet(table, file)
            case ".tsv":
                with _replacing(path.with_suffix(".metadata.tsv")) as metadata:
                    _write_projector(table, file, metadata)


def _write_word2vec(table: Table, file: IO[bytes], binary: bool) -> None:
    tokens = _escaped(table.index_to_key)
    file.write(b"%d %d\n" % (len(table), table.vector_size))
    for block in table.blocks():
        vectors = np.ascontiguousarray(table.vectors(block), "<f4")
        rows = vectors.view(f"V{vectors[0].nbytes}").ravel().tolist() if binary else _as_text(vectors, b" ")
        pieces = [b"", b" ", b"", b"\n"] * len(rows)
        pieces[0::4], pieces[2::4] = "\n".join(tokens[block]).encode().split(b"\n"), rows
        file.write(b"".join(pieces))


def _write_projector(table: Table, file: IO[bytes], metadata: IO[bytes]) -> None:
    for block in table.blocks():
        file.write(b"\n".join(_as_text(table.vectors(block), b"\t")) + b"\n")
    labels = [f"'{token}" if _FORMULA.match(token) else token for token in _escaped(table.index_to_key)]
    if table.counts is not None:  # the projector wants a header if, and only if, there are several columns
        labels = ["token\tcount", *map("{}\t{}".format, labels, table.counts.tolist())]
    metadata.write("".join(f"{label}\n" for label in labels).encode())


def _write_parquet(table: Table, file: IO[bytes]) -> None:
    arrow = require_extra("pyarrow", "Export to Parquet")
    parquet = require_extra("pyarrow.parquet", "Export to Parquet")
    columns = {
        "token": arrow.array(table.index_to_key, arrow.string()),
        "vector": arrow.FixedSizeListArray.from_arrays(table.vectors().ravel(), table.vector_size),
    }
    if table.counts is not None:
        columns["count"] = arrow.array(table.counts)
    parquet.write_table(arrow.table(columns), file, row_group_size=1 << 16, use_dictionary=False)


def _as_text(vectors: Floats, separator: bytes) -> list[bytes]:
    """Each row, in the fewest digits that read back exactly. A JSON writer is by far the fastest at that."""
    text = orjson.dumps(np.ascontiguousarray(vectors), option=orjson.OPT_SERIALIZE_NUMPY)
    return text[2:-2].replace(b",", separator).split(b"]%b[" % separator)


def _escaped(tokens: list[str]) -> list[str]:
    """Percent-encode the tokens that would break a line of fields. All others stay as they are."""
    blank = re.compile(f"[{_BLANK}]")
    if not blank.search("".join(tokens)):
        return tokens
    result, taken = list(tokens), set(tokens)
    rows = [row for row, token in enumerate(tokens) if blank.search(token)]
    for row in rows:
        result[row] = re.sub(f"[%{_BLANK}]", lambda match: quote(match[0]), tokens[row])
        while result[row] in taken:  # no encoding ends in a bare %, so this cannot meet another's
            result[row] += "%"
    log.warning(
        "Escaped white space in %d of the tokens, such as %r to %r; .npz and .parquet keep them exact",
        len(rows),
        tokens[rows[0]],
        result[rows[0]],
    )
    return result


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """Readers of `path` see the old file or the whole new one."""
    aside = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with aside.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        aside.replace(path)
        sync(path.parent)
    except OSError as error:
        raise Streamw2vError(f"cannot write {path} ({error.strerror}): free space or name another") from error
    finally:
        if aside.exists():
            aside.unlink()
