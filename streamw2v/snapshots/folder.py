"""Reading a model folder. Readers take no lock."""

import json
import logging
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from streamw2v.errors import SnapshotError
from streamw2v.snapshots.snapshot import MANIFEST, CorruptSnapshotError, Snapshot, read_snapshot

log = logging.getLogger(__name__)

POINTER = "current.json"
SNAPSHOT_NAME = re.compile(r"snapshot-(\d{6,})")
_NONE_LEFT = "No sound snapshot is left: put a backup in an empty folder"


class Pointer(NamedTuple):
    """Which snapshots count. Replacing it is the one step that changes a model."""

    current: int  # 0 before the first snapshot
    kept: list[int]  # oldest first; those after `current` were rolled back

    @property
    def history(self) -> list[int]:
        """The current snapshot and those that led to it, oldest first."""
        return [number for number in self.kept if number <= self.current]


def snapshot_name(number: int) -> str:
    return f"snapshot-{number:06}"


def numbers_on_disk(folder: Path) -> list[int]:
    matches = (SNAPSHOT_NAME.fullmatch(path.name) for path in folder.glob("snapshot-*"))
    return sorted(int(match[1]) for match in matches if match)


def read_pointer(folder: Path) -> Pointer:
    try:
        pointer = Pointer(**json.loads((folder / POINTER).read_bytes()))
        if pointer.current in pointer.kept and all(type(number) is int for number in pointer.kept):
            return pointer
    except (FileNotFoundError, NotADirectoryError):
        if not numbers_on_disk(folder):
            return Pointer(0, [])
    except (ValueError, TypeError):
        pass
    # Only complete snapshots bear their final name, so the newest is safe to use.
    numbers = numbers_on_disk(folder)
    if not numbers:
        raise SnapshotError(f"{folder / POINTER} is damaged. {_NONE_LEFT}")
    log.warning("%s is missing or damaged, so the newest snapshot counts as current", folder / POINTER)
    return Pointer(numbers[-1], numbers)


def kept_snapshots(folder: Path) -> list[Path]:
    """Their folders, oldest first. One snapshot's own folder stands for itself."""
    if (folder / MANIFEST).exists():
        return [folder]
    return [folder / snapshot_name(number) for number in read_pointer(folder).kept]


def has_snapshot(folder: str | os.PathLike[str]) -> bool:
    folder = Path(folder)
    return (folder / POINTER).exists() or (folder / MANIFEST).exists() or bool(numbers_on_disk(folder))


def require_model(folder: Path) -> None:
    if not has_snapshot(folder):
        problem = "holds no snapshot" if folder.exists() else "does not exist"
        raise SnapshotError(f"{folder} {problem}: name a model folder, or make one with `streamw2v train`")


def open_snapshot(folder: str | os.PathLike[str], *, verify: bool | Collection[str]) -> Snapshot:
    """Open a model's current snapshot, or the latest sound one before it, or one snapshot's own folder.

    `verify` is whether to check the arrays' checksums, or which to check, such as `PUBLISHED`.
    """
    folder = Path(folder)
    require_model(folder)
    if (folder / MANIFEST).exists():
        return read_snapshot(folder, verify=verify)
    pointer = read_pointer(folder)
    faults: list[str] = []
    for number in reversed(pointer.history):
        try:
            snapshot = read_snapshot(folder / snapshot_name(number), verify=verify)
        except CorruptSnapshotError as error:
            if read_pointer(folder) != pointer:  # it was pruned while we opened it
                return open_snapshot(folder, verify=verify)
            faults.append(str(error))
        else:
            for fault in faults:
                log.error("%s. Using the older snapshot %d instead", fault, number)
            return snapshot
    raise SnapshotError(f"{'; '.join(faults)}. {_NONE_LEFT}")
