import numpy as np
import pyarrow.parquet
import pytest
from gensim.models import KeyedVectors

from streamw2v import load_vectors
from streamw2v.errors import InputError, Streamw2vError
from streamw2v.vectors import exports, unit
from tests.support import cli

AWKWARD = [
    "a b",
    "a%20b",
    "a%20b%",
    "a\tb",
    "a\nb",
    "100%",
    "nul\0",
    "é\u00a0é",
    "=1+1",
    "-1",
    "<script>",
    "हिन्दी",
]


@pytest.mark.parametrize("name", ["v.bin", "v.txt", "V.VEC"])
def test_gensim_reads_word2vec_files_exactly(make, tmp_path, name):
    vectors = make(17_000, size=3)
    vectors.export(tmp_path / name)
    theirs = KeyedVectors.load_word2vec_format(tmp_path / name, binary=name == "v.bin")
    for loaded in (theirs, load_vectors(tmp_path / name)):
        assert loaded.index_to_key == vectors.index_to_key
        assert np.array_equal(loaded.vectors, vectors.vectors)


@pytest.mark.parametrize("binary", [False, True])
def test_white_space_is_escaped_without_collision_and_reported(make, tmp_path, caplog, binary):
    make(AWKWARD).save_word2vec_format(tmp_path / "v", binary=binary)
    keys = KeyedVectors.load_word2vec_format(tmp_path / "v", binary=binary).index_to_key
    assert keys == [
        "a%20b%%",
        "a%20b",
        "a%20b%",
        "a%09b",
        "a%0Ab",
        "100%",
        "nul%00",
        "é%C2%A0é",
        *AWKWARD[8:],
    ]
    assert "5 of the tokens" in caplog.text


def test_random_tokens_never_collide(make, tmp_path):
    rng = np.random.default_rng(0)
    tokens = sorted(
        {"".join(rng.choice([" ", "%", "20", "%20", "25", "\n"], rng.integers(1, 5))) for _ in range(2000)}
    )
    make(tokens, size=2).export(tmp_path / "v.txt")
    assert len(KeyedVectors.load_word2vec_format(tmp_path / "v.txt").key_to_index) == len(tokens)


def test_npz_and_parquet_keep_tokens_exact(make, tmp_path):
    vectors = make(AWKWARD)
    vectors.export(tmp_path / "v.npz")
    vectors.export(tmp_path / "v.parquet")
    with np.load(tmp_path / "v.npz", allow_pickle=False) as arrays:
        assert np.array_equal(arrays["vectors"], vectors.vectors)
        assert arrays["tokens"].tolist() == [token.rstrip("\0") for token in AWKWARD]
    loaded = load_vectors(tmp_path / "v.npz")
    assert loaded.index_to_key == AWKWARD and np.array_equal(loaded.vectors, vectors.vectors)
    assert pyarrow.parquet.read_table(tmp_path / "v.parquet").to_pydict() == {
        "token": AWKWARD,
        "vector": vectors.vectors.tolist(),
        "count": loaded.table.counts.tolist(),
    }


def test_a_few_long_tokens_do_not_widen_all_of_numpys_strings(make, tmp_path, caplog):
    short = [f"w{i}" for i in range(70_000)]
    tokens = ["x" * 1000, *short, "x" * 1001]
    vectors = make(tokens, size=2)
    vectors.export(tmp_path / "v.npz")
    with np.load(tmp_path / "v.npz") as arrays:
        assert arrays["tokens"].tolist() == ["x" * 16 + "…0", *short, "x" * 16 + "…70001"]
        assert arrays["tokens"].itemsize < 100 and "Shortened 2" in caplog.text
    assert load_vectors(tmp_path / "v.npz").index_to_key == vectors.index_to_key == tokens
    make(tokens[:100], size=2).export(tmp_path / "few.npz")
    with np.load(tmp_path / "few.npz") as arrays:
        assert arrays["tokens"].tolist() == tokens[:100]


def test_projector_files_line_up_and_hold_no_formula(make, tmp_path):
    vectors = make(AWKWARD)
    vectors.export(tmp_path / "v.tsv")
    assert np.array_equal(np.loadtxt(tmp_path / "v.tsv", np.float32, delimiter="\t"), vectors.vectors)
    header, *rows = (
        line.split("\t") for line in (tmp_path / "v.metadata.tsv").read_text("utf-8").splitlines()
    )
    assert header == ["token", "count"] and len(rows) == len(AWKWARD)
    assert rows[8:11] == [["'=1+1", "28"], ["-1", "21"], ["<script>", "14"]]


def test_the_compact_form_is_small_and_close(make, tmp_path):
    vectors = make(17_000, size=100)
    vectors.export(tmp_path / "v.bin")
    cli("export", tmp_path / "v.bin", tmp_path / "v.int8.npz")
    assert (tmp_path / "v.bin").stat().st_size > 3.5 * (tmp_path / "v.int8.npz").stat().st_size
    compact = load_vectors(tmp_path / "v.int8.npz")
    assert compact.index_to_key == vectors.index_to_key and compact["w1"].dtype == np.float32
    assert np.vecdot(unit(compact.vectors), unit(vectors.vectors)).min() > 0.9998
    np.testing.assert_allclose(compact["w5"], vectors["w5"], atol=np.abs(vectors["w5"]).max() / 235)
    np.testing.assert_allclose(compact.distances("w1"), vectors.distances("w1"), atol=0.01)


@pytest.mark.parametrize("suffix", exports.SUFFIXES)
def test_no_vectors_can_be_exported(make, tmp_path, suffix):
    make(0).export(tmp_path / f"v{suffix}")
    assert not suffix.endswith(".npz") or len(load_vectors(tmp_path / f"v{suffix}")) == 0


def test_a_failed_export_leaves_the_old_file_and_nothing_else(make, tmp_path, monkeypatch):
    def fill_the_disk(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "v.bin").write_bytes(b"old")
    monkeypatch.setattr(exports.os, "fsync", fill_the_disk)
    with pytest.raises(Streamw2vError, match="No space left"):
        make(5).export(tmp_path / "v.bin")
    with pytest.raises(InputError, match=r"end it in \.bin"):
        make(5).export(tmp_path / "v.csv")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("v.bin", b"old")]


@pytest.mark.parametrize(("name", "cause"), [("v.tsv", "without tokens"), ("v.parquet", "is Parquet")])
def test_exports_that_are_only_written_are_not_misread(make, tmp_path, name, cause):
    make(5).export(tmp_path / name)
    with pytest.raises(InputError, match=cause):
        load_vectors(tmp_path / name)


def test_no_plain_file_gets_the_name_of_a_compressed_one(make, tmp_path):
    with pytest.raises(InputError, match="not compressed"):
        make(5).save_word2vec_format(tmp_path / "v.bin.gz", binary=True)
    assert not list(tmp_path.iterdir())


def test_foreign_and_damaged_archives_are_refused(make, tmp_path):
    path = tmp_path / "v.npz"
    make(50).export(path)
    with np.load(path) as arrays:
        ours = dict(arrays)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="export it again"):
        load_vectors(path)
    for vectors in (ours["vectors"].astype(object), ours["vectors"][:9], ours["vectors"][:, 0]):
        np.savez(path, **ours | {"vectors": vectors})
        with pytest.raises(InputError, match="export it again"):
            load_vectors(path)
