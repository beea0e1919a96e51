from pathlib import Path

import click

from streamw2v.cli.options import json_option, model_dir_argument, set_option
from streamw2v.cli.tables import echo_json, echo_table
from streamw2v.snapshots import PUBLISHED, Snapshot, open_snapshot
from streamw2v.vectors import vectors_of


@click.command()
@model_dir_argument
@click.argument("word")
@click.argument("other", required=False)
@click.option("--context", metavar="TEXT", help="Text around WORD: show only the sense that it calls for.")
@click.option("--other-context", metavar="TEXT", help="Text around OTHER.")
@click.option("--topn", type=click.IntRange(min=0), default=8, show_default=True, help="Neighbours for each.")
@json_option
@set_option
def senses(
    model_dir: Path,
    word: str,
    other: str | None,
    context: str | None,
    other_context: str | None,
    topn: int,
    as_json: bool,
    overrides: tuple[str, ...],
) -> None:
    """List a word's senses with their shares and neighbours.

    With OTHER, give the two words' similarity by globalSim, avgSim, avgSimC and localSim.
    """
    if other_context is not None and other is None:
        raise click.UsageError("--other-context needs a second word")
    snapshot = open_snapshot(model_dir, verify=PUBLISHED)
    queries = vectors_of(snapshot).senses
    near, near_other = (
        _split(text, snapshot, overrides) if text else [] for text in (context, other_context)
    )
    if other is not None:
        measures = queries.similarities(word, other, near, near_other)._asdict()
        if as_json:
            echo_json(measures)
        else:
            echo_table(measures.items())
        return
    found = queries.of(word, topn) if context is None else [queries.pick(word, near, topn)]
    if as_json:
        echo_json([sense.to_json() for sense in found])
    else:
        echo_table((s.number, f"{s.share:.0%}", " ".join(token for token, _ in s.neighbours)) for s in found)


def _split(text: str, snapshot: Snapshot, overrides: tuple[str, ...]) -> list[str]:
    """A model's own tokenizer runs only if `--set input.tokenizer` names it again."""
    if snapshot.meta["kind"] != "words":
        return text.split()
    from streamw2v.config import InputConfig, load_config, validate
    from streamw2v.formats import TextDecoder  # loads numba

    given = load_config(None, overrides).input
    stored = snapshot.meta["settings"]["input"] | given.model_dump(exclude_unset=True)
    return TextDecoder(validate(InputConfig, stored), given).split(text)
