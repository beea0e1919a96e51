"""Starting the workers that `cluster.workers` asks for."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import pydantic.v1  # noqa: F401 (or Ray and the HTTP thread may import it at once, and one of them fail)

from streamw2v.config import Config, Settings, SourceConfig
from streamw2v.daemon.learner import Learner
from streamw2v.daemon.loop import Loop
from streamw2v.distributed.actor import Actor
from streamw2v.distributed.intake import Dealt, Partitioned
from streamw2v.distributed.runtime import connected
from streamw2v.distributed.worker import warm_up
from streamw2v.errors import ConfigError, Streamw2vError
from streamw2v.model import StreamingModel, StreamingWord2Vec
from streamw2v.sources import open_source

log = logging.getLogger(__name__)

_SLOW_START = 60.0
_UNSPREADABLE = {
    "graph": "edges, because each walk needs the whole graph",
    "sessions": "events, because a session needs all clicks of its key",
    "subwords": "model.subwords, because hashed rows belong to no one token",
    "own_rows": "model.own_rows, because hashed rows belong to no one token",
    "senses": "model.senses, because each worker would number a word's senses in its own way",
}


@contextmanager
def cluster_learner(source: SourceConfig, loop: Loop) -> Iterator[Learner]:
    model, cluster = _spreadable(loop.model), loop.config.cluster
    assert cluster.workers
    settings = _for_workers(model.settings, loop.config)
    with ExitStack() as stack:
        files = None
        if source.files:  # first, so that a wrong path is reported before Ray starts
            files = stack.enter_context(closing(open_source(source, settings.input, model.positions)))
        warm_up(settings.model)  # compiles once for all workers on this machine
        stack.enter_context(connected(cluster.address, cluster.workers * settings.model.threads))
        import ray

        from streamw2v.distributed.learner import ClusterLearner

        actor = ray.remote(
            num_cpus=settings.model.threads,
            max_restarts=-1,
            max_task_retries=-1,  # a dead node uses up any small number; the learner gives up by time
            scheduling_strategy="SPREAD",
        )(Actor)
        workers = [
            actor.remote(settings, loop.config.input, source, (n, cluster.workers))
            for n in range(cluster.workers)
        ]
        _await(workers, settings.model.threads, loop)
        intake = (
            Dealt(files, workers)
            if files
            else stack.enter_context(closing(Partitioned(model.positions, workers)))
        )
        yield ClusterLearner(source, loop.config, model, loop.dead_letters, intake)


def _spreadable(model: StreamingModel) -> StreamingWord2Vec:
    config = model.settings.model
    for name, what in _UNSPREADABLE.items():
        if name == model.kind or getattr(config, name, None):
            raise ConfigError(f"a cluster cannot learn {what}: unset cluster.workers")
    if config.replay not in ("auto", 0):
        raise ConfigError(
            "a cluster cannot keep up a fixed model.replay, because the driver alone rehearses: "
            "set it to auto or 0, or unset cluster.workers"
        )
    assert isinstance(model, StreamingWord2Vec)
    return model


def _for_workers(settings: Settings, config: Config) -> Settings:
    """Unless told, workers on this machine share its CPUs out, and workers elsewhere take one each."""
    share = 1 if config.cluster.address else max(settings.model.threads // (config.cluster.workers or 1), 1)
    model = settings.model.model_copy(update={"workers": settings.model.workers or share})
    return settings.model_copy(update={"model": model})


def _await(workers: list[Any], threads: int, loop: Loop) -> None:
    from streamw2v.distributed.rounds import answer, arrived

    places, warning = [], time.monotonic() + _SLOW_START
    for reference in [worker.place.remote() for worker in workers]:
        while not arrived([reference], 0.1):
            loop.heartbeat = time.monotonic()
            if loop.stop.requested:
                raise Streamw2vError("stopped before the workers had started; nothing was read")
            if time.monotonic() > warning:
                warning += _SLOW_START
                log.warning(
                    "Waiting for Ray to place %d workers with %d free CPUs each", len(workers), threads
                )
        places.append(answer(reference))
    log.info("Workers have started: %s", ", ".join(places))
