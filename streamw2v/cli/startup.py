"""The start that `train` and `run` share."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from streamw2v.config import Config
from streamw2v.daemon.signals import Stop
from streamw2v.errors import ConfigError

if TYPE_CHECKING:
    from streamw2v.daemon.loop import Loop


@contextmanager
def open_loop(config: Config, stop: Stop) -> Iterator["Loop"]:
    """Lock the model folder and load its model. Mistakes are reported before the slow imports."""
    from streamw2v.snapshots import Store

    if config.model_dir is None:
        raise ConfigError("no model folder is named: give --model DIR to train, or model_dir in the config")
    with Store(config.model_dir, config.snapshot.keep) as store:
        gc.disable()  # numba makes many objects and no garbage
        from streamw2v.daemon.loop import Loop

        loop = Loop(config, store, stop)
        gc.freeze()
        gc.enable()
        yield loop
    gc.freeze()  # spares the interpreter a last collection
