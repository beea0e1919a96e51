"""A copy of a model folder at an fsspec URL, in the same layout: keeping it current, and reading from it."""

import json
import logging
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import Any, BinaryIO, Self
from uuid import uuid4

from streamw2v.errors import ConfigError, SnapshotError, Streamw2vError, require_extra
from streamw2v.snapshots.disk import replace_file
from streamw2v.snapshots.folder import POINTER, SNAPSHOT_NAME, Pointer, read_pointer, snapshot_name
from streamw2v.snapshots.snapshot import (
    MANIFEST,
    META,
    PUBLISHED,
    CorruptSnapshotError,
    Snapshot,
    read_snapshot,
    to_json,
)

log = logging.getLogger(__name__)

_PAIRING = "mirror.id"  # the same random text in a folder and in its mirror
_CHUNK = 4 << 20
_RETRY_SECONDS = 30.0


class Remote:
    """A mirror's address. Its `str` and its errors hide a URL that may hold credentials."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._fsspec = require_extra("fsspec", "a snapshot mirror")
        try:
            self._fsspec.get_filesystem_class(self._fsspec.utils.get_protocol(url))
        except (ImportError, ValueError) as error:
            raise ConfigError(f"cannot use {self}: {error}") from None

    def __str__(self) -> str:
        return re.sub(r"(?<=://).*[@?].*", "***", self._url)

    def push(self, folder: Path) -> None:
        """Make the mirror equal to `folder`: new snapshots, then the pointer, then the pruning."""
        pointer = read_pointer(folder)
        if not pointer.current:
            return
        with self._connect("write") as (fs, root), ExitStack() as stack:
            # All files are opened first, so that a slow copy still ends when they are pruned meanwhile.
            snapshots = {
                name: {path.name: stack.enter_context(path.open("rb")) for path in (folder / name).iterdir()}
                for name in map(snapshot_name, pointer.kept)
            }
            self._pair(fs, root, folder)
            for name, files in snapshots.items():
                _upload(fs, f"{root}/{name}", files)
            fs.pipe_file(f"{root}/{POINTER}.partial", to_json(pointer._asdict()))
            fs.mv(f"{root}/{POINTER}.partial", f"{root}/{POINTER}")
            for path in fs.ls(root, detail=False):
                if SNAPSHOT_NAME.fullmatch(Path(path).name) and Path(path).name not in snapshots:
                    fs.rm(path, recursive=True)

    def stamp(self) -> bytes | None:
        """Something that changes whenever the current snapshot does, or None before the first."""
        with self._connect("read") as (fs, root):
            if (pointer := _read(fs, f"{root}/{POINTER}")) is None:
                return None
            return _read(fs, f"{root}/{snapshot_name(json.loads(pointer)['current'])}/{MANIFEST}")

    def pull(self) -> Snapshot:
        """Fetch and check the published arrays of the current snapshot, or the latest sound one before it."""
        with self._connect("read") as (fs, root):
            pointer = Pointer(**json.loads(fs.cat_file(f"{root}/{POINTER}")))
            for name in map(snapshot_name, reversed(pointer.history)):
                try:
                    return _download(fs, f"{root}/{name}")
                except CorruptSnapshotError:
                    log.error("%s in %s is corrupt, so the one before it is tried", name, self)
        raise SnapshotError(f"{self} holds no sound snapshot: empty it, and the daemon will fill it again")

    def _pair(self, fs: Any, root: str, folder: Path) -> None:
        """Keep a fresh model, such as one started after a lost disk, from pruning another's only copy."""
        if "file" in fs.protocol and Path(root).resolve() == folder.resolve():
            raise SnapshotError(f"{self} is the model's own folder: set another snapshot.mirror")
        if not is_mirrored(folder):
            replace_file(folder / _PAIRING, uuid4().hex.encode())
        pairing = (folder / _PAIRING).read_bytes()
        if _read(fs, f"{root}/{_PAIRING}") == pairing:
            return
        if fs.exists(f"{root}/{POINTER}"):
            raise SnapshotError(
                f"{self} holds another model: set another snapshot.mirror, "
                f"or replace {folder} by a copy of it to go on from that model"
            )
        _make_folder(fs, root)
        fs.pipe_file(f"{root}/{_PAIRING}", pairing)

    @contextmanager
    def _connect(self, verb: str) -> Iterator[tuple[Any, str]]:
        fs = None
        try:
            fs, root = self._fsspec.url_to_fs(self._url)
            fs.invalidate_cache()
            yield fs, root.rstrip("/")
        except Streamw2vError:
            raise
        except Exception as error:  # each storage library has errors of its own
            if fs is not None:
                fs.clear_instance_cache()  # the connection may be broken
            may_hold_secret = str(self) != self._url
            reason = type(error).__name__ if may_hold_secret else " ".join(repr(error).split())
            raise SnapshotError(
                f"cannot {verb} the mirror {self} ({reason}): check its URL and access"
            ) from None


class Mirror:
    """Pushes a folder from a thread of its own, as a context manager. A failure is logged and tried again."""

    def __init__(self, folder: Path, url: str) -> None:
        self.failures = 0
        self._folder = folder
        self._remote = Remote(url)
        self._requested = self._served = 0
        self._closing = False
        self._wake = Event()
        self._thread = Thread(target=self._run, name="mirror", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self.behind:
            log.info("Waiting for the copy to %s", self._remote)
        self._closing = True
        self._wake.set()
        self._thread.join()

    @property
    def behind(self) -> bool:
        return self._served < self._requested

    def request(self) -> None:
        """Note that the folder has changed, and return at once."""
        self._requested += 1
        self._wake.set()

    def _run(self) -> None:
        last = False
        while not last:
            self._wake.wait(_RETRY_SECONDS)
            self._wake.clear()
            last, requested = self._closing, self._requested
            if self.behind:
                try:
                    self._remote.push(self._folder)
                    self._served = requested
                except (SnapshotError, OSError) as error:
                    self.failures += 1
                    log.error("%s", error)


def sync(folder: Path, url: str) -> None:
    """Make the mirror at `url` equal to `folder` now."""
    Remote(url).push(folder)


def is_mirrored(folder: Path) -> bool:
    """Whether `folder` has ever been pushed to a mirror."""
    return (folder / _PAIRING).exists()


def _read(fs: Any, path: str) -> bytes | None:
    with suppress(FileNotFoundError):
        return bytes(fs.cat_file(path))
    return None


def _make_folder(fs: Any, path: str) -> None:
    if not fs.async_impl:  # those are object stores, which need no folder and would create a mistyped bucket
        fs.makedirs(path, exist_ok=True)


def _upload(fs: Any, target: str, files: Mapping[str, BinaryIO]) -> None:
    """The manifest goes last, so a snapshot that has it is complete."""
    if MANIFEST not in files:
        return  # damaged on the local disk, so whatever the mirror has is better
    manifest = files[MANIFEST].read()
    if _read(fs, f"{target}/{MANIFEST}") == manifest:
        return
    _make_folder(fs, target)
    for name in files.keys() - {MANIFEST}:
        with fs.open(f"{target}/{name}", "wb") as copy:
            shutil.copyfileobj(files[name], copy, _CHUNK)
    fs.pipe_file(f"{target}/{MANIFEST}", manifest)


def _download(fs: Any, source: str) -> Snapshot:
    manifest = json.loads(fs.cat_file(f"{source}/{MANIFEST}"))
    wanted = {META, *(f"{name}.npy" for name in PUBLISHED)}
    manifest["files"] = {name: entry for name, entry in manifest["files"].items() if name in wanted}
    with TemporaryDirectory(prefix="streamw2v-") as scratch:  # memory maps outlive their files
        for name in manifest["files"]:
            fs.get_file(f"{source}/{name}", f"{scratch}/{name}")
        Path(scratch, MANIFEST).write_bytes(to_json(manifest))
        return read_snapshot(Path(scratch), verify=True)
