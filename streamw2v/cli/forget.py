from pathlib import Path

import click

from streamw2v.cli.maintenance import maintaining
from streamw2v.cli.options import config_option, model_dir_argument, set_option
from streamw2v.errors import InputError


@click.command()
@model_dir_argument
@click.argument("tokens", metavar="TOKEN...", nargs=-1, required=True)
@config_option
@set_option
def forget(
    model_dir: Path, tokens: tuple[str, ...], config_file: Path | None, overrides: tuple[str, ...]
) -> None:
    """Erase tokens, and keep them out from now on.

    They go from every kept snapshot and from the rejected records.
    Stop the daemon first. Give its --config to erase them from snapshot.mirror too.
    """
    with maintaining(model_dir, config_file, overrides) as store:
        from streamw2v.daemon.erasure import erase

        erasures = erase(store, tokens)
    missed = []
    for token, erasure in erasures.items():
        if erasure.pieces and not erasure.held:
            missed.append(f"{token!r} is learned as the tokens {' '.join(erasure.pieces)}")
        else:
            outcome = "is erased" if erasure.held else "was not in the model"
            click.echo(f"{token!r} {outcome}, and will be kept out")
    if missed:
        raise InputError(f"{'; '.join(missed)}, which are still there: name those that must go")
