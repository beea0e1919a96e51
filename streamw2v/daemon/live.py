"""HTTP answers from the model that is being trained."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import compress
from threading import Event, Thread

from threadpoolctl import threadpool_limits

from streamw2v.batch import Floats
from streamw2v.config import HttpConfig
from streamw2v.model import StreamingModel
from streamw2v.model.live import LiveVectors
from streamw2v.server.activity import Activity
from streamw2v.server.backend import Info, Monitor
from streamw2v.server.listener import listen
from streamw2v.server.sieve import SievedTable
from streamw2v.vectors import Neighbours

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.2
_SETTLE_SECONDS = 3.0  # a batch is still being trained for a while after the model's version has risen
# The share of one core spent on copying the searched table, if the last copy has been used and if not.
_SHARE_IN_USE = 0.03
_SHARE_UNUSED = 0.005


@contextmanager
def serve_live(config: HttpConfig, model: StreamingModel, monitor: Monitor) -> Iterator[str]:
    """Serve `model` while the caller trains it, and yield the URL."""
    backend, stop = LiveBackend(model, monitor), Event()
    follower = Thread(target=backend.follow, args=(stop,), name="follow", daemon=True)
    # BLAS's own threads spin after each search, on the cores that training needs.
    with threadpool_limits(1, "blas"), listen(config, backend) as url:
        follower.start()
        try:
            yield url
        finally:
            stop.set()
            follower.join()


class _SievedVectors(LiveVectors):
    table_type = SievedTable

    def _search(
        self, directions: Floats, named: Sequence[set[str]], topn: int, limit: int | None
    ) -> list[Neighbours]:
        """The copy still holds the tokens that have left the model since, and no answer may name them."""
        return [
            list(compress(found, self._model.lookup(token for token, _ in found) >= 0))
            for found in super()._search(directions, named, topn, limit)
        ]


class LiveBackend:
    """A token's own vector comes straight from the model. Its neighbours come from a recent copy."""

    def __init__(self, model: StreamingModel, monitor: Monitor) -> None:
        self.monitor = monitor
        self.activity = Activity(from_empty=not len(model.vocabulary))
        self.split = model.split
        self._model = model
        self._vectors = _SievedVectors(model, auto_refresh=False)
        self._in_use = self._searched = False
        self._version: int | None = None
        self._changed_at = self._copied_at = self._copy_seconds = 0.0

    def vectors(self) -> LiveVectors:
        self._in_use = True
        return self._vectors

    def info(self) -> Info:
        return Info.of("daemon", self._model.summary(), self.vectors())

    def follow(self, stop: Event) -> None:
        """Keep the searched table and the dashboard's history current."""
        model, counted_at = self._model, 0.0
        while not stop.wait(_TICK_SECONDS):
            try:
                if time.monotonic() - counted_at >= 1:
                    counted_at, lag = time.monotonic(), self.monitor.lag()
                    self.activity.count(time.time(), model.tokens, model.records, lag and lag[0], model.loss)
                self._copy_if_due()
            except Exception:  # or answers would grow stale for ever, in silence
                log.exception("Cannot refresh the vectors that queries search")
                stop.wait(10)

    def _copy_if_due(self) -> None:
        now = time.monotonic()
        if self._version != self._model.version:
            self._version, self._changed_at = self._model.version, now
        pause = self._copy_seconds / (_SHARE_IN_USE if self._in_use else _SHARE_UNUSED)
        if self._copied_at > self._changed_at + _SETTLE_SECONDS or now < self._copied_at + pause:
            return
        started = time.thread_time()
        self._in_use = False
        self._vectors.refresh()
        self.activity.observe(self._vectors.table)
        # The first copy also loads or compiles its kernels, which says nothing of the next one's cost.
        self._copy_seconds = time.thread_time() - started if self._copied_at else 0.0
        self._copied_at = now
        if not self._searched and len(table := self._vectors.table) > 1:
            self._searched = True  # or the first query would wait for its kernels to load or compile
            self._vectors.similar_by_vector(table.vectors(slice(1))[0], topn=1)
