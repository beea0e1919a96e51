"""The one loop behind `train` and `run`."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from typing import TYPE_CHECKING

from streamw2v.config import Config, FilesConfig, SourceConfig
from streamw2v.daemon.dead_letters import DeadLetters
from streamw2v.daemon.learner import Learner, LocalLearner
from streamw2v.daemon.models import open_model
from streamw2v.daemon.signals import Stop
from streamw2v.daemon.snapshotter import Snapshotter
from streamw2v.errors import ConfigError, DivergedError, SnapshotError, Streamw2vError
from streamw2v.snapshots import Snapshot, Store, open_snapshot

if TYPE_CHECKING:
    from streamw2v.daemon.feed import Feed
    from streamw2v.snapshots.mirror import Mirror

log = logging.getLogger(__name__)

Progress = Callable[[int, float | None], None]
"""Told the epoch, from 1, and the share of it that is done, if that is known."""
OpenLearner = Callable[[SourceConfig, "Loop"], AbstractContextManager[Learner]]


def local_learner(source: SourceConfig, loop: "Loop") -> AbstractContextManager[Learner]:
    return closing(LocalLearner(source, loop.config, loop.model, loop.dead_letters))


class Loop:
    """A model that learns from a source and is saved to a store. `train` or `run` it once."""

    def __init__(
        self, config: Config, store: Store, stop: Stop, open_learner: OpenLearner = local_learner
    ) -> None:
        snapshot = store.resume()
        self.config = config
        try:
            self.model = open_model(snapshot, config)
        except ConfigError as error:
            raise ConfigError(f"{store.folder}: {error}" if snapshot else str(error)) from None
        self.model.split("")  # a tokenizer that is missing, or that only the snapshot names, stops the start
        self.dead_letters = DeadLetters(store.folder, self.model)
        self.dead_letters.rewind(self.model.rejected)
        self.snapshotter = Snapshotter(store, snapshot, self.model, self.dead_letters, config.snapshot.every)
        self.snapshotter.listeners.append(_announce)
        self.learner: Learner | None = None
        self.followers: dict[str, Mirror | Feed] = {}
        self.heartbeat = time.monotonic()
        self.stop = stop
        self._store = store
        self._open_learner = open_learner

    def train(self, paths: list[str], epochs: int, progress: Progress) -> None:
        """Read the input to its end, then go over it again for each further epoch."""
        if epochs > 1:
            self.model.remember()
        with self._learning(SourceConfig(files=FilesConfig(paths=paths))) as learner:
            while not learner.exhausted and self._go_on():
                learner.step(spare_work=False)
                read, size = learner.status().progress or (0, 0)
                progress(1, read / size if size else None)
            for epoch in range(2, epochs + 1):
                for share in learner.epoch() if self._go_on() else ():
                    progress(epoch, share)
                    if not self._go_on():
                        break

    def run(self, source: SourceConfig) -> None:
        """Learn until signalled, and answer HTTP if the config asks for it."""
        self.model.expect_idle_time()
        with ExitStack() as stack:
            if self.config.http:
                from streamw2v.daemon.live import serve_live
                from streamw2v.daemon.metrics import Metrics

                stack.enter_context(serve_live(self.config.http, self.model, Metrics(self)))
            learner = stack.enter_context(self._learning(source))
            while not learner.exhausted and self._go_on():
                learner.step(spare_work=True)
            if learner.exhausted:
                log.info("The input has ended. Running on until signalled; files.follow would watch for more")
                self.snapshotter.hasten()
            while self._go_on():
                learner.step(spare_work=True)

    def _go_on(self) -> bool:
        self.heartbeat = time.monotonic()
        if not self.stop.requested:
            self.snapshotter.tick()
        return not self.stop.requested

    @contextmanager
    def _learning(self, source: SourceConfig) -> Iterator[Learner]:
        """Open the source and those who follow snapshots. On the way out, save whatever is sound."""
        with ExitStack() as stack:
            self.learner = learner = stack.enter_context(self._open_learner(source, self))
            self.snapshotter.listeners.append(lambda snapshot: learner.commit(snapshot.meta["positions"]))
            self._start_followers(stack)
            stack.callback(self.snapshotter.wait)
            try:
                yield learner
                if self.stop.requested:
                    log.info("Stopping. Another Ctrl-C would quit without saving")
                learner.finish()
            except DivergedError:
                raise
            except (Streamw2vError, OSError):
                try:
                    if learner.intact:
                        with suppress(Streamw2vError):
                            learner.finish()
                    if learner.intact:
                        self.snapshotter.save(input_complete=False)
                except SnapshotError as error:  # the first error is the one to end on
                    log.error("%s", error)
                raise
            self.snapshotter.save(input_complete=learner.exhausted)

    def _start_followers(self, stack: ExitStack) -> None:
        """The feed and the mirror hear of the current snapshot too, in case a crash kept it from them."""
        listeners: list[Callable[[Snapshot], object]] = []
        if self.config.feed:
            from streamw2v.daemon.feed import Feed

            self.followers["feed"] = feed = stack.enter_context(closing(Feed(self.config)))
            listeners.append(feed.publish)
        if url := self.config.snapshot.mirror:
            from streamw2v.snapshots.mirror import Mirror

            self.followers["mirror"] = mirror = stack.enter_context(Mirror(self._store.folder, url))
            listeners.append(lambda snapshot: mirror.request())
        for listener in listeners if self.snapshotter.number else ():
            listener(open_snapshot(self._store.path(self.snapshotter.number), verify=False))
        self.snapshotter.listeners += listeners


def _announce(snapshot: Snapshot) -> None:
    totals = "{records:,} records, {tokens:,} tokens, {published:,} vectors, {rejected:,} rejected"
    log.info("Saved snapshot %d: %s", snapshot.number, totals.format_map(snapshot.meta))
