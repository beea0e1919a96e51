from pathlib import Path

import click

from streamw2v.cli.maintenance import maintaining
from streamw2v.cli.options import config_option, model_dir_argument, set_option


@click.command()
@model_dir_argument
@click.argument("tokens", metavar="TOKEN...", nargs=-1, required=True)
@config_option
@set_option
def forget(
    model_dir: Path, tokens: tuple[str, ...], config_file: Path | None, overrides: tuple[str, ...]
) -> None:
    """Erase tokens from every kept snapshot and the rejected records, and keep them out from now on.

    Stop the daemon first. Give its --config to erase them from snapshot.mirror too.
    """
    with maintaining(model_dir, config_file, overrides) as store:
        from streamw2v.daemon.erasure import erase

        for token, held in erase(store, tokens).items():
            click.echo(f"{token!r} {'is erased' if held else 'was not in the model'}, and will be kept out")
