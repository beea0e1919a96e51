import logging
import sys
from pathlib import Path

import click

from streamw2v.cli.options import set_option, set_up_logging
from streamw2v.cli.startup import open_loop
from streamw2v.config import load_config
from streamw2v.daemon.signals import Stop
from streamw2v.errors import ConfigError, Streamw2vError

log = logging.getLogger(__name__)


@click.command()
@click.argument("config_file", metavar="CONFIG", type=click.Path(dir_okay=False, path_type=Path))
@set_option
def run(config_file: Path, overrides: tuple[str, ...]) -> None:
    """Learn from a stream until signalled.

    CONFIG is a YAML file that names the source and the model folder. Snapshots are saved on the way.
    """
    stop = Stop()
    config = load_config(config_file, overrides)
    if config.source is None:
        raise ConfigError(f"{config_file} names no source: add source.kafka or source.files")
    paths = config.source.files.paths if config.source.files else []
    set_up_logging(config.log.format)
    try:
        with open_loop(config, paths, stop) as loop:
            number = loop.snapshotter.number
            log.info("%s in %s", f"Resuming snapshot {number}" if number else "New model", config.model_dir)
            loop.run(config.source)
    except (Streamw2vError, OSError) as error:
        log.error("%s", error)  # in the log's own format, for whatever collects it
        sys.exit(1)
