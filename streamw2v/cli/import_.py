from pathlib import Path

import click

from streamw2v.cli.options import config_option, set_option
from streamw2v.config import load_config
from streamw2v.errors import ConfigError, SnapshotError
from streamw2v.snapshots import Store, has_snapshot
from streamw2v.vectors.word2vec import read_word2vec


@click.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--model", "model_dir", metavar="DIR", help="The folder for the new model.")
@click.option(
    "--format",
    type=click.Choice(["text", "tokens", "jsonl", "csv"]),
    help="What the model will go on to read. All but tokens lower-case the imported tokens.",
)
@click.option("--limit", type=click.IntRange(min=1), help="Import only this many, from the top of the file.")
@click.option("--encoding", default="utf-8", help="The tokens' encoding, if it is not UTF-8.")
@config_option
@set_option
def import_(
    file: Path,
    model_dir: str | None,
    format: str | None,
    limit: int | None,
    encoding: str,
    config_file: Path | None,
    overrides: tuple[str, ...],
) -> None:
    """Start a model from another tool's vectors.

    FILE holds word2vec (text or binary), GloVe or fastText .vec vectors, and may be compressed.
    `train` and `run` then go on from them.
    """
    config = load_config(config_file, overrides, {"model_dir": model_dir, "input.format": format})
    if config.model_dir is None:
        raise ConfigError("no model folder is named: give --model DIR")
    with Store(config.model_dir, config.snapshot.keep) as store:
        if has_snapshot(config.model_dir):
            raise SnapshotError(f"{config.model_dir} already holds a model: import into a new folder")
        table = read_word2vec(file, limit, encoding)
        from streamw2v.model import StreamingWord2Vec
        from streamw2v.model.importing import from_vectors

        snapshot = from_vectors(StreamingWord2Vec, table, config).capture()()
        store.write(snapshot)
    click.echo(f"Imported {snapshot.meta['published']:,} vectors into {config.model_dir}", err=True)
