"""What a model remembers of earlier input must not spoil the next."""

import pytest

from streamw2v import load_vectors
from streamw2v.errors import InputError
from tests.daemon.harness import meta, train


def test_an_encoding_stays_with_its_file_and_not_with_the_model(tmp_path):
    old, new, model = tmp_path / "old", tmp_path / "new", tmp_path / "model"
    old.write_text("café\nplain\n", "windows-1252")
    train(model, old, "--encoding=windows-1252")
    old.write_text("café\nplain\ncrème\n", "windows-1252")
    new.write_text("naïve\n", "utf-8")
    train(model, old, new)
    assert sorted(load_vectors(model).index_to_key) == ["café", "crème", "naïve", "plain"]
    assert meta(model)["records"] == 4


def test_a_table_is_raw_text_only_if_the_format_is_named_for_it(tmp_path):
    walks, table, model = tmp_path / "walks", tmp_path / "a.tsv", tmp_path / "model"
    walks.write_text("a b\n")
    table.write_text("c\td\n")
    train(model, walks, "--format=tokens")
    with pytest.raises(InputError, match=r"a\.tsv is named as csv.*input\.format"):
        train(model, table)
    train(model, table, "--format=tokens")
    assert meta(model)["tokens"] == 4
