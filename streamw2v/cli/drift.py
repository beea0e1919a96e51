from dataclasses import asdict
from pathlib import Path

import click

from streamw2v.cli.options import json_option
from streamw2v.cli.tables import echo_json, echo_table
from streamw2v.errors import SnapshotError
from streamw2v.evaluation.drift import AMONG, measure_drift
from streamw2v.snapshots.folder import read_pointer, require_model, snapshot_name
from streamw2v.vectors import load_vectors


@click.command()
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path), required=False)
@click.option("--topn", type=click.IntRange(min=1), default=20, show_default=True, help="How many to list.")
@click.option(
    "--among",
    type=click.IntRange(min=1),
    default=AMONG,
    show_default=True,
    help="Compare this many of the most frequent tokens.",
)
@json_option
def drift(old: Path, new: Path | None, topn: int, among: int, as_json: bool) -> None:
    """List the tokens that moved most, and their neighbours.

    OLD and NEW are snapshots, model folders or exports of one model.
    Given only a model folder, compare its last two snapshots.
    """
    if new is None:
        old, new = _last_two(old)
    result = measure_drift(load_vectors(old), load_vectors(new), topn, among)
    if as_json:
        echo_json({"old": str(old), "new": str(new), **asdict(result)})
        return
    click.echo(
        f"From {old} to {new}: {result.added:,} tokens added, {result.removed:,} removed; "
        f"the {result.compared:,} most frequent kept a median cosine of {result.median_cosine:.3f}"
    )
    rows = [
        (m.token, m.cosine, ", ".join(m.old_neighbours), ", ".join(m.new_neighbours)) for m in result.moved
    ]
    if rows:
        echo_table([("token", "cosine", "old neighbours", "new neighbours"), *rows])


def _last_two(folder: Path) -> list[Path]:
    if not folder.is_file():
        require_model(folder)
    numbers = read_pointer(folder).history[-2:]
    if len(numbers) < 2:
        raise SnapshotError(
            f"{folder} has no earlier snapshot to compare with: train on, or name a second one"
        )
    return [folder / snapshot_name(number) for number in numbers]
