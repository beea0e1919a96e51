"""Compressed files, told by their suffix."""

import sys
from pathlib import PurePath
from typing import IO, Any

ARCHIVES = (".gz", ".bz2", ".xz", ".zst")


def unpack(file: IO[bytes], name: str) -> tuple[Any, tuple[type[Exception], ...]]:
    """The content of `file` as a binary file, and the errors that this raises if it is damaged."""
    match PurePath(name).suffix.lower():
        case ".gz":
            from isal import igzip, isal_zlib

            return igzip.IGzipFile(fileobj=file), (EOFError, OSError, isal_zlib.error)  # type: ignore[no-untyped-call, return-value]
        case ".bz2":
            import bz2

            return bz2.BZ2File(file), (EOFError, OSError)
        case ".xz":
            import lzma

            return lzma.LZMAFile(file), (EOFError, lzma.LZMAError)
        case ".zst":
            if sys.version_info >= (3, 14):
                from compression import zstd
            else:
                from backports import zstd

            any_window: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}  # for `zstd --long`
            return zstd.ZstdFile(file, options=any_window), (EOFError, zstd.ZstdError)
    return file, ()
