"""Opening a file that is read once from start to end, and may be compressed."""

import io
import zipfile
from pathlib import Path
from typing import IO, Any

from streamw2v.errors import InputError
from streamw2v.sources.streams import FileStream


def open_content(path: Path) -> IO[bytes]:
    """Unpack by suffix, as training does. A .zip, as vectors are often published, must hold one file."""
    if path.suffix.lower() != ".zip":
        return io.BufferedReader(_Raw(FileStream(str(path), "utf-8")), 1 << 20)
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/")]
            if len(names) != 1:
                raise InputError(f"{path} holds {len(names)} files: unpack the one that you want")
            return archive.open(names[0])
    except zipfile.BadZipFile:
        raise InputError(f"{path} is cut short or corrupt: get a whole copy of it") from None


class _Raw(io.RawIOBase):
    def __init__(self, stream: FileStream) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._stream.close()
        super().close()
