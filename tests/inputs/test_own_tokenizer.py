"""A model folder may come from a stranger, so the tokenizer that it names runs only if the user names it too."""

import sys

import pytest

from streamw2v import StreamingWord2Vec
from streamw2v.errors import ConfigError
from tests.daemon.harness import command, meta, train

NAME = "telltale:split"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A model with two snapshots, whose tokenizer is not imported at present."""
    (tmp_path / "telltale.py").write_text("split = lambda text: text.split('/')")
    monkeypatch.syspath_prepend(tmp_path)
    model = StreamingWord2Vec(tokenizer=NAME, vector_size=16, min_count=1, max_vocab_size=100)
    for _ in range(2):
        model.update("A/b c/d")
        model.save(tmp_path / "model")
    del sys.modules["telltale"]
    yield tmp_path / "model"
    sys.modules.pop("telltale", None)


def test_the_library_takes_tokens_but_no_text_until_it_is_named(folder):
    model = StreamingWord2Vec.load(folder)
    model.update([["A", "e"]])
    assert model.wv.most_similar("e")
    for use in model.update, model.split:
        with pytest.raises(ConfigError, match=f"tokenizer='{NAME}'"):
            use("f/g")
    model.save(folder)
    assert "telltale" not in sys.modules
    assert StreamingWord2Vec.load(folder, tokenizer=NAME).split("f g/h") == ["f g", "h"]


def test_commands_work_without_it_but_for_training(folder, tmp_path):
    (tmp_path / "more").write_text("f/g\n")
    for name, *arguments in ["info"], ["similar", "b c"], ["forget", "d"], ["rollback"]:
        assert command(name, folder, *arguments).exit_code == 0
    with pytest.raises(ConfigError, match=r"input\.tokenizer"):
        train(folder, tmp_path / "more")
    assert "telltale" not in sys.modules
    train(folder, tmp_path / "more", f"--set=input.tokenizer={NAME}")
    assert meta(folder)["vocabulary"] == 4
