"""Vectors as .npz files, exact or compact. NumPy reads both without pickle."""

import logging
import struct
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike, NDArray

from streamw2v.batch import Floats, Spans, offsets_of
from streamw2v.errors import InputError
from streamw2v.vectors.table import TINY, Counts, Rows, Table

log = logging.getLogger(__name__)

_STRING_CHARACTERS = 1 << 26  # of four bytes each: what `tokens` may take however short most of them are
_PADDING = 8  # or else this many times the characters that they have
_KEPT_CHARACTERS = 16


class CompactTable(Table):
    """One signed byte for each number, and one scale for each row."""

    def __init__(self, tokens: Spans, codes: NDArray[np.int8], scales: Floats, counts: Counts | None) -> None:
        super().__init__(tokens, codes, counts)
        self._scales = scales

    def vectors(self, rows: int | slice | Rows = slice(None)) -> Floats:
        return super().vectors(rows) * self._scales[rows, None]

    def _products(self, queries: Floats, size: int) -> Floats:
        scores = np.empty((len(queries), size), np.float32)
        for block in self.blocks(size):
            np.matmul(queries, self.vectors(block).T, out=scores[:, block])
        return scores


def quantise(vectors: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Codes and, for each row, the scale that brings them back."""
    fractions, exponents = np.frexp(np.maximum(np.abs(vectors).max(axis=1) / 127, TINY))
    scales = np.ldexp(np.ceil(fractions * 32) / 32, exponents)  # few distinct values, so they compress well
    return np.rint(vectors / scales[:, None]).astype(np.int8), scales


def write_npz(table: Table, file: IO[bytes]) -> None:
    with _archive(table, file) as archive:
        vectors = map(table.vectors, table.blocks())
        _add(archive, "vectors", np.float32, (len(table), table.vector_size), vectors)
        keys = _without_outliers(table.index_to_key)
        width = max(map(len, keys), default=1)
        _add(archive, "tokens", f"U{width}", (len(keys),), (keys[block] for block in table.blocks()))


def _without_outliers(keys: list[str]) -> list[str]:
    """NumPy's strings are all as wide as the widest, so one long token among a million would take gigabytes."""
    lengths = np.fromiter(map(len, keys), np.int64, len(keys))
    outliers = np.flatnonzero(lengths * len(keys) > max(_STRING_CHARACTERS, _PADDING * lengths.sum()))
    if len(outliers):
        log.warning("Shortened %d long tokens in `tokens`; `token_bytes` has them whole", len(outliers))
        keys = keys.copy()
        for row in outliers.tolist():
            keys[row] = f"{keys[row][:_KEPT_CHARACTERS]}…{row}"
    return keys


def write_compact(table: Table, file: IO[bytes]) -> None:
    coded = [quantise(table.vectors(block)) for block in table.blocks()]
    with _archive(table, file) as archive:
        _add(archive, "codes", np.int8, (len(table), table.vector_size), (codes for codes, _ in coded))
        _add(archive, "scales", np.float32, (len(table),), (scales for _, scales in coded))


def read_archive(path: Path) -> Table:
    try:
        with zipfile.ZipFile(path) as archive:
            names = {name.removesuffix(".npy") for name in archive.namelist()}
            offsets = offsets_of(_read(archive, "token_lengths"))
            tokens = Spans.over(_read(archive, "token_bytes"), offsets[:-1], offsets[1:])
            counts = _read(archive, "counts") if "counts" in names else None
            stored = _read(archive, "codes" if "codes" in names else "vectors")
            if stored.shape[:-1] != (tokens.size,) or offsets[-1] != len(tokens.data):
                raise ValueError("arrays of other sizes")
            if "codes" in names:
                return CompactTable(tokens, stored, _read(archive, "scales"), counts)
            return Table(tokens, stored, counts)
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError) as error:
        raise InputError(f"{path} is damaged, or not from `streamw2v export`: export it again") from error


def _archive(table: Table, file: IO[bytes]) -> zipfile.ZipFile:
    """Begin an archive with what both forms hold."""
    archive = zipfile.ZipFile(file, "w", compresslevel=1)
    lengths = table.tokens.ends - table.tokens.starts
    shifts = np.repeat(table.tokens.starts - offsets_of(lengths)[:-1], lengths)
    _add(archive, "token_bytes", np.uint8, shifts.shape, [table.tokens.data[shifts + np.arange(len(shifts))]])
    _add(archive, "token_lengths", np.int32, lengths.shape, [lengths])
    if table.counts is not None:
        _add(archive, "counts", np.int64, lengths.shape, [table.counts])
    return archive


def _add(
    archive: zipfile.ZipFile, name: str, dtype: DTypeLike, shape: tuple[int, ...], parts: Iterable[Any]
) -> None:
    """Write an array piece by piece. A matrix is left uncompressed, so that it can be mapped."""
    archive.compression = zipfile.ZIP_STORED if len(shape) == 2 else zipfile.ZIP_DEFLATED
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
        npy.write_array_header_1_0(member, header)
        for part in parts:
            member.write(np.asarray(part, dtype).tobytes())


def _read(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    entry = archive.getinfo(f"{name}.npy")
    if entry.compress_type != zipfile.ZIP_STORED:
        with archive.open(entry) as member:
            return npy.read_array(member)
    file: Any = archive.fp
    file.seek(entry.header_offset + 26)  # the lengths of the two fields that lie before the member's data
    file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
    npy.read_magic(file)
    shape, fortran, dtype = npy.read_array_header_1_0(file)
    if dtype.hasobject:
        raise ValueError("pickled objects")
    return np.memmap(file, dtype, "r", file.tell(), shape, "F" if fortran else "C")
