"""Opening a file that is read once from start to end, and may be compressed."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from streamw2v.errors import InputError
from streamw2v.sources.compression import unpack

DAMAGED = "is cut short or corrupt: get a whole copy of it"


@contextmanager
def open_content(path: Path) -> Iterator[IO[bytes]]:
    """Unpack by suffix, as training does. A .zip, as vectors are often published, must hold one file."""
    with path.open("rb") as file:
        content, faults = unpack(file, path.name)
        try:
            yield _only_member(file, path) if path.suffix.lower() == ".zip" else content
        except (*faults, zipfile.BadZipFile, zlib.error):  # type: ignore[misc]
            raise InputError(f"{path} {DAMAGED}") from None


def _only_member(file: IO[bytes], path: Path) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    members = [member for member in archive.infolist() if not member.is_dir()]
    if len(members) != 1:
        raise InputError(f"{path} holds {len(members)} files: unpack the one that you want")
    return archive.open(members[0])
