from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from streamw2v import evaluation
from streamw2v.cli.options import json_option, model_dir_argument
from streamw2v.cli.tables import echo_json, echo_table
from streamw2v.errors import InputError
from streamw2v.evaluation.words import RESTRICT_VOCAB
from streamw2v.vectors import load_vectors


def _files(name: str, row: str) -> Callable[[Any], Any]:
    kind = click.Path(exists=True, dir_okay=False, path_type=Path)
    return click.option(name, type=kind, multiple=True, help=f"A file with rows of {row}.")


@click.command()
@model_dir_argument
@_files("--pairs", "two tokens and a similarity rating")
@_files("--analogies", "four tokens: a is to b as c is to d")
@_files("--labels", "a node and its labels")
@_files("--links", "two nodes whose link was held out of training")
@click.option(
    "--restrict-vocab",
    type=click.IntRange(min=1),
    default=RESTRICT_VOCAB,
    show_default=True,
    help="For pairs and analogies, use only this many of the most frequent tokens.",
)
@click.option("--match-case", is_flag=True, help="For pairs and analogies, tell upper case from lower.")
@json_option
def evaluate(
    model_dir: Path, restrict_vocab: int, match_case: bool, as_json: bool, **files: tuple[Path, ...]
) -> None:
    """Score the vectors on test sets. Each of the four kinds can be given several times.

    DIR is a model folder, one snapshot, or a file of vectors.
    """
    if not any(files.values()):
        raise InputError("there is nothing to score: give --pairs, --analogies, --labels or --links")
    vectors, rules = load_vectors(model_dir), (restrict_vocab, not match_case)
    tasks: dict[str, Callable[[Path], evaluation.Score]] = {
        "pairs": lambda path: evaluation.evaluate_pairs(vectors, evaluation.read_pairs(path), *rules),
        "analogies": lambda path: evaluation.evaluate_analogies(
            vectors, evaluation.read_analogies(path), *rules
        ),
        "labels": lambda path: evaluation.evaluate_labels(vectors, evaluation.read_labels(path)),
        "links": lambda path: evaluation.evaluate_links(vectors, *evaluation.read_links(path)),
    }
    results = [(task, str(path), score(path)) for task, score in tasks.items() for path in files[task]]
    if as_json:
        echo_json([{"task": t, "file": f, **asdict(s), "coverage": s.coverage} for t, f, s in results])
        return
    rows = [
        (
            file,
            s.metric,
            "-" if s.value is None else s.value,
            f"{s.covered:,} of {s.total:,} ({s.coverage:.1%})",
        )
        for _, file, s in results
    ]
    echo_table([("file", "metric", "score", "covered"), *rows])
