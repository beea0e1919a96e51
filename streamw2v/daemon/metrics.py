"""Prometheus metrics, health and readiness. All are read from the loop only when asked for."""

import time
from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, cast

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from streamw2v.sources.base import SourceStatus

if TYPE_CHECKING:
    from streamw2v.daemon.loop import Loop
    from streamw2v.graph import StreamingNode2Vec

STALL_SECONDS = 300


class Metrics:
    def __init__(self, loop: "Loop") -> None:
        self._loop = loop
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def health(self) -> str | None:
        """Why the process needs a restart, if it does. An absent broker is no reason."""
        stalled = time.monotonic() - self._loop.heartbeat
        return f"the training loop has not turned for {stalled:.0f} s" if stalled > STALL_SECONDS else None

    def readiness(self) -> str | None:
        """Why the process is not learning from its source, if it is not."""
        if self._loop.stop.requested:
            return "stopping"
        if self._loop.learner is None:
            return "starting"
        status = self._status()
        return status.obstacle or (self.health() if status.reachable else "the source cannot be reached")

    def lag(self) -> tuple[int, str] | None:
        lag = self._status().lag
        return (sum(lag.values()), "records" if self._from_kafka else "bytes") if lag else None

    def collect(self) -> Iterator[Metric]:
        loop, status = self._loop, self._status()
        model, saver = loop.model, loop.snapshotter
        held = loop.dead_letters.causes.total() - model.rejected.total()
        yield _counter("records", "Records learned", model.records)
        yield _counter("tokens", "Tokens read, before subsampling", model.tokens)
        yield _counter("rejected", "Records rejected", loop.dead_letters.causes, "cause")
        yield _gauge("held_records", "Rejected records that the position has not passed", held)
        yield _gauge("vocabulary", "Tokens held", len(model.vocabulary))
        yield _gauge("vocabulary_limit", "model.max_vocab_size", model.settings.model.max_vocab_size)
        yield _counter("evictions", "Tokens evicted", model.evictions)
        yield _gauge("loss", "Loss of a pair in the latest batch, before it was learned", model.loss)
        yield _gauge("source_reachable", "Whether the source answers", status.reachable)
        if self._from_kafka:
            yield _gauge("lag_records", "Messages not yet read", status.lag, "partition")
        else:
            yield _gauge("lag_bytes", "Bytes not yet read", status.lag, "file")
        age = time.time() - saver.created if saver.number else None
        yield _gauge("snapshot_number", "The current snapshot, or 0", saver.number)
        yield _gauge("snapshot_age_seconds", "Time since the current snapshot was written", age)
        yield _gauge("snapshot_unsaved", "Whether the model has changed since then", saver.unsaved)
        yield _gauge("snapshot_pause_seconds", "How long training paused for it", saver.pause_seconds)
        yield _gauge("snapshot_write_seconds", "How long it took to write", saver.write_seconds)
        yield _counter("snapshot_failures", "Snapshots that could not be written", saver.failures)
        for name, follower in list(loop.followers.items()):
            yield _counter(f"{name}_failures", f"Failed attempts to update the {name}", follower.failures)
        if model.kind == "graph":
            graph = cast("StreamingNode2Vec", model)
            yield _gauge("graph_nodes", "Live nodes", graph.nodes)
            yield _gauge("graph_edges", "Live edges", graph.edges)
            yield _counter("graph_events", "Edge events", graph.outcomes, "outcome")

    @property
    def _from_kafka(self) -> bool:
        return bool(self._loop.config.source and self._loop.config.source.kafka)

    def _status(self) -> SourceStatus:
        return self._loop.learner.status() if self._loop.learner else SourceStatus(reachable=False)


def _family(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    meaning: str,
    value: float | Mapping[str, int] | None,
    label: str | None = None,
) -> Metric:
    family = kind(f"streamw2v_{name}", meaning, labels=[label] if label else [])
    if isinstance(value, Mapping):
        for key, number in sorted(value.items()):
            family.add_metric([key.encode(errors="backslashreplace").decode()], number)  # any file's name
    elif value is not None:
        family.add_metric([], value)
    return family


_counter = partial(_family, CounterMetricFamily)
_gauge = partial(_family, GaugeMetricFamily)
