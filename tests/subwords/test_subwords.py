import json
import subprocess
import sys

import numpy as np
import pytest

from streamw2v import StreamingNode2Vec, StreamingWord2Vec, load_vectors
from streamw2v.batch import Spans
from streamw2v.errors import ConfigError, UnknownTokenError
from streamw2v.vectors.subwords import ngrams_of, ngrams_of_one
from tests.server.support import live, neighbours
from tests.support import cli, topical

STEMS = ["walk", "cook", "paint", "swim", "читать", "किताब"]
ENDINGS = ["", "s", "ed", "ing", "er", "ers"]


def ngrams(*tokens):
    return [set(row[row >= 0]) for row in ngrams_of(Spans.of([token.encode() for token in tokens]), 1 << 30)]


def spelt_out(token):
    """The n-grams as text. Those of a long token start near one of its ends."""
    padded, starts = f"<{token}>", range(len(token))
    starts = [*starts[:8], *starts[-8:]]
    return {padded[at : at + n] for at in starts for n in range(3, 7) if at + n <= len(padded)}


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    model = StreamingWord2Vec(subwords=True, shared_rows=50_000, vector_size=24, workers=1)
    model.update(
        [STEMS[stem] + ENDINGS[at] for at in rng.integers(6, size=8)] for stem in rng.integers(6, size=3000)
    )
    return model


def test_tokens_share_rows_exactly_where_they_share_ngrams():
    rng = np.random.default_rng(0)
    tokens = ["".join(rng.choice(list("aя語😀"), size)) for size in rng.integers(0, 24, 60)]
    together = ngrams(*tokens)
    for token, rows in zip(tokens, together, strict=True):
        assert [rows] == ngrams(token) == [set(ngrams_of_one(token, 1 << 30))]
        for other, other_rows in zip(tokens, together, strict=True):
            assert len(rows & other_rows) == len(spelt_out(token) & spelt_out(other))


def test_the_hash_stays_as_stored_models_know_it():
    assert ngrams("é") == [{568301835}]


@pytest.mark.parametrize(
    ("unseen", "stem"), [("walkable", "walk"), ("paintng", "paint"), ("читатьь", "читать")]
)
def test_unseen_words_lie_near_their_stems(model, unseen, stem):
    assert unseen in model.wv
    assert not model.wv.has_index_for(unseen)
    assert all(token.startswith(stem) for token, _ in model.wv.most_similar(unseen, topn=6))


def test_a_token_has_one_vector_alone_and_among_others(model):
    tokens = ["walkable", "Walks", "WALKABLE", "cookcookcook" * 3, "читатьь", "swim\ud800"]
    assert np.array_equal([model.wv[token] for token in tokens], model.wv[tokens])


@pytest.mark.parametrize("token", ["", "zq", "\ud800"])
def test_a_token_with_no_learned_ngram_has_no_vector(model, token):
    assert token not in model.wv
    with pytest.raises(UnknownTokenError):
        model.wv[token]


def test_the_command_line_and_http_agree_with_the_library(model, tmp_path):
    model.save(tmp_path)
    expected = [token for token, _ in model.wv.most_similar("cookng")]
    assert [
        row["token"] for row in json.loads(cli("similar", tmp_path, "cookng", "--json").stdout)
    ] == expected
    with live(model) as client:
        assert neighbours(client, "cookng") == expected
        assert client.get("/dashboard/map?query=cookng walks").json()[0]["token"] == "cookng walks"
    script = "import sys, streamw2v; streamw2v.load_vectors(sys.argv[1])['cookng']; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


def test_many_words_on_the_same_ngrams_do_not_overshoot():
    model = StreamingWord2Vec(subwords=True, shared_rows=50, vector_size=16, workers=4)
    for seed in range(3):
        model.update(topical(4000, seed=seed))
    assert model.loss < 2.5


@pytest.mark.parametrize(
    "make", [lambda: StreamingWord2Vec(subwords=True, own_rows=10), lambda: StreamingNode2Vec(subwords=True)]
)
def test_where_they_do_not_apply_they_are_refused(make):
    with pytest.raises(ConfigError, match="subwords"):
        make()


def test_forgetting_reaches_a_word_that_was_evicted_and_spares_common_ngrams():
    model = StreamingWord2Vec(subwords=True, shared_rows=200_000, vector_size=16, workers=1)
    model.update([[*(f"{word}ing" for word in record), "zyxqsecreting"] for record in topical(500)])
    model.release(model.lookup(["zyxqsecreting"]))
    model.evictions += 1
    before = model.wv.vectors
    assert "zyxqsecr" in model.wv
    model.forget(["zyxqsecreting"])
    assert "zyxqsecr" not in model.wv
    assert np.allclose(model.wv.vectors, before, atol=0.1)
    assert "qqqing" in model.wv


def test_a_model_of_raw_text_spells_capitals_as_it_reads_them(model, tmp_path):
    model.save(tmp_path)
    for vectors in (model.wv, load_vectors(tmp_path)):
        assert np.array_equal(vectors["COOKNG"], vectors["cookng"])
