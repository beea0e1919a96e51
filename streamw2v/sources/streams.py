"""Files and pipes as streams of UTF-8 bytes."""

import codecs
import os
import re
import select
import time
from abc import ABC, abstractmethod
from pathlib import Path

from streamw2v.errors import InputError
from streamw2v.sources.compression import ARCHIVES, unpack

_LINGER = 0.005  # seconds that a pipe gets to add to a batch
_WITNESS_BYTES = 4096
_CONTAINER = re.compile(r"\.(zip|7z|tgz|tar(\.\w+)?|parquet|xlsx|docx|pdf)$", re.IGNORECASE)

# What does not decode becomes a byte that UTF-8 never holds, so that its record is rejected.
SPOIL = "streamw2v.spoil"
codecs.register_error(SPOIL, lambda error: ("\udcff", error.end))


class RewrittenError(Exception):
    """Bytes that were read from a file are no longer in it."""


class Stream(ABC):
    def __init__(self, name: str, encoding: str) -> None:
        self.name = name
        self.ended = False  # when it runs dry, that is its end
        is_utf8 = codecs.lookup(encoding).name == "utf-8"
        self._decoder = None if is_utf8 else codecs.getincrementaldecoder(encoding)(SPOIL)
        self._decoded = b""

    def read(self, size: int) -> bytes:
        """`size` bytes, or fewer if no more are there now."""
        if self._decoder is None:
            return self._read(size)
        while len(self._decoded) < size:
            raw = self._read(size)
            try:
                self._decoded += self._decoder.decode(raw).encode(errors="surrogateescape")
            except UnicodeError as error:  # such as a missing BOM, which gets past the error handler
                raise InputError(f"{self.name}: {error}: correct input.encoding") from None
            if len(raw) < size:
                break
        data, self._decoded = self._decoded[:size], self._decoded[size:]
        return data

    @abstractmethod
    def _read(self, size: int) -> bytes: ...


class FileStream(Stream):
    def __init__(self, path: str, encoding: str) -> None:
        super().__init__(path, encoding)
        if _CONTAINER.search(path):
            raise InputError(f"{path} is not a file of lines: unpack or convert it first")
        self.is_archive = path.lower().endswith(ARCHIVES)
        self._file = Path(path).open("rb")  # noqa: SIM115 (see `close`)
        self.rewind()

    def rewind(self) -> None:
        self._file.seek(0, os.SEEK_END)  # empties the buffer, which may hold what the file no longer does
        self._file.seek(0)
        self._unpacked, self._faults = unpack(self._file, self.name)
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
            data: bytes = self._unpacked.read(size)
        except self._faults as error:
            raise InputError(
                f"{self.name} is cut short or corrupt ({error}): get a whole copy of it"
            ) from None
        if not self.is_archive:
            # The file's size would not show that it was emptied and has already grown back.
            if os.pread(self._file.fileno(), len(self._witness), start - len(self._witness)) != self._witness:
                raise RewrittenError
            self._witness = (self._witness + data[-_WITNESS_BYTES:])[-_WITNESS_BYTES:]
        return data


class PipeStream(Stream):
    """Standard input, as `-`, or a named pipe."""

    def __init__(self, path: str, encoding: str) -> None:
        super().__init__("standard input" if path == "-" else path, encoding)
        self._descriptor = os.dup(0) if path == "-" else os.open(path, os.O_RDONLY | os.O_NONBLOCK)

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
