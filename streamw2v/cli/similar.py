from pathlib import Path

import click

from streamw2v.cli.options import json_option, model_dir_argument
from streamw2v.cli.tables import echo_json, echo_table
from streamw2v.vectors import load_vectors


@click.command()
@model_dir_argument
@click.argument("tokens", metavar="TOKEN...", nargs=-1, required=True)
@click.option("--negative", "-n", multiple=True, metavar="TOKEN", help="Subtract a token, for analogies.")
@click.option("--topn", type=click.IntRange(min=1), default=10, show_default=True, help="How many to list.")
@json_option
def similar(
    model_dir: Path, tokens: tuple[str, ...], negative: tuple[str, ...], topn: int, as_json: bool
) -> None:
    """List the tokens nearest to one, or to the sum of several.

    DIR is a model folder, one snapshot, or a file of vectors.
    """
    neighbours = load_vectors(model_dir).most_similar(tokens, negative, topn)
    if as_json:
        echo_json([{"token": token, "similarity": similarity} for token, similarity in neighbours])
    else:
        echo_table(neighbours)
