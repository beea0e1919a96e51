import os
from pathlib import Path

import click

from streamw2v.cli.options import config_option, set_option, set_up_logging


@click.command()
@click.argument("location", metavar="DIR")
@click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
@click.option("--port", type=int, help="The port to listen on; 0 picks a free one.  [default: 8642]")
@click.option("--exact", is_flag=True, help="Never search a large model through an approximate index.")
@config_option
@set_option
def serve(
    location: str,
    host: str | None,
    port: int | None,
    exact: bool,
    config_file: Path | None,
    overrides: tuple[str, ...],
) -> None:
    """Answer HTTP queries from a model's newest snapshot.

    DIR is a model folder, or the URL of its mirror, such as s3://bucket/news. It is only read.
    """
    from streamw2v.config import HttpConfig, load_config
    from streamw2v.daemon.signals import Stop
    from streamw2v.server.listener import listen
    from streamw2v.server.replica import Replica

    config = load_config(config_file, overrides, {"http.host": host, "http.port": port})
    set_up_logging(config.log.format)
    replica = Replica(location, config.input.tokenizer, approximate=not exact)
    replica.update()
    stop = Stop()
    with listen(config.http or HttpConfig(), replica):
        replica.follow(lambda: stop.requested)
    os._exit(0)  # Python's own shutdown aborts while usearch builds an index, and there is nothing to save
