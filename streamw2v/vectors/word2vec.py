"""Reading word2vec's text and binary files, and GloVe's and fastText's, which are its text form."""

import codecs
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np

from streamw2v.batch import MAX_RECORD_BYTES, MAX_TOKEN_BYTES, Floats, Spans
from streamw2v.errors import InputError
from streamw2v.vectors.content import DAMAGED, open_content
from streamw2v.vectors.table import Table

log = logging.getLogger(__name__)

Piece = tuple[list[bytes], Floats]

_HEADER = re.compile(rb"\s*(\d+)[ \t]+([1-9]\d{0,4})\s*")
_NUMBER = re.compile(rb"[-+]?(\d+[.,]?\d*|\.\d+|nan|inf)(e[-+]?\d+)?", re.IGNORECASE)
_FRACTION = re.compile(rb"\s*-?\d+\.\d+(e[-+]?\d+)?\s")
_CUT_TOKEN_BYTES = 48  # the original word2vec cuts long tokens short, even inside a character
_OTHER_FILES = {
    b"PK\x03\x04": "is an archive: unpack the file of vectors in it, or if it is a .npz, export it as .bin",
    b"\xba\x16\x4f\x2f": "is a whole fastText model: use the .vec file that comes with it",
    b"PAR1\x15": "is Parquet, which is only written: name a model, or its .npz, .bin or .txt export",
    b"\x80": "is a pickle: load it with gensim, then call StreamingWord2Vec.from_gensim(model)",
    codecs.BOM_UTF16_LE: "is UTF-16: save it as UTF-8",
    codecs.BOM_UTF16_BE: "is UTF-16: save it as UTF-8",
}


class _FileError(Exception):
    """What is wrong, as it would follow the file's name."""


def read_word2vec(path: Path, limit: int | None = None, encoding: str = "utf-8") -> Table:
    """Read the first `limit` vectors. The content tells text from binary, since file names do not."""
    tokens: list[bytes] = []
    numbers = bytearray()  # grows in place, where joining the pieces would need twice the memory
    try:
        with open_content(path) as file:
            promised, pieces = _pieces(file)
            for names, vectors in pieces:
                if not (finite := np.isfinite(vectors).all(axis=1)).all():
                    raise _FileError(f"is damaged: vector {len(tokens) + finite.argmin() + 1} is not finite")
                tokens += names
                numbers += vectors.data
                if limit and len(tokens) >= limit:
                    promised = None
                    break
        if promised is not None and promised != len(tokens):
            raise _FileError(
                f"holds {len(tokens)} vectors but its first line says {promised}: get a whole copy of it"
            )
        if not tokens:
            raise _FileError("holds no vectors: name a word2vec, GloVe or fastText .vec file")
    except _FileError as error:
        raise InputError(f"{path} {error}") from None
    rows = usable_rows(tokens[:limit], encoding, str(path))
    vectors = np.frombuffer(numbers, "<f4").reshape(len(tokens), -1)[:limit]
    return Table(Spans.of(list(rows)), vectors if len(rows) == len(vectors) else vectors[list(rows.values())])


def _pieces(file: IO[bytes]) -> tuple[int | None, Iterator[Piece]]:
    """How many vectors the header promises, if there is one, and the vectors."""
    lines = enumerate(_lines(file), 1)
    filled = ((number, line) for number, line in lines if line.removeprefix(codecs.BOM_UTF8).strip())
    number, first = next(filled, (0, b"0 1"))
    first = first.removeprefix(codecs.BOM_UTF8)
    for magic, problem in _OTHER_FILES.items():
        if first.startswith(magic):
            raise _FileError(problem)
    if _FRACTION.match(first):
        raise _FileError(
            "holds numbers without tokens, like the projector's file: name a .npz, .bin or .txt export, "
            "or if that number is a token, add a first line with the count of vectors and their size"
        )
    if not (header := _HEADER.fullmatch(first)):
        return None, _text(chain([(number, first)], filled), max(1, len(first.split()) - 1))
    promised, size = int(header[1]), int(header[2])
    number, second = next(filled, (0, b""))
    last = second.split()[1:][-2:]
    if len(last) >= min(size, 2) and all(map(_NUMBER.fullmatch, last)):
        return promised, _text(chain([(number, second)], filled), size)
    return promised, _binary(second, file, size)


def _lines(file: IO[bytes]) -> Iterator[bytes]:
    """The first line shows how lines end. Elsewhere a carriage return may be a byte of a binary number."""
    line = file.readline(MAX_RECORD_BYTES)
    if b"\r" not in line.rstrip():
        yield line
        yield from iter(lambda: file.readline(MAX_RECORD_BYTES), b"")
        return
    while more := file.read(MAX_RECORD_BYTES):
        *whole, line = (line + more).split(b"\r")
        yield from whole
    yield from line.split(b"\r")


def _binary(data: bytes, file: IO[bytes], size: int) -> Iterator[Piece]:
    record = re.compile(rb"\n?([^ ]{0,%d}+) (.{%d})" % (8 * MAX_TOKEN_BYTES, 4 * size), re.DOTALL)
    while True:
        data += file.read(1 << 22)
        names, rows, at = [], [], 0
        while match := record.match(data, at):
            names.append(match[1])
            rows.append(match[2])
            at = match.end()
        if not names:
            break
        yield names, np.frombuffer(b"".join(rows), "<f4").reshape(-1, size)
        data = data[at:]
    if data.strip():
        raise _FileError(DAMAGED)


def _text(lines: Iterator[tuple[int, bytes]], size: int) -> Iterator[Piece]:
    while block := list(islice(lines, 4096)):
        try:
            names, rows = zip(*(line.split(None, 1) for _, line in block), strict=True)
            piece = list(names), _numbers(rows, size)
        except ValueError:
            parsed = [_odd_line(number, line, size) for number, line in block]
            piece = [name for name, _ in parsed], np.concatenate([vector for _, vector in parsed])
        yield piece


def _odd_line(number: int, line: bytes, size: int) -> tuple[bytes, Floats]:
    """Some of GloVe's tokens hold spaces, and some files have one that is nothing else."""
    fields = line.rsplit(None, size)
    token = fields.pop(0).strip() if len(fields) > size or not line[:1].isspace() else b""
    try:
        if len(words := token.split()) > 1 and _NUMBER.fullmatch(words[-1]):
            raise ValueError("too many numbers")
        return token, _numbers([b" ".join(fields) or b"?"], size)
    except ValueError:
        raise _FileError(
            f"line {number} is not a token and {size} numbers such as 0.25, divided by spaces: "
            "mend it, or name a word2vec, GloVe or fastText .vec file"
        ) from None


def _numbers(rows: Iterable[bytes], size: int) -> Floats:
    vectors = np.loadtxt(rows, np.float32, comments=None, ndmin=2)
    if vectors.shape[1] != size:
        raise ValueError("another number of numbers")
    return vectors


def usable_rows(tokens: list[bytes], encoding: str, origin: str) -> dict[bytes, int]:
    """The row of each token, as UTF-8, that a model can hold. The others are reported."""
    rows: dict[bytes, int] = {}
    skipped = Counter[str]()
    for row, raw in enumerate(tokens):
        try:
            token = raw.decode(encoding).encode()
        except LookupError:
            raise InputError(f"there is no encoding {encoding!r}: name one such as windows-1252") from None
        except UnicodeError:
            if len(raw) < _CUT_TOKEN_BYTES:
                raise InputError(
                    f"{origin}: token {row + 1} is not {encoding}: import it with --encoding"
                ) from None
            skipped["cut inside a character"] += 1
            continue
        if not 0 < len(token) <= MAX_TOKEN_BYTES:
            skipped[f"blank or over {MAX_TOKEN_BYTES} bytes"] += 1
        elif rows.setdefault(token, row) != row:
            skipped["repeats of earlier ones"] += 1
    for cause, count in skipped.items():
        log.warning("%s: left out tokens that are %s: %d", origin, cause, count)
    return rows
