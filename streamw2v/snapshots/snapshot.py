"""One snapshot, and the folder of files that holds it."""

import errno
import json
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from crc32c import crc32c
from numpy.typing import NDArray

from streamw2v.errors import DivergedError, SnapshotError
from streamw2v.snapshots.disk import Blocks, sync, write_array, write_file

FORMAT = 1
MANIFEST = "manifest.json"
META = "meta.json"
PUBLISHED = (  # what queries read
    *("vectors", "tokens", "token_offsets", "counts"),
    "weights.ngrams",  # only with subwords
    "slots",  # only with senses, like the rest
    *(f"senses.{name}" for name in ("numbers", "salience", "weights", "centroids", "vectors", "mean")),
)
_THREADS = 4  # one file's copying and checksum overlap another's wait for the disk

Derived = tuple[str, NDArray[Any] | Blocks]


class CorruptSnapshotError(SnapshotError):
    """A snapshot's files are missing or differ from what was written."""


@dataclass(frozen=True)
class Snapshot:
    """A model with its source positions. The last three fields are set in one that was read from disk."""

    meta: dict[str, Any]
    arrays: Mapping[str, NDArray[Any]]
    derived: Callable[[], Iterable[Derived]] = tuple  # makes further arrays while those are being written
    number: int = 0
    path: Path = Path()
    created: float = 0.0  # epoch seconds


def write_snapshot(snapshot: Snapshot, path: Path, number: int) -> None:
    """Fill the new folder `path`, and flush it to disk."""
    path.mkdir()
    largest_first = sorted(snapshot.arrays.items(), key=lambda item: -item[1].nbytes)
    with ThreadPoolExecutor(_THREADS) as pool:
        writes = {
            f"{name}.npy": pool.submit(write_array, path / f"{name}.npy", _blocks(name, array))
            for name, array in chain(largest_first, snapshot.derived())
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
        files = {path / name: expected for name, expected in manifest["files"].items()}
        for file, expected in files.items():
            if file.stat().st_size != expected["bytes"]:
                raise ValueError(f"{file.name} has {file.stat().st_size} bytes, not {expected['bytes']}")
        checked = [
            file
            for file in files
            if file.name == META or (verify if isinstance(verify, bool) else file.stem in verify)
        ]
        with ThreadPoolExecutor(_THREADS) as pool:
            each = pool.map if verify is True else map  # of the published arrays, only one is large
            for file, crc in zip(checked, each(_checksum, checked), strict=True):
                if crc != files[file]["crc32c"]:
                    raise ValueError(f"{file.name} fails its checksum")
        arrays = {file.stem: np.asarray(np.load(file, mmap_mode="r")) for file in files if file.name != META}
        meta = json.loads((path / META).read_bytes())
        return Snapshot(meta, arrays, number=manifest["number"], path=path, created=manifest["created"])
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


def _blocks(name: str, array: NDArray[Any] | Blocks) -> Blocks:
    blocks = array if isinstance(array, Blocks) else Blocks(array.shape, array.dtype, [array])
    return blocks._replace(rows=map(_finite, blocks.rows)) if name == "vectors" else blocks


def _finite(vectors: NDArray[Any]) -> NDArray[Any]:
    if not np.isfinite([vectors.min(initial=0), vectors.max(initial=0)]).all():
        raise DivergedError("some vectors are not finite, so they were not saved: lower model.alpha")
    return vectors


def _checksum(path: Path) -> int:
    """It reads the file, since a bad sector under a memory map would kill the process."""
    crc, buffer = 0, memoryview(bytearray(1 << 19))
    with path.open("rb", buffering=0) as file:
        while size := file.readinto(buffer):
            crc = crc32c(buffer[:size], crc)
    return crc
