import logging
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from streamw2v.cli.options import config_option, set_option, set_up_logging
from streamw2v.cli.startup import open_loop
from streamw2v.config import load_config
from streamw2v.config.input import Format
from streamw2v.daemon.signals import Stop
from streamw2v.errors import ConfigError

if TYPE_CHECKING:
    from streamw2v.daemon.loop import Loop, Progress

log = logging.getLogger(__name__)


@click.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1)
@click.option("--model", "model_dir", metavar="DIR", help="The model folder.")
@click.option("--format", "input__format", type=click.Choice(get_args(Format)), help="What one record is.")
@click.option("--field", "input__field", help="The text's dotted path in jsonl, or its column in csv.")
@click.option("--columns", metavar="A,B,C", help="What the columns of edges or events hold; _ skips one.")
@click.option("--encoding", "input__encoding", help="The input's encoding, if it is not UTF-8.")
@click.option("--epochs", type=click.IntRange(min=1), default=1, help="Passes over the input.")
@click.option("--vector-size", "model__vector_size", type=int, help="Numbers in a vector.")
@click.option("--window", "model__window", type=int, help="The farthest context token.")
@click.option("--negative", "model__negative", type=int, help="Noise tokens for each window.")
@click.option("--min-count", "model__min_count", type=int, help="Sightings before a token is published.")
@click.option("--max-vocab-size", "model__max_vocab_size", type=int, help="The most tokens held.")
@click.option("--workers", "model__workers", type=int, help="Training threads.")
@click.option("--seed", "model__seed", type=int, help="Seeds all random choices.")
@config_option
@set_option
def train(
    inputs: tuple[str, ...],
    columns: str | None,
    epochs: int,
    config_file: Path | None,
    overrides: tuple[str, ...],
    **plain: Any,
) -> None:
    """Learn from files to their end, and save a snapshot.

    Each INPUT is a file, a folder, or - for standard input. It continues the model in DIR if there is one,
    with that model's settings, and skips what it has read.
    """
    stop = Stop()
    flags = {name.replace("__", "."): value for name, value in plain.items()}
    flags["input.columns"] = [name.strip() for name in columns.split(",")] if columns else None
    config = load_config(config_file, overrides, flags)
    paths = list(inputs) or (config.source.files.paths if config.source and config.source.files else None)
    if not paths:
        raise ConfigError(
            "there is nothing to read: name files, folders or -; for Kafka, use `streamw2v run`"
        )
    if config.log.format == "json":
        set_up_logging("json")
    with open_loop(config, paths, stop) as loop:
        records, rejected = loop.model.records, loop.model.rejected.copy()
        if epochs > 1 and records and not _repeats_all(loop):
            log.info("--epochs repeats only the records that this run reads")
        with _progress_bar(loop, epochs) as progress:
            loop.train(paths, epochs, progress)
        _summarise(loop, loop.model.records - records, loop.model.rejected - rejected, epochs)


def _repeats_all(loop: "Loop") -> bool:
    """A graph holds all its edges, so its further epochs need no new input."""
    return loop.model.kind == "graph"


def _summarise(loop: "Loop", records: int, rejected: Counter[str], epochs: int) -> None:
    if rejected:
        causes = ", ".join(f"{count:,} {cause}" for cause, count in rejected.most_common())
        log.warning(
            "%s records learned; rejected: %s. See %s", f"{records:,}", causes, loop.dead_letters.path
        )
    elif not records and not loop.stop.requested:
        log.info("The input holds no records that this model has not read already")
    if epochs > 1 and loop.stop.requested:
        log.warning(
            "Stopped before all %d epochs were done. Running again reads what is left, but does not repeat them",
            epochs,
        )
    elif epochs > 1 and not records and not _repeats_all(loop):
        log.warning(
            "--epochs did nothing: it repeats only what this run reads. For more passes, train a new model"
        )


@contextmanager
def _progress_bar(loop: "Loop", epochs: int) -> Iterator["Progress"]:
    if not sys.stderr.isatty():
        yield lambda epoch, share: None
        return
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    before = loop.model.tokens
    with tqdm(total=epochs, leave=False, miniters=0, bar_format="{desc}") as bar, logging_redirect_tqdm():

        def show(epoch: int, share: float | None) -> None:
            status = f"epoch {epoch} of {epochs}, " * (epochs > 1) + f"{loop.model.tokens - before:,} tokens"
            bar.set_description_str(status, refresh=False)
            bar.bar_format = "{desc} in {elapsed}" if share is None else "{l_bar}{bar}| {elapsed}<{remaining}"
            bar.update(epoch - 1 + min(share or 0, 1) - bar.n)

        yield show
