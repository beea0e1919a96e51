"""One snapshot, and the folder of files that holds it."""

import errno
import json
import time
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from crc32c import crc32c
from numpy.typing import NDArray

from streamw2v.errors import SnapshotError
from streamw2v.snapshots.disk import sync, write_array, write_file

FORMAT = 1
MANIFEST = "manifest.json"
META = "meta.json"
PUBLISHED = (  # what queries read
    *("vectors", "tokens", "token_offsets", "counts"),
    "weights.ngrams",  # only with subwords
    "slots",  # only with senses, like the rest
    *(f"senses.{name}" for name in ("numbers", "salience", "weights", "centroids", "vectors", "mean")),
)


class CorruptSnapshotError(SnapshotError):
    """A snapshot's files are missing or differ from what was written."""


@dataclass(frozen=True)
class Snapshot:
    """A model with its source positions. The last three fields are set in one that was read from disk."""

    meta: dict[str, Any]
    arrays: Mapping[str, NDArray[Any]]
    number: int = 0
    path: Path = Path()
    created: float = 0.0  # epoch seconds


def write_snapshot(snapshot: Snapshot, path: Path, number: int) -> None:
    """Fill the new folder `path`, and flush it to disk."""
    path.mkdir()
    with ThreadPoolExecutor(4) as pool:  # one file's copy and checksum overlap another's wait for the disk
        writes = {
            f"{name}.npy": pool.submit(write_array, path / f"{name}.npy", array)
            for name, array in sorted(snapshot.arrays.items(), key=lambda item: -item[1].nbytes)
        }
        writes[META] = pool.submit(write_file, path / META, to_json(snapshot.meta))
    files = {name: write.result() for name, write in sorted(writes.items())}
    manifest = {
        "format": FORMAT,
        "number": number,
        "created": snapshot.created or time.time(),
        "files": files,
    }
    write_file(path / MANIFEST, to_json(manifest))
    sync(path)


def read_snapshot(path: Path, *, verify: bool | Collection[str]) -> Snapshot:
    """Map every array at once, so that the result outlives its files.

    The metadata and all sizes are always checked; `verify` adds checksums for all arrays or those named.
    """
    try:
        manifest = json.loads((path / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise SnapshotError(
                f"{path} has format {manifest['format']}, newer than {FORMAT}: upgrade streamw2v to read it"
            )
        arrays = {}
        for name, expected in manifest["files"].items():
            file = path / name
            if file.stat().st_size != expected["bytes"]:
                raise ValueError(f"{name} has {file.stat().st_size} bytes, not {expected['bytes']}")
            checked = name == META or (verify if isinstance(verify, bool) else file.stem in verify)
            if checked and _checksum(file) != expected["crc32c"]:
                raise ValueError(f"{name} fails its checksum")
            if name != META:
                arrays[file.stem] = np.asarray(np.load(file, mmap_mode="r"))
        meta = json.loads((path / META).read_bytes())
        return Snapshot(meta, arrays, manifest["number"], path, manifest["created"])
    except FileNotFoundError as error:
        raise CorruptSnapshotError(f"{path} is corrupt: {Path(error.filename).name} is missing") from error
    except OSError as error:
        if error.errno != errno.EIO:  # a lack of rights or of memory says nothing about the snapshot
            raise
        raise CorruptSnapshotError(f"{path} is corrupt: the disk cannot read it") from error
    except (KeyError, TypeError, json.JSONDecodeError, UnicodeDecodeError) as error:
        raise CorruptSnapshotError(f"{path} is corrupt: {MANIFEST} cannot be parsed") from error
    except (SyntaxError, TokenError) as error:  # from NumPy, for an array that is not verified
        raise CorruptSnapshotError(f"{path} is corrupt: an array's header cannot be parsed") from error
    except ValueError as error:
        raise CorruptSnapshotError(f"{path} is corrupt: {error}") from error


def to_json(value: Any) -> bytes:
    return json.dumps(value, indent=1, sort_keys=True).encode() + b"\n"


def _checksum(path: Path) -> int:
    """It reads the file, since a bad sector under a memory map would kill the process."""
    crc = 0
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(1 << 17):
            crc = crc32c(chunk, crc)
    return crc
