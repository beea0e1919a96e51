import json
import subprocess
import sys

import numpy as np
import pytest

from streamw2v import StreamingWord2Vec, load_vectors
from streamw2v.errors import InputError, UnknownTokenError
from streamw2v.kernels.vocabulary import SLOT
from streamw2v.model.live import LiveVectors
from streamw2v.model.published import ranked
from streamw2v.vectors.table import best
from tests.support import cli, topical

VECTOR = np.linspace(-3, 5, 16, dtype=np.float32)


@pytest.fixture(scope="module")
def both(make):
    ours = make(3000)
    return ours, ours.to_gensim()


@pytest.mark.parametrize(
    "ask",
    [
        lambda v: v.most_similar("w1"),
        lambda v: v.most_similar(["w1", "w2"], ["w3"], 25),
        lambda v: v.most_similar(negative="w3"),
        lambda v: v.most_similar("w1", "w3"),
        lambda v: v.most_similar([("w1", 0.2), "w9", VECTOR], [("w3", -2.0)]),
        lambda v: v.most_similar("w700", restrict_vocab=50),
        lambda v: v.most_similar("w1", topn=0),
        lambda v: v.most_similar(v[["w1", "w2"]]),
        lambda v: v.most_similar_cosmul(["w1", "w2"], ["w3"]),
        lambda v: v.similar_by_vector(VECTOR, 3),
        lambda v: v.similar_by_word("w2999", 400),
    ],
)
def test_neighbours_are_gensims(both, ask):
    ours, theirs = map(ask, both)
    assert dict(ours) == pytest.approx(dict(theirs), abs=1e-5)
    assert [score for _, score in ours] == sorted((score for _, score in ours), reverse=True)


@pytest.mark.parametrize(
    "ask",
    [
        lambda v: v["w5"],
        lambda v: v[["w5", "w0", "w5"]],
        lambda v: v.get_vector("w5", norm=True),
        lambda v: v.get_normed_vectors(),
        lambda v: v.similarity("w1", "w2"),
        lambda v: v.distance("w1", "w2"),
        lambda v: v.distances("w1"),
        lambda v: v.distances(VECTOR, ["w1", "w2"]),
        lambda v: v.n_similarity(["w1", "w2"], ["w3", "w4", "w5"]),
        lambda v: v.most_similar("w1", topn=None),
        lambda v: v.get_mean_vector(["w1", "absent", "w2"]),
        lambda v: v.get_mean_vector(["absent"]),
        lambda v: v.get_mean_vector(["w1", "w2"], [2, -1], pre_normalize=False, post_normalize=True),
        lambda v: v.get_index(v.doesnt_match(["w1", "w2", "absent", "w3", "w4"])),
        lambda v: [v.get_vecattr("w7", "count"), v.get_index("absent", -1), len(v), v.key_to_index["w9"]],
        lambda v: v.rank("w1", "w2"),
    ],
)
def test_numbers_are_gensims(both, ask):
    np.testing.assert_allclose(*map(ask, both), atol=1e-5)


@pytest.mark.parametrize("seed", range(40))
def test_best_is_a_stable_sort(seed):
    rng = np.random.default_rng(seed)
    shape, topn = (rng.integers(1, 4), int(2 ** rng.uniform(0, 12))), rng.integers(1, 60)
    scores = rng.integers(rng.choice([2, 50, 10**6]), size=shape).astype(np.float32)
    places, values = best(scores, topn)
    assert np.array_equal(places, np.argsort(-scores, kind="stable")[:, :topn])
    assert np.array_equal(values, np.take_along_axis(scores, places, axis=1))


@pytest.mark.parametrize("queries", [[f"w{i}" for i in range(150)], ["w1", VECTOR, ["w2", ("w3", -1)]], []])
def test_a_batch_answers_like_single_queries(both, queries):
    vectors, _ = both
    for query, answer in zip(queries, vectors.most_similar_batch(queries, 7), strict=True):
        assert dict(answer) == pytest.approx(dict(vectors.most_similar(query, topn=7)), abs=1e-5)


def test_scanning_finds_what_the_dictionary_does(make):
    tokens = ["ab", "a", "abc", "b", "a\0", "é", "ba"]
    asked = [*tokens, "", "abcd", "e", "\udcff"]
    assert [make(tokens).get_index(token, -1) for token in asked] == [*range(7), -1, -1, -1, -1]
    assert make(tokens).table.rows_of(asked * 9).tolist() == [*range(7), -1, -1, -1, -1] * 9


def test_a_decomposed_accent_finds_the_composed_token_unless_it_has_its_own(make):
    vectors, split = make(["café", "é", "e\u0301", "tea"]), "cafe\u0301"
    assert np.array_equal(vectors[[split, "e\u0301"]], vectors.vectors[[0, 2]])
    assert vectors.has_index_for(split) and vectors.get_index(split) == 0
    assert vectors.most_similar(split) == vectors.most_similar("café")
    assert vectors.most_similar([split], ["tea"]) == vectors.most_similar(["café"], ["tea"])
    assert vectors.most_similar_batch([split]) == vectors.most_similar_batch(["café"])
    assert vectors.closer_than(split, "tea") == vectors.closer_than("café", "tea")


def test_an_integer_is_a_token_and_never_a_row(make):
    vectors = make(["1001", "1002", "1003"])
    assert 1 not in vectors and 1001 in vectors and None not in vectors
    assert np.array_equal(vectors[np.array([1003, 1001])], vectors.vectors[[2, 0]])
    assert {token for token, _ in vectors.most_similar(np.int64(1001))} == {"1002", "1003"}
    with pytest.raises(KeyError):
        vectors[1]


@pytest.mark.parametrize(
    ("token", "hint"),
    [
        ("King", "did you mean 'king'"),
        ("paris", "did you mean 'Paris'"),
        ("Cafe\u0301", "did you mean 'café'"),
        ("king café", "separate tokens"),
        ("queen", r"fewer than 5 times \(min_count\)"),
    ],
)
def test_an_unknown_token_gets_a_hint(make, token, hint):
    for query in (token, ["king", token]):
        with pytest.raises(UnknownTokenError, match=hint):
            make(["king", "Paris", "café"]).most_similar(query)


@pytest.mark.parametrize("query", [[], VECTOR[:3], VECTOR * np.nan, VECTOR * 1e30, [["a", "b", "c"]]])
def test_a_bad_query_is_refused(both, query):
    with pytest.raises(InputError):
        both[0].most_similar(query)


def test_zero_vectors_and_empty_tables_give_no_nan(make):
    vectors = make(["a", "zero", "b"], vectors=[[1, 0], [0, 0], [-1, 0]])
    assert vectors.most_similar("a") == [("zero", 0), ("b", -1)]
    assert vectors.most_similar("zero") == [("a", 0), ("b", 0)]
    assert make(0).similar_by_vector(VECTOR) == []


def test_an_index_finds_most_true_neighbours_with_true_cosines(make):
    vectors, queries = make(3000), [f"w{i}" for i in range(200)]
    exact = vectors.most_similar_batch(queries)
    vectors.build_index()
    found = vectors.most_similar_batch(queries)
    assert np.mean([len(dict(a).keys() & dict(b).keys()) for a, b in zip(exact, found, strict=True)]) >= 9.5
    assert all(score == pytest.approx(vectors.similarity("w0", token), abs=1e-5) for token, score in found[0])
    assert len(vectors.most_similar("w0", topn=5000)) == 2999


def test_wv_follows_the_model_and_copies_only_for_repeated_searches_after_a_change():
    model = StreamingWord2Vec(vector_size=16, min_count=2, workers=1)
    wv, stale = model.wv, LiveVectors(model, auto_refresh=False)
    model.update([["a", "b", "c"], ["a", "b"]])
    assert wv.index_to_key == stale.index_to_key == ["a", "b"] and wv.table is wv.table
    model.update([["c", "a"]])
    assert np.array_equal(wv["c"], stale["c"]) and wv.outdated
    assert set(dict(wv.most_similar("a"))) == {"b", "c"} and wv.outdated
    assert all(set(dict(wv.most_similar("a"))) == {"b", "c"} for _ in range(3)) and not wv.outdated
    assert set(dict(stale.most_similar("a"))) == {"b"} and set(dict(stale.most_similar("c"))) == {"a", "b"}
    model.forget(["b"])
    stale.refresh()
    assert "b" not in wv and wv.index_to_key == stale.index_to_key == ["a", "c"]


@pytest.mark.parametrize("settings", [{}, {"subwords": True, "shared_rows": 1000}])
def test_a_first_search_finds_what_the_copy_does(settings):
    model = StreamingWord2Vec(min_count=3, max_vocab_size=4000, workers=1, **settings)
    with pytest.raises(UnknownTokenError):
        model.wv.most_similar("!")
    assert model.wv.most_similar(np.ones(100)) == []
    for seed, topn in enumerate([1, 10, 5000]):
        model.update(topical(2000, words=500, seed=seed))
        token = LiveVectors(model).index_to_key[seed]
        first, copied = model.wv.most_similar(token, topn=topn), LiveVectors(model, auto_refresh=False)
        assert model.wv.outdated and dict(first) == pytest.approx(
            dict(copied.most_similar(token, topn=topn)), abs=1e-5
        )


def test_a_token_that_was_looked_up_never_answers_for_its_slots_next_holder():
    model = StreamingWord2Vec(vector_size=16, min_count=1, workers=1)
    model.update([["a", "b"]])
    slots, vector = model.lookup(["a"]), model.wv["a"]
    assert np.array_equal(vector, model.wv[["a"]][0]) and "c" not in model.wv
    model.release(slots)
    model.update([["c", "b"]])
    assert model.lookup(["c"]) == slots and "c" in model.wv and "a" not in model.wv


def test_tokens_rank_by_count_and_then_by_age_at_any_size_of_count():
    records = np.zeros(5000, SLOT)
    records["count"] = np.random.default_rng(0).choice([0, 4, 5, 9, 65534, 65535, 65536, 2**40], len(records))
    slots, counts = ranked(records, 5)
    assert np.array_equal(slots, np.argsort(-records["count"], kind="stable")[: sum(records["count"] >= 5)])
    assert np.array_equal(counts, records["count"][slots])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model, folder = StreamingWord2Vec(vector_size=16, workers=1), tmp_path_factory.mktemp("model")
    model.update([*topical(1000), *[["\x1b[2J<script>", "=1+1", "two\nlines"]] * 5])
    model.save(folder)
    return model, folder


def test_saved_vectors_are_the_live_ones_read_only_and_without_numba(saved):
    model, folder = saved
    vectors = load_vectors(folder)
    assert vectors.index_to_key == model.wv.index_to_key
    assert np.array_equal(vectors.vectors, model.wv.vectors) and not vectors.vectors.flags.writeable
    script = (
        "import sys, streamw2v.cli.similar as s; s.similar([sys.argv[1], 't1w1'], standalone_mode=False);"
        "assert not {'numba', 'pydantic'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, folder], check=True)


def test_similar_prints_json_a_safe_table_or_one_line(saved):
    model, folder = saved
    rows = json.loads(cli("similar", folder, "t1w1", "t2w1", "-n", "t3w1", "--topn", 3, "--json").stdout)
    expected = model.wv.most_similar(["t1w1", "t2w1"], ["t3w1"], 3)
    assert {row["token"]: row["similarity"] for row in rows} == pytest.approx(dict(expected))
    table = cli("similar", folder, "t1w1", "--topn", 1000).stdout
    assert len(table.splitlines()) == len(model.wv) - 1
    assert "\x1b" not in table and r"\x1b[2J<script>" in table and "=1+1" in table
    failed = cli("similar", folder, "T1w1", check=False)
    assert failed.returncode and failed.stderr == "Error: 'T1w1' has no vector: did you mean 't1w1'?\n"
