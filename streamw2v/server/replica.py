"""A read-only server that follows the snapshots in a model folder or its mirror."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from threading import Thread

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector

from streamw2v.config import InputConfig, validate
from streamw2v.errors import InputError, SnapshotError, Streamw2vError
from streamw2v.server.activity import Activity
from streamw2v.server.backend import Info
from streamw2v.snapshots import PUBLISHED, Snapshot, has_snapshot, open_snapshot
from streamw2v.snapshots.folder import POINTER, require_model
from streamw2v.snapshots.mirror import Remote
from streamw2v.vectors import Vectors, vectors_of

log = logging.getLogger(__name__)

APPROXIMATE_FROM = 300_000  # tokens; an exact search of fewer takes a few milliseconds
_TICK_SECONDS = 0.1
_REMOTE_SECONDS = 2.0
_RETRY_SECONDS = 5.0


class _Folder:
    """A local model folder, with the reading methods of `Remote`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        if not path.is_dir():
            require_model(path)

    def __str__(self) -> str:
        return str(self._path)

    def stamp(self) -> object:
        try:
            pointer = (self._path / POINTER).stat()
        except FileNotFoundError:  # an empty folder, or one snapshot's own
            return has_snapshot(self._path) or None
        return pointer.st_ino, pointer.st_mtime_ns

    def pull(self) -> Snapshot:
        return open_snapshot(self._path, verify=PUBLISHED)


class _Served:
    """One snapshot, ready for queries."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.number, self.created, self.meta = snapshot.number, snapshot.created, snapshot.meta
        self.vectors = vectors_of(snapshot)
        self.wants_index = len(self.vectors) >= APPROXIMATE_FROM
        _ = self.vectors.key_to_index, self.vectors.table.inverse_norms  # so that no request waits for them

    @cached_property
    def split(self) -> Callable[[str], list[str]]:
        if self.meta["kind"] != "words":
            return str.split
        from streamw2v.formats import TextDecoder  # loads numba, which no other query needs

        return TextDecoder(validate(InputConfig, self.meta["settings"]["input"])).split


class Replica:
    """Both the `Backend` and its `Monitor`. A request keeps the snapshot that it began with."""

    def __init__(self, location: str, tokenizer: str | None = None, approximate: bool = True) -> None:
        self._source = Remote(location) if "://" in location else _Folder(Path(location))
        self._tokenizer = tokenizer
        self._approximate = approximate and find_spec("usearch") is not None
        self._served: _Served | None = None
        self._stamp: object = None
        self._indexer = Thread()
        self.monitor = self
        self.activity = Activity()
        self.registry = CollectorRegistry()
        self._register_metrics()

    def vectors(self) -> Vectors:
        return self._current().vectors

    def split(self, text: str) -> list[str]:
        served = self._current()
        # Whoever can write to a mirror must not get to choose a function for this process to call.
        if (tokenizer := served.meta["settings"]["input"]["tokenizer"]) not in (None, self._tokenizer):
            raise InputError(
                f"this model splits text with {tokenizer}: send tokens, "
                f"or start `serve` with --set input.tokenizer={tokenizer}"
            )
        return served.split(text)

    def info(self) -> Info:
        served = self._current()
        return Info.of("replica", served.meta, served.vectors, served.number)

    def health(self) -> None:
        """A restart mends nothing here: it would only lose the snapshot in hand."""

    def readiness(self) -> str | None:
        return None if self._served else "waiting for the first snapshot"

    def lag(self) -> None:
        """Only the daemon knows."""

    def follow(self, stopped: Callable[[], bool]) -> None:
        """Switch to each new snapshot. While that fails, the last one is served."""
        if self._served is None:
            log.warning("%s holds no snapshot yet, so queries are refused until it does", self._source)
        due, announced = 0.0, 0
        while not stopped():
            if time.monotonic() >= due:
                try:
                    self.update()
                    due = time.monotonic() + (_REMOTE_SECONDS if isinstance(self._source, Remote) else 0)
                except (SnapshotError, OSError) as error:
                    self._failures.inc()
                    log.error("%s", error)
                    due = time.monotonic() + _RETRY_SECONDS
            if served := self._served:
                if served.number != announced:
                    announced = served.number
                    log.info("Serving snapshot %d of %s", announced, self._source)
                    with suppress(Streamw2vError):  # which a query would be told
                        self.split("")  # or the first text would wait for kernels to load or compile
                self._start_index(served)
            time.sleep(_TICK_SECONDS)

    def update(self) -> None:
        """Switch to the current snapshot, if it is another."""
        stamp = self._source.stamp()
        if stamp is None or stamp == self._stamp:
            return
        served = _Served(self._source.pull())
        self.activity.count(served.created, served.meta["tokens"], served.meta["records"])
        self.activity.observe(served.vectors.table)
        self._served, self._stamp = served, stamp
        self._switches.inc()

    def _current(self) -> _Served:
        if self._served is None:
            raise SnapshotError("there is no snapshot to serve yet: try again later")
        return self._served

    def _start_index(self, served: _Served) -> None:
        if self._approximate and served.wants_index and not self._indexer.is_alive():
            served.wants_index = False
            self._indexer = Thread(target=self._index, args=(served,), name="index", daemon=True)
            self._indexer.start()

    def _index(self, served: _Served) -> None:
        served.vectors.build_index()
        if served is self._served:
            log.info("Searching snapshot %d through its approximate index", served.number)
        else:
            log.warning(
                "A snapshot was replaced before its index was built: raise snapshot.every, or use --exact"
            )

    def _register_metrics(self) -> None:
        def gauge(name: str, description: str, read: Callable[[_Served], float]) -> None:
            metric = Gauge(f"streamw2v_replica_{name}", description, registry=self.registry)
            metric.set_function(lambda: read(self._served) if self._served else float("nan"))

        def counter(name: str, description: str) -> Counter:
            return Counter(f"streamw2v_replica_{name}", description, registry=self.registry)

        ProcessCollector(registry=self.registry)
        gauge("snapshot", "The number of the snapshot served.", lambda served: served.number)
        gauge(
            "snapshot_age_seconds", "Time since it was written.", lambda served: time.time() - served.created
        )
        gauge("published", "Tokens that have a vector in it.", lambda served: len(served.vectors))
        gauge(
            "approximate", "1 while searches use the index.", lambda served: bool(served.vectors.table.index)
        )
        self._switches = counter("switches", "Snapshots loaded.")
        self._failures = counter("failures", "Failed attempts to look for a snapshot or to load one.")
