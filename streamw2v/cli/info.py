import json
from pathlib import Path
from typing import Any

import click

from streamw2v.cli.options import json_option, model_dir_argument, timestamp
from streamw2v.snapshots import open_snapshot


@click.command()
@model_dir_argument
@json_option
def info(model_dir: Path, as_json: bool) -> None:
    """Describe a model: what it has read, what it holds, and where it would resume."""
    snapshot = open_snapshot(model_dir, verify=True)
    facts = {
        "snapshot": snapshot.number,
        "created": timestamp(snapshot.created),
        "bytes": sum(array.nbytes for array in snapshot.arrays.values()),
        "vector_size": snapshot.arrays["vectors"].shape[1],
        **{key: value for key, value in snapshot.meta.items() if key != "state"},
    }
    if as_json:
        click.echo(json.dumps(facts, indent=2))
        return
    groups = {key: value for key, value in facts.items() if isinstance(value, dict)}
    for key, value in facts.items():
        if key not in groups:
            click.echo(f"{key:<14}{f'{value:,}' if isinstance(value, int) else value}")
    for key, group in groups.items():
        if group:
            click.echo(key)
        for name, value in group.items():
            click.echo(f"  {_show(name)}: {_show(value)}")


def _show(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{key}={_show(item)}" for key, item in value.items() if item is not None)
    if isinstance(value, str) and value.isprintable():
        return value
    return json.dumps(value)
