"""Files and pipes as streams of UTF-8 bytes."""

import bz2
import codecs
import lzma
import os
import select
import sys
import time
from abc import ABC, abstractmethod
from io import BufferedIOBase
from pathlib import Path

from streamw2v.errors import InputError

ARCHIVES = (".gz", ".bz2", ".xz", ".zst")

_LINGER = 0.005  # seconds that a pipe gets to add to a batch
_WITNESS_BYTES = 4096

# What does not decode becomes a byte that UTF-8 never holds, so that its record is rejected.
_SPOIL = "streamw2v.spoil"
codecs.register_error(_SPOIL, lambda error: ("\udcff", error.end))  # type: ignore[attr-defined]


class RewrittenError(Exception):
    """Bytes that were read from a file are no longer in it."""


class Stream(ABC):
    def __init__(self, encoding: str) -> None:
        is_utf8 = codecs.lookup(encoding).name == "utf-8"
        self._decoder = None if is_utf8 else codecs.getincrementaldecoder(encoding)(_SPOIL)
        self._decoded = b""

    def read(self, size: int) -> bytes:
        """`size` bytes, or fewer if no more are there now."""
        if self._decoder is None:
            return self._read(size)
        while len(self._decoded) < size:
            raw = self._read(size)
            self._decoded += self._decoder.decode(raw).encode(errors="surrogateescape")
            if len(raw) < size:
                break
        data, self._decoded = self._decoded[:size], self._decoded[size:]
        return data

    @abstractmethod
    def _read(self, size: int) -> bytes: ...


class FileStream(Stream):
    def __init__(self, path: str, encoding: str) -> None:
        super().__init__(encoding)
        self.path = path
        self.is_archive = path.lower().endswith(ARCHIVES)
        self._file = Path(path).open("rb")  # noqa: SIM115 (see `close`)
        self.rewind()

    def read(self, size: int) -> bytes:
        try:
            return super().read(size)
        except UnicodeError as error:  # only a missing BOM gets past the error handler
            raise InputError(
                f"{self.path} line 1: {error}: set input.encoding to the right one, such as utf-16-le"
            ) from None

    def rewind(self) -> None:
        self._file.seek(0)
        self._unpacked, self._faults = _unpack(self._file, self.path)
        self._witness = self._decoded = b""
        if self._decoder:
            self._decoder.reset()

    def skip(self, size: int) -> int:
        """Pass over up to `size` bytes, in a step that does not take long. Returns how many."""
        if self.is_archive or self._decoder or size <= _WITNESS_BYTES:
            return len(self.read(min(size, 1 << 20)))
        self._file.seek(size - _WITNESS_BYTES, os.SEEK_CUR)
        self._witness = b""
        return size - _WITNESS_BYTES

    def stat(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    def tell(self) -> int:
        """How far into the file on disk the reading has got."""
        return self._file.tell()

    def close(self) -> None:
        self._file.close()

    def _read(self, size: int) -> bytes:
        start = self.tell()
        try:
            data = self._unpacked.read(size)
        except self._faults as error:
            raise InputError(
                f"{self.path} is cut short or corrupt ({error}): get a whole copy of it"
            ) from None
        if not self.is_archive:
            # The file's size would not show that it was emptied and has already grown back.
            if os.pread(self._file.fileno(), len(self._witness), start - len(self._witness)) != self._witness:
                raise RewrittenError
            self._witness = (self._witness + data[-_WITNESS_BYTES:])[-_WITNESS_BYTES:]
        return data


def _unpack(file: BufferedIOBase, path: str) -> tuple[BufferedIOBase, tuple[type[Exception], ...]]:
    """A file's content, and the errors that say that it is damaged."""
    match Path(path).suffix.lower():
        case ".gz":
            from isal import igzip, isal_zlib

            return igzip.IGzipFile(fileobj=file), (EOFError, OSError, isal_zlib.error)  # type: ignore[no-untyped-call]
        case ".bz2":
            return bz2.BZ2File(file), (EOFError, OSError)
        case ".xz":
            return lzma.LZMAFile(file), (EOFError, lzma.LZMAError)  # type: ignore[arg-type]
        case ".zst":
            if sys.version_info >= (3, 14):
                from compression import zstd
            else:
                from backports import zstd

            any_window: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}  # for `zstd --long`
            return zstd.ZstdFile(file, options=any_window), (EOFError, zstd.ZstdError)
    return file, ()


class PipeStream(Stream):
    """Standard input, as `-`, or a named pipe."""

    def __init__(self, path: str, encoding: str) -> None:
        super().__init__(encoding)
        self._descriptor = os.dup(0) if path == "-" else os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self.ended = False

    def fileno(self) -> int:
        return self._descriptor

    def close(self) -> None:
        os.close(self._descriptor)

    def _read(self, size: int) -> bytes:
        chunks: list[bytes] = []
        deadline = time.monotonic() + _LINGER
        while size and not self.ended:
            if not select.select([self], [], [], max(0, deadline - time.monotonic()) if chunks else 0)[0]:
                break
            chunks.append(os.read(self._descriptor, size))
            size -= len(chunks[-1])
            self.ended = not chunks[-1]
        return b"".join(chunks)
