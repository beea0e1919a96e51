"""Durable writes of single files."""

import errno
import io
import mmap
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from crc32c import crc32c
from numpy.typing import NDArray

_CHUNK = 4 << 20
_DIRECT = getattr(os, "O_DIRECT", 0)


class Checksum(TypedDict):
    bytes: int
    crc32c: int


def write_array(path: Path, array: NDArray[Any]) -> Checksum:
    """Write a .npy file past the page cache, which is faster and takes no memory from the model."""
    array = np.require(array, requirements="C")
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(array))
    parts = header.getbuffer(), array.reshape(-1).view(np.uint8).data
    if array.nbytes >= _CHUNK:
        try:
            return _write_direct(path, parts)
        except OSError as error:
            if error.errno != errno.EINVAL:  # how a file system declines O_DIRECT
                raise
    return write_file(path, *parts)


def write_file(path: Path, *parts: bytes | memoryview) -> Checksum:
    crc = 0
    with path.open("wb") as file:
        for part in parts:
            crc = crc32c(part, crc)
            file.write(part)
        file.flush()
        os.fsync(file.fileno())
    return {"bytes": sum(map(len, parts)), "crc32c": crc}


def replace_file(path: Path, content: bytes, mode: int = 0o666) -> None:
    """After a crash, the file holds all of its old content or all of the new."""
    aside = path.with_name(f"{path.name}.partial")
    aside.touch(mode)
    write_file(aside, content)
    aside.replace(path)
    sync(path.parent)


def sync(path: Path) -> None:
    """Flush a file, or the names in a folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _write_direct(path: Path, parts: Iterable[memoryview]) -> Checksum:
    size = crc = 0
    with open(
        path, "wb", buffering=0, opener=lambda name, flags: os.open(name, flags | _DIRECT, 0o666)
    ) as file:
        for chunk, used in _aligned_chunks(parts):
            size += used
            crc = crc32c(chunk[:used], crc)
            while chunk:
                chunk = chunk[file.write(chunk) :]
        file.truncate(size)
        os.fsync(file.fileno())
    return {"bytes": size, "crc32c": crc}


def _aligned_chunks(parts: Iterable[memoryview]) -> Iterator[tuple[memoryview, int]]:
    """Pass `parts` through one buffer of whole pages, as O_DIRECT demands, with the bytes used each time."""
    buffer = np.frombuffer(mmap.mmap(-1, _CHUNK, mmap.MAP_PRIVATE), np.uint8)
    used = 0
    for part in parts:
        while part:
            taken = min(len(part), _CHUNK - used)
            buffer[used : used + taken] = part[:taken]  # NumPy copies without the GIL
            used, part = used + taken, part[taken:]
            if used == _CHUNK:
                yield buffer.data, used
                used = 0
    yield buffer.data[: used + -used % mmap.PAGESIZE], used
