"""The start that `train` and `run` share."""

import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from streamw2v.config import Config
from streamw2v.daemon.signals import Stop
from streamw2v.errors import ConfigError

if TYPE_CHECKING:
    from streamw2v.daemon.loop import Loop


@contextmanager
def open_loop(config: Config, paths: Sequence[str], stop: Stop) -> Iterator["Loop"]:
    """Lock the model folder and load its model. Mistakes are reported before the slow imports."""
    # Read when NumPy is imported. BLAS threads would only spin on the trainer's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from streamw2v.snapshots import Store

    if config.model_dir is None:
        raise ConfigError("no model folder is named: give --model DIR to train, or model_dir in the config")
    model_dir = config.model_dir.expanduser().resolve()
    for folder in (Path(path).expanduser().resolve() for path in paths):
        if model_dir.is_relative_to(folder) and "/." not in str(model_dir).removeprefix(str(folder)):
            raise ConfigError(
                f"the model would read its own snapshots: move {config.model_dir} out of {folder}"
            )
    with Store(config.model_dir.expanduser(), config.snapshot.keep) as store:
        gc.disable()  # numba makes many objects and no garbage
        from streamw2v.daemon.loop import Loop, local_learner

        gc.freeze()
        gc.enable()
        if config.cluster.workers:
            from streamw2v.distributed.launch import cluster_learner
        yield Loop(config, store, stop, cluster_learner if config.cluster.workers else local_learner)
    gc.freeze()  # spares the interpreter a last collection
