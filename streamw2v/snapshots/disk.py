"""Durable writes of single files, and deletion."""

import errno
import io
import math
import mmap
import os
import shutil
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np
from crc32c import crc32c
from numpy.typing import NDArray

_CHUNK = 2 << 20  # a huge page
_FREEING = "streamw2v-freeing"
_DIRECT = getattr(os, "O_DIRECT", 0)


class Checksum(TypedDict):
    bytes: int
    crc32c: int


class Blocks(NamedTuple):
    """An array that is made as it is written, some rows at a time."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    rows: Iterable[NDArray[Any]]


def write_array(path: Path, array: Blocks) -> Checksum:
    """Write a .npy file. A large one goes past the page cache, which is faster and takes no memory."""
    header = io.BytesIO()
    layout = {
        "descr": np.lib.format.dtype_to_descr(array.dtype),
        "fortran_order": False,
        "shape": array.shape,
    }
    np.lib.format.write_array_header_1_0(header, layout)
    parts = chain([header.getbuffer()], (rows.ravel().view(np.uint8).data for rows in array.rows))
    size = header.tell() + math.prod(array.shape) * array.dtype.itemsize
    return _write_direct(path, parts, size) if size > 2 * _CHUNK else write_file(path, b"".join(parts))


def write_file(path: Path, content: bytes) -> Checksum:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    return {"bytes": len(content), "crc32c": crc32c(content)}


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


def delete_folder(path: Path) -> None:
    """The names go at once. Freeing the blocks can take as long as writing them did, so a thread does that."""
    with suppress(OSError), ExitStack() as held:
        for file in path.iterdir():
            held.enter_context(file.open("rb"))
        shutil.rmtree(path)
        threading.Thread(target=held.pop_all().close, name=_FREEING).start()
        return
    shutil.rmtree(path)  # NFS cannot remove a folder whose files are open


def wait_for_space() -> None:
    """Until the blocks of deleted folders are free."""
    for thread in threading.enumerate():
        if thread.name == _FREEING and thread.is_alive():
            thread.join()


def _write_direct(path: Path, parts: Iterable[memoryview], size: int) -> Checksum:
    """The disk takes one chunk while the next is made."""
    crc, writes = 0, []
    with path.open("wb", buffering=0) as file, ThreadPoolExecutor(1) as writer:
        file.truncate(size)  # or each write would have to log a new length
        with suppress(OSError):
            _set_flags(file, _DIRECT)
        for chunk, used in _aligned_chunks(parts):
            writes.append(writer.submit(_write_chunk, file, chunk))
            crc = crc32c(chunk[:used], crc)
            if len(writes) > 1:
                writes.pop(0).result()
        writes.pop().result()
        file.truncate(size)
        os.fsync(file.fileno())
    return {"bytes": size, "crc32c": crc}


def _write_chunk(file: io.FileIO, chunk: memoryview) -> None:
    while chunk:
        try:
            chunk = chunk[file.write(chunk) :]
        except OSError as error:  # some file systems decline O_DIRECT only now
            if error.errno != errno.EINVAL or not _set_flags(file, 0) & _DIRECT:
                raise


def _set_flags(file: io.FileIO, flags: int) -> int:
    """Returns those that it had."""
    import fcntl  # which Windows lacks, where vectors are only read

    before = fcntl.fcntl(file, fcntl.F_GETFL)
    fcntl.fcntl(file, fcntl.F_SETFL, flags)
    return before


def _aligned_chunks(parts: Iterable[memoryview]) -> Iterator[tuple[memoryview, int]]:
    """Pass `parts` through two aligned buffers in turn, as O_DIRECT demands, with the bytes used each time.

    NumPy asks for huge pages at this size. They are contiguous, so the disk takes a chunk in one request.
    """
    room = np.empty(3 * _CHUNK, np.uint8)
    buffer, other = room[-room.ctypes.data % _CHUNK :][: 2 * _CHUNK].reshape(2, _CHUNK)
    used = 0
    for part in parts:
        while part:
            taken = min(len(part), _CHUNK - used)
            buffer[used : used + taken] = part[:taken]  # NumPy copies without the GIL
            used, part = used + taken, part[taken:]
            if used == _CHUNK:
                yield buffer.data, used
                buffer, other, used = other, buffer, 0
    buffer[used : used + mmap.PAGESIZE] = 0
    yield buffer.data[: used + -used % mmap.PAGESIZE], used
