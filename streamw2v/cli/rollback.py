from pathlib import Path

import click

from streamw2v.cli.maintenance import maintaining
from streamw2v.cli.options import config_option, model_dir_argument, set_option
from streamw2v.errors import SnapshotError


@click.command()
@model_dir_argument
@click.option("--to", "number", type=int, help="A snapshot that `verify` lists. Default: the one before.")
@config_option
@set_option
def rollback(
    model_dir: Path, number: int | None, config_file: Path | None, overrides: tuple[str, ...]
) -> None:
    """Go back to an earlier snapshot and its place in the input.

    Later snapshots stay until the next one is written, so --to can undo this.
    """
    with maintaining(model_dir, config_file, overrides) as store:
        if number is None:
            *earlier, current = store.pointer.history
            if not earlier:
                raise SnapshotError(f"{model_dir} keeps no snapshot before {current}: see snapshot.keep")
            number = earlier[-1]
        store.roll_back(number)
        click.echo(f"Snapshot {number} is now current. Records that came after it will be read again.")
