from pathlib import Path

import click

from streamw2v.cli.options import model_dir_argument
from streamw2v.vectors import load_vectors


@click.command()
@model_dir_argument
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
def export(model_dir: Path, out: Path) -> None:
    """Write the vectors to a file, most frequent token first.

    \b
    The suffix of OUT chooses its kind:
      .bin        word2vec binary
      .txt .vec   word2vec text
      .npz        NumPy arrays
      .int8.npz   the same at a quarter of the size
      .parquet    a table of token, vector and count
      .tsv        for the TensorBoard projector, with NAME.metadata.tsv
    """
    vectors = load_vectors(model_dir)
    vectors.export(out)
    click.echo(f"Wrote {len(vectors):,} vectors to {out}", err=True)
