"""Which files the user's paths stand for."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

Listing = dict[str, os.stat_result]


def is_pipe(path: str) -> bool:
    return path == "-" or Path(path).is_fifo() or Path(path).is_char_device() or Path(path).is_socket()


def list_files(paths: Iterable[str]) -> Listing:
    """The files that exist now: in the order given, and by name within a folder. Hidden ones are left out."""
    folders: set[tuple[int, int]] = set()
    return dict(found for path in paths for found in _walk(path, folders))


def list_rotated(paths: Iterable[str]) -> Listing:
    """The files beside these that are named as their rotated copies: `app.log.1`, `app.log-20250131.gz`."""
    found: list[str] = []
    for path in map(Path, paths):
        pattern = re.compile(rf"{re.escape(path.stem)}({re.escape(path.suffix)})?[-._]\d")
        if not path.is_dir():
            with suppress(FileNotFoundError, PermissionError):
                found += sorted(str(each) for each in path.parent.iterdir() if pattern.match(each.name))
    return list_files(each for each in found if Path(each).is_file())


def is_named_after(copy: str, original: str) -> bool:
    """Whether the names agree up to a suffix, as those of a file and its rotated or compressed copy do."""
    return bool(re.match(rf"{re.escape(Path(original).stem)}([-._]|$)", Path(copy).name))


def _walk(path: str, folders: set[tuple[int, int]]) -> Iterator[tuple[str, os.stat_result]]:
    with suppress(FileNotFoundError):  # a dead link, or gone since its folder was read
        found = os.stat(path)  # noqa: PTH116 (pathlib would triple the cost of watching a large folder)
        if stat.S_ISREG(found.st_mode):
            yield path, found
        elif stat.S_ISDIR(found.st_mode) and (found.st_dev, found.st_ino) not in folders:  # links can loop
            folders.add((found.st_dev, found.st_ino))
            for child in sorted(entry.path for entry in os.scandir(path) if not entry.name.startswith(".")):
                yield from _walk(child, folders)
