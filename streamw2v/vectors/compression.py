from importlib import import_module
from pathlib import Path
from typing import IO

_MODULES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


def open_compressed(path: Path) -> IO[bytes]:
    module = _MODULES.get(path.suffix.lower())
    return import_module(module).open(path) if module else path.open("rb")
