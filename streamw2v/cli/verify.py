from pathlib import Path

import click

from streamw2v.cli.options import model_dir_argument, timestamp
from streamw2v.errors import SnapshotError
from streamw2v.snapshots.folder import kept_snapshots, read_pointer, require_model
from streamw2v.snapshots.snapshot import CorruptSnapshotError, read_snapshot


@click.command()
@model_dir_argument
def verify(model_dir: Path) -> None:
    """List the kept snapshots and check each against its checksums. Fails if any is corrupt."""
    require_model(model_dir)
    current = read_pointer(model_dir).current
    corrupt = 0
    for path in kept_snapshots(model_dir):
        try:
            snapshot = read_snapshot(path, verify=True)
        except CorruptSnapshotError as error:
            if path in kept_snapshots(model_dir):  # or else a running daemon has just pruned it
                corrupt += 1
                click.echo(error)
        else:
            role = ", current" if snapshot.number == current else ""
            click.echo(
                f"{path} is sound: {timestamp(snapshot.created)}, {snapshot.meta['records']:,} records{role}"
            )
    if corrupt:
        raise SnapshotError(
            f"{corrupt} corrupt in {model_dir}: check the disk; training resumes from the last sound one"
        )
