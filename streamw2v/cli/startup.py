"""The start that `train` and `run` share."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from streamw2v.cli.options import importing
from streamw2v.config import Config
from streamw2v.daemon.signals import Stop
from streamw2v.errors import ConfigError, missing_extra

if TYPE_CHECKING:
    from streamw2v.daemon.loop import Loop


@contextmanager
def open_loop(config: Config, paths: Sequence[str], stop: Stop) -> Iterator["Loop"]:
    """Lock the model folder and load its model. Mistakes are reported before the slow imports."""
    if config.model_dir is None:
        raise ConfigError("no model folder is named: give --model DIR to train, or model_dir in the config")
    _refuse_own_snapshots(config.model_dir, paths)
    if config.cluster.workers and not find_spec("ray"):  # it must not be imported yet
        raise missing_extra("ray", "cluster.workers")
    # Read when NumPy is imported. BLAS threads would only spin on the trainer's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with importing():
        from streamw2v.snapshots import Store
    with Store(config.model_dir, config.snapshot.keep) as store:
        with importing():
            from streamw2v.daemon.loop import Loop
        if config.cluster.workers:
            from streamw2v.distributed.launch import cluster_learner

            yield Loop(config, store, stop, cluster_learner)
        else:
            yield Loop(config, store, stop)


def _refuse_own_snapshots(model_dir: Path, paths: Sequence[str]) -> None:
    """A model may lie in a folder that it reads only if it is hidden there."""
    target = model_dir.resolve()
    for folder in (Path(path).expanduser().resolve() for path in paths):
        if target.is_relative_to(folder) and "/." not in str(target).removeprefix(str(folder)):
            raise ConfigError(f"the model would read its own snapshots: move {model_dir} out of {folder}")
