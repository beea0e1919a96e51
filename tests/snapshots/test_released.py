"""Snapshots that released versions wrote. They must open for ever, so never write them again.

For a new format, add its snapshots with `python -m tests.snapshots.test_released`.
"""

import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from streamw2v import load_vectors
from streamw2v.snapshots import Store
from streamw2v.snapshots.snapshot import FORMAT
from tests.daemon.harness import command, meta

RELEASED = Path(__file__).with_name("released")
KINDS = {
    "words": ("--format=tokens", "{0} {1}\n"),
    "graph": ("--format=edges", "{0} {1}\n"),
    "sessions": ("--format=events", "{0}{1},{0},1\n{0}{1},{1},2\n"),
}
PAIRS = [("tea", "café"), ("café", "cake"), ("cake", "tea"), ("tea", "secret")]


def write_input(path, kind, pairs):
    path.write_text("".join(KINDS[kind][1].format(*pair) for pair in pairs), encoding="utf-8")
    return path


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_it_opens_and_training_goes_on_where_it_stopped(tmp_path, format, kind):
    model = shutil.copytree(RELEASED / str(format) / kind, tmp_path / "model")
    expected, vectors = json.loads((model / "expected.json").read_bytes()), load_vectors(model)
    assert {token: vectors[token].tolist() for token in vectors.index_to_key} == expected
    assert set(expected) == {"tea", "café", "cake"}
    records = meta(model)["records"]
    grown = write_input(tmp_path / "input", kind, [*PAIRS, ("tea", "milk"), ("milk", "secret")])
    assert command("train", grown, "--model", model).exit_code == 0
    assert meta(model)["records"] == records * 6 // 4
    assert set(load_vectors(model).index_to_key) == {*expected, "milk"}


def release(kind):
    model = RELEASED / str(FORMAT) / kind
    assert not model.exists()
    with tempfile.TemporaryDirectory() as folder:
        options = "--vector-size=4", "--min-count=1", "--max-vocab-size=16", "--set=model.replay=1"
        command(
            "train",
            write_input(Path(folder, "input"), kind, PAIRS),
            "--model",
            model,
            KINDS[kind][0],
            *options,
        )
    with Store(model) as store:  # positions name the file, and this machine's folder has no place here
        store.rewrite(
            lambda old: replace(old, meta=json.loads(json.dumps(old.meta).replace(folder, "/data")))
        )
    command("forget", model, "secret")
    (model / "writer.lock").unlink(missing_ok=True)
    vectors = load_vectors(model)
    expected = {token: vectors[token].tolist() for token in vectors.index_to_key}
    (model / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    for name in KINDS:
        release(name)
