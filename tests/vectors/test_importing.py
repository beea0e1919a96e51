import bz2
import gzip
import pickle
import zipfile

import numpy as np
import pytest
from gensim.models import KeyedVectors, Word2Vec

from streamw2v import StreamingWord2Vec, load_vectors
from streamw2v.config import settings_from_keywords
from streamw2v.errors import ConfigError, InputError
from streamw2v.model.importing import from_vectors
from streamw2v.vectors import unit
from streamw2v.vectors.word2vec import read_word2vec
from tests.support import cli, topic_purity, topical, write_lines

TOKENS = ["the", "#", "42", "café"]
VECTORS = np.array([[0.5, -1, 2], [1e-5, 0, 3], [7, 8, 9], [-0.25, 1, 1]], np.float32)
GLOVE = "the 0.5 -1 2\n# 1e-05 0 3\n42 7 8 9\ncafé -.25 1.0 1\n".encode()
TEXT = b"4 3\n" + GLOVE
RECORDS = [token.encode() + b" " + vector.tobytes() for token, vector in zip(TOKENS, VECTORS, strict=True)]
BINARY = b"4 3\n" + b"".join(RECORDS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("word2vec.txt", TEXT),
        ("glove.txt", GLOVE),
        ("fasttext.vec", TEXT.replace(b"\n", b" \n")),
        ("windows.txt", b"\xef\xbb\xbf" + TEXT.replace(b"\n", b"\r\n\r\n").strip()),
        ("mac.txt", TEXT.replace(b"\n", b"\r")),
        ("mac-glove.txt", GLOVE.replace(b"\n", b"\r").strip()),
        ("tabs.txt", GLOVE.replace(b" ", b"\t")),
        ("text.bin", TEXT),
        ("gensim.bin", BINARY),
        ("original.bin", b"4 3\n" + b"\n".join(RECORDS) + b"\n"),
        ("binary.gz", gzip.compress(BINARY, mtime=0)),
        ("glove.txt.bz2", bz2.compress(GLOVE)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_are_read_as_people_have_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with zipfile.ZipFile(tmp_path / "v.zip", "w") as archive:
        archive.writestr("v.vec", TEXT)
    for path in (tmp_path / name, tmp_path / "v.zip"):
        vectors = load_vectors(path)
        assert vectors.index_to_key == TOKENS and np.array_equal(vectors.vectors, VECTORS)
    assert read_word2vec(tmp_path / name, limit=2).index_to_key == TOKENS[:2]


def test_carriage_returns_end_lines_also_past_the_first_piece(make, tmp_path, monkeypatch):
    monkeypatch.setattr("streamw2v.vectors.word2vec.MAX_RECORD_BYTES", 500)
    vectors, path = make(50), tmp_path / "v.txt"
    vectors.export(path)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r"))
    assert np.array_equal(load_vectors(path).vectors, vectors.vectors)


def test_odd_tokens_are_kept_or_reported(tmp_path, caplog):
    cut = ("я" * 50).encode()[:-1]
    (tmp_path / "v.txt").write_bytes(
        GLOVE + b". . . 1 2 3\nthe 4 5 6\n  1 1 1\n" + cut + b" 1 1 1\nend 3 2 1"
    )
    vectors = load_vectors(tmp_path / "v.txt")
    assert vectors.index_to_key == [*TOKENS, ". . .", "end"]
    assert vectors[["the", ". . .", "end"]].tolist() == [[0.5, -1, 2], [1, 2, 3], [3, 2, 1]]
    assert all(cause in caplog.text for cause in ("repeats", "blank", "cut inside"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no vectors"),
        (TEXT.replace(b"4 3", b"5 3"), "holds 4 vectors but its first line says 5"),
        (TEXT.replace(b"8 9", b"8"), "line 4 is not"),
        (TEXT.replace(b"8 9", b"8 9 10"), "line 4 is not"),
        (TEXT.replace(b"8 9", b"8 nan"), "vector 3 is not finite"),
        (BINARY[:-1], "cut short"),
        (TEXT.decode().encode("utf-16"), "UTF-16"),
        (TEXT.decode().encode("windows-1252"), "token 4 is not utf-8.*--encoding"),
        (b"just some words\n", "line 1 is not"),
        (pickle.dumps({}), "from_gensim"),
        (b"\xba\x16\x4f\x2f\x0c", r"\.vec file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused_by_cause(tmp_path, content, message):
    (tmp_path / "v").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_vectors(tmp_path / "v")


@pytest.mark.parametrize(
    ("name", "content"), [("v.gz", gzip.compress(TEXT)[:-9]), ("v.zip", TEXT)], ids=["gz", "zip"]
)
def test_a_damaged_archive_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match="cut short or corrupt"):
        load_vectors(tmp_path / name)


def test_a_damaged_file_raises_nothing_but_an_input_error(tmp_path):
    rng = np.random.default_rng(0)
    for trial in range(300):
        content = bytearray((TEXT, GLOVE, BINARY)[trial % 3])
        at = rng.integers(len(content))
        content[at : at + rng.integers(20)] = rng.choice(
            list(b" \n\r\0\xff\xa0-0e"), rng.integers(3)
        ).tolist()
        (tmp_path / "v").write_bytes(content)
        try:
            assert np.isfinite(load_vectors(tmp_path / "v").vectors).all()
        except InputError as error:
            assert "\n" not in str(error)


@pytest.fixture(scope="module")
def trained():
    return Word2Vec(topical(2000), vector_size=16, window=3, sg=1, sample=0, min_count=2, workers=1)


def imported(vectors, **keywords):
    return from_vectors(StreamingWord2Vec, vectors.table, settings_from_keywords(keywords, "model", "input"))


def test_from_gensim_takes_weights_counts_and_settings(trained):
    model = StreamingWord2Vec.from_gensim(trained, negative=4)
    keys, config = trained.wv.index_to_key, model.settings.model
    assert model.wv.index_to_key == keys and np.array_equal(model.wv[keys], trained.wv.vectors)
    assert np.array_equal(model.weights.outputs[model.lookup(keys), :16], trained.syn1neg)
    assert model.wv.get_vecattr("t1w1", "count") == trained.wv.get_vecattr("t1w1", "count")
    assert (config.window, config.sample, config.min_count, config.negative) == (3, 0, 2, 4)


@pytest.mark.parametrize("length", [None, 0.01, 1, 5000])
def test_training_on_keeps_the_vectors_and_learns_new_tokens(trained, tmp_path, length):
    source = trained
    if length:
        source = KeyedVectors(16)
        source.add_vectors(trained.wv.index_to_key, unit(trained.wv.vectors) * length)
    keys, before = trained.wv.index_to_key, getattr(source, "wv", source).vectors
    StreamingWord2Vec.from_gensim(source, workers=1).save(tmp_path)
    model = StreamingWord2Vec.load(tmp_path, workers=1)
    assert np.array_equal(model.wv[keys], before)
    model.update([["new" if word == "t3w1" else word for word in record] for record in topical(2000, seed=1)])
    assert 0.95 < np.vecdot(unit(model.wv[keys]), unit(before)).mean() < 1 - 1e-6
    assert topic_purity(model.wv) > 0.95 and model.wv.most_similar("new")[0][0].startswith("t3w")


def test_cased_tokens_stay_trainable(make):
    vectors = make(["The", "the", "Paris", "is"])
    kept = imported(vectors)
    kept.update("Paris is")
    assert kept.wv.index_to_key == vectors.index_to_key and kept.wv.get_vecattr("Paris", "count") == 15
    folded = imported(vectors, format="text")
    assert folded.wv.index_to_key == ["the", "paris", "is"]
    assert np.array_equal(folded.wv.vectors, vectors[["The", "Paris", "is"]])


def test_settings_that_do_not_fit(make, caplog):
    assert imported(make(9), max_vocab_size=4).wv.index_to_key == ["w0", "w1", "w2", "w3"]
    assert "first 4 of 9" in caplog.text
    with pytest.raises(ConfigError, match="16 numbers, not 50"):
        imported(make(9), vector_size=50)
    with pytest.raises(InputError, match="not a str"):
        StreamingWord2Vec.from_gensim("vectors.bin")


def test_the_command_starts_a_model_that_train_continues(trained, tmp_path):
    file, folder = tmp_path / "v.bin.gz", tmp_path / "model"
    trained.wv.save_word2vec_format(str(file), binary=True)
    cli("import", file, "--model", folder)
    vectors = load_vectors(folder)
    assert vectors.index_to_key == trained.wv.index_to_key and np.array_equal(
        vectors.vectors, trained.wv.vectors
    )
    assert "already holds a model" in cli("import", file, "--model", folder, check=False).stderr
    cli(
        "train",
        write_lines(tmp_path / "more.txt", [["new", "t1w1"]] * 5),
        "--model",
        folder,
        "--format",
        "tokens",
    )
    assert set(load_vectors(folder)) == {*vectors, "new"}
