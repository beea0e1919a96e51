"""A Ray cluster on this machine beside one process: speed, quality, norms, and the cost of a round.

python -m benchmarks.cluster CORPUS SCORER [--parts speed quality norms rules]
"""

import argparse
import os
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command line does

import numpy as np

from benchmarks.common import report, score_vectors
from benchmarks.common import train as train_process
from streamw2v.config import load_config
from streamw2v.daemon.loop import Loop, local_learner
from streamw2v.daemon.signals import Stop
from streamw2v.distributed import shared
from streamw2v.distributed.launch import cluster_learner
from streamw2v.distributed.messages import as_delivered
from streamw2v.distributed.worker import warm_up
from streamw2v.errors import DivergedError
from streamw2v.snapshots import Store

SETTINGS = "input.format=tokens", "model.workers=1"


def size(message):
    if isinstance(message, tuple):
        return sum(map(size, message))
    return getattr(message, "nbytes", 0)


def train(corpus, workers, epochs=1, adjust=lambda update: update):
    """Time the learning alone: from started workers and loaded kernels to the last settled round."""
    figures, rounds, settle = Counter(), [], shared.SharedModel.settle

    def metered(self, claim, update):
        if claim.tally:  # a loan is the sequences, 17 bytes a row, and the rows less the new ones
            lent = 2 * int((claim.slots >= 0).sum()) * (update.inputs.vectors.shape[1] * 2 + 16)
            back = size(update) + size(claim.tally)
            rounds.append(
                (len(claim.tally.sequences.ids), len(claim.slots), lent + back + size(claim.tally.sequences))
            )
        settle(self, claim, adjust(update))

    @contextmanager
    def timed(source, loop):
        warm_up(loop.model.settings.model)
        with (cluster_learner if workers else local_learner)(source, loop) as learner:
            started, cpu, finish = time.perf_counter(), time.process_time(), learner.finish

            def finished():
                finish()
                figures.update(seconds=time.perf_counter() - started, cpu=time.process_time() - cpu)

            with (
                patch.object(learner, "finish", finished),
                patch.object(shared.SharedModel, "settle", metered),
            ):
                yield learner

    config = load_config(None, SETTINGS, {"cluster.workers": workers})
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder)) as store:
        loop = Loop(config, store, Stop(), timed)
        loop.train([corpus], epochs, lambda *_: None)
    return loop.model, figures, np.array(rounds)


def longest(model):
    rows = model.weights.state()
    size = model.settings.model.vector_size
    return max(float(np.linalg.norm(rows[side][:, :size], axis=1).max()) for side in ("inputs", "outputs"))


def speed(corpus, scorer):
    """A new model exchanges often, so a longer stream shows the steady state."""
    for copies in (1, 4):
        with tempfile.NamedTemporaryFile() as stream:
            stream.writelines([Path(corpus).read_bytes()] * copies)
            stream.flush()
            one, (_, two, rounds) = train(stream.name, None)[1], train(stream.name, 2)
        seconds = one["seconds"], two["seconds"]
        report(
            f"corpus x{copies}",
            one_process_s=seconds[0],
            two_workers_s=seconds[1],
            ratio=seconds[0] / seconds[1],
        )
    report(
        "for 1M tokens",
        one_process_ms=1e9 * one["seconds"] / rounds[:, 0].sum(),
        driver_cpu_ms=1e9 * two["cpu"] / rounds[:, 0].sum(),
        exchanged_MB=rounds[:, 2].sum() / rounds[:, 0].sum(),
    )
    tokens, rows, exchanged = rounds[rounds[:, 0].argmax()]
    report("largest round", tokens=tokens, rows=rows, exchanged_MB=exchanged / 1e6)
    report(
        "mean round",
        tokens=int(rounds[:, 0].mean()),
        rows=int(rounds[:, 1].mean()),
        exchanged_MB=rounds[:, 2].mean() / 1e6,
        worker_ms=2e3 * two["seconds"] / len(rounds),
        driver_cpu_ms=1e3 * two["cpu"] / len(rounds),
    )
    with tempfile.TemporaryDirectory() as folder:
        whole = [
            train_process(corpus, Path(folder, "model"), *(f"--set={each}" for each in overrides)).seconds
            for overrides in (SETTINGS, (*SETTINGS, "cluster.workers=2"))
        ]
    report("whole process", one_process_s=whole[0], two_workers_s=whole[1], ratio=whole[0] / whole[1])


def quality(corpus, scorer):
    for workers in (None, 2, 4, 8):
        model = train(corpus, workers)[0]
        report(
            f"{workers or 'no'} workers", score=score_vectors(scorer, model.wv), longest_row=longest(model)
        )


def norms(corpus, scorer):
    for workers in (None, 8):
        model = train(corpus, workers, epochs=10)[0]
        report(
            f"ten passes, {workers or 'no'} workers",
            score=score_vectors(scorer, model.wv),
            longest_row=longest(model),
        )


def rules(corpus, scorer):
    """Eight workers under the two plain rules. `quality` has the rule that is used."""

    def eighth(changes):
        exponent = changes.vectors & 0x7F80
        return changes._replace(vectors=np.where(exponent > 3 << 7, changes.vectors - (3 << 7), 0))

    def summed(update):
        none = as_delivered(update.on_inputs._replace(strengths=0 * update.on_inputs.strengths))
        return update._replace(on_inputs=none, on_outputs=none)

    def mean(update):
        return summed(update)._replace(inputs=eighth(update.inputs), outputs=eighth(update.outputs))

    for name, adjust in (("sum", summed), ("mean", mean)):
        try:
            model = train(corpus, 8, adjust=adjust)[0]
            report(name, score=score_vectors(scorer, model.wv), longest_row=longest(model))
        except DivergedError:
            report(name, score="diverged")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, quality, norms, rules)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("scorer")
    parser.add_argument("--parts", nargs="+", choices=parts, default=["speed", "quality"])
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.corpus, arguments.scorer)
