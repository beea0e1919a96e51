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
    """Tell what a model holds, and how far it has read. Only `verify` checks its arrays."""
    snapshot = open_snapshot(model_dir, verify=False)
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
    facts = _for_people(facts)
    groups = {key: value for key, value in facts.items() if isinstance(value, dict)}
    width = max(map(len, facts.keys() - groups.keys()))
    for key, value in facts.items():
        if key not in groups:
            click.echo(f"{key:<{width}}  {f'{value:,}' if isinstance(value, int) else value}")
    for key, group in groups.items():
        lines = [
            f"  {_show(name)}: {shown}" for name, value in group.items() if value and (shown := _show(value))
        ]
        if lines:
            click.echo("\n".join([key, *lines]))


def _for_people(facts: dict[str, Any]) -> dict[str, Any]:
    """Leave out the settings of other kinds of model, and the checksums by which a source knows its input."""
    sections = ("input", "model", facts["kind"])
    return facts | {
        "settings": {name: values for name, values in facts["settings"].items() if name in sections},
        "positions": {
            name: {key: position.get(key) for key in ("lines", "offset")}
            for name, position in facts["positions"].items()
        },
    }


def _show(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{key}={_show(item)}" for key, item in value.items() if item is not None)
    if isinstance(value, str) and value.isprintable():
        return value
    return json.dumps(value)
