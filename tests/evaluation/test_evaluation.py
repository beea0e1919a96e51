import gzip
import json

import numpy as np
import pytest
from gensim.models import KeyedVectors
from sklearn.metrics import roc_auc_score

from streamw2v import StreamingWord2Vec, load_vectors
from streamw2v import evaluation as ev
from streamw2v.errors import InputError
from streamw2v.vectors import unit
from tests.support import cli, topical


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    """Noisy vectors in which `r2c3` is row 2 plus column 3, so that only some analogies come out."""
    rng = np.random.default_rng(0)
    rows, columns = rng.normal(size=(2, 12, 24))
    vectors = {f"r{r}c{c}": rows[r] + columns[c] for r in range(12) for c in range(12)}
    vectors |= {token.upper(): vectors[token] for token in rng.choice(list(vectors), 40)}
    keyed, path = KeyedVectors(24), tmp_path_factory.mktemp("grid") / "grid.bin"
    tokens = rng.permutation(list(vectors)).tolist()
    keyed.add_vectors(tokens, [vectors[token] + rng.normal(size=24) * 0.8 for token in tokens])
    keyed.save_word2vec_format(str(path), binary=True)
    return load_vectors(path), keyed, path


def written(folder, text, name="set.txt"):
    (folder / name).write_text(text, "utf-8")
    return folder / name


@pytest.mark.parametrize("rules", [{}, {"restrict_vocab": 120}, {"case_insensitive": False}])
def test_word_scores_are_gensims(grid, tmp_path, rules):
    ours, theirs, _ = grid
    draws = np.random.default_rng(1).integers(13, size=(400, 4))
    lines = [f"r{r}c{c}\tr{s}c{d}\t{(r == s) + (c == d) + r % 2}\n" for r, s, c, d in draws]
    pairs = written(tmp_path, "# a comment\n" + "".join(lines))
    pearson, spearman, unknown = theirs.evaluate_word_pairs(str(pairs), **rules)
    score = ev.evaluate_pairs(ours, ev.read_pairs(pairs), **rules)
    assert (score.value, score.details["pearson"]) == pytest.approx((spearman[0], pearson[0]), abs=1e-3)
    assert score.coverage == pytest.approx(1 - unknown / 100) and score.coverage < 1

    lines = [f"r{r}c{c} r{r}c{d} r{s}c{c} r{s}c{d}\n" for r, s, c, d in draws]
    analogies = written(tmp_path, "".join([": one\n", *lines[:150], ": two\n", *lines[150:]]))
    accuracy, (one, _, total) = theirs.evaluate_word_analogies(str(analogies), **rules)
    score = ev.evaluate_analogies(ours, ev.read_analogies(analogies), **rules)
    assert 0.1 < score.value < 0.9 and score.value == pytest.approx(accuracy)
    assert score.details["one"] == len(one["correct"]) / len(one["correct"] + one["incorrect"])
    assert (score.covered, score.total) == (len(total["correct"] + total["incorrect"]), 400)


def test_labels_score_high_only_if_the_vectors_tell_them(grid):
    vectors = grid[0]
    told = {token: {token.lower().split("c")[0], "all"} for token in vectors}
    shuffled = dict(zip(told, np.random.default_rng(0).permutation(list(told.values())), strict=True))
    score = ev.evaluate_labels(vectors, told | {"absent": {"r1"}})
    assert score.value > 0.85 and (score.covered, score.total) == (len(told), len(told) + 1)
    assert ev.evaluate_labels(vectors, shuffled).value < 0.6


def test_link_auc_is_scikit_learns(grid):
    vectors = grid[0]
    links = [(f"r{r}c{c}", f"r{r}c{c + 1}") for r in range(12) for c in range(6)]
    apart = [(f"r{r}c{c}", f"r{r + 1}c{c + 1}") for r in range(11) for c in range(6)] + links[:9]
    score = ev.evaluate_links(vectors, [*links, ("r1c1", "absent"), ("r1c1", "r1c1")], apart)
    cosines = [round(vectors.similarity(*pair), 6) for pair in links + apart]
    assert score.value == pytest.approx(roc_auc_score([1] * len(links) + [0] * len(apart), cosines))
    assert score.total - score.covered == 1
    assert ev.evaluate_links(vectors, links).value > 0.8 > 0.6 > ev.evaluate_links(vectors, apart[:-9]).value


def test_nothing_covered_is_no_score(grid):
    vectors = grid[0]
    for score in (
        ev.evaluate_pairs(vectors, [("x", "y", 1)]),
        ev.evaluate_analogies(vectors, ["wxyz"]),
        ev.evaluate_labels(vectors, {"x": {"a"}}),
        ev.evaluate_links(vectors, [("x", "y")]),
    ):
        assert (score.value, score.covered, score.total) == (None, 0, 1)


PAIRS = [("sun", "moon", 7.5), ("old", "new", 1.0)]
LABELS = {"1": {"a", "b"}, "2": {"a"}}


@pytest.mark.parametrize(
    ("read", "text", "expected"),
    [
        (ev.read_pairs, "sun moon 7.5\nold  new 1", PAIRS),
        (ev.read_pairs, '\ufeffWord 1,Word 2,Human (mean)\r\n"sun",moon,7.5\r\n,,\r\nold, new, 1\r\n', PAIRS),
        (ev.read_pairs, "My ratings\nsun;moon;7,5\nold;new;1\n", PAIRS),
        (ev.read_pairs, "word1\tword2\tPOS\tSimLex999\tSD\nsun\tmoon\tN\t7.5\t2\nold\tnew\tA\t1\t3\n", PAIRS),
        (ev.read_analogies, "a\tb\tc\td\tcities\ne\tf\tg\th\n", [(*"abcd", "cities"), (*"efgh", "")]),
        (ev.read_pairs, ",word1,word2,similarity\n0,sun,moon,7.5\n1,old,new,1\n", PAIRS),
        (ev.read_pairs, "ID,word1,word2,similarity\n1,sun,moon,7.5\n#a note\n2,old,new,1\n", PAIRS),
        (ev.read_pairs, "index list N 7\n", [("index", "list", 7)]),
        (ev.read_analogies, ",type,word1,word2,word3,target\n0,cities,a,b,c,d\n", [(*"abcd", "cities")]),
        (
            ev.read_analogies,
            "index indices car cars plural\n",
            [("index", "indices", "car", "cars", "plural")],
        ),
        (ev.read_labels, "1 a b\n2 a\n", LABELS),
        (ev.read_labels, "item,category\nA,x\n", {"A": {"x"}}),
        (ev.read_labels, "# tags\n#a x\ncafe\u0301 y\n", {"#a": {"x"}, "café": {"y"}}),
        (ev.read_links, ",source,target\n0,a,b\n1,c,d\n", ([("a", "b"), ("c", "d")], [])),
        (ev.read_links, "a,b,True\na,c,False\n", ([("a", "b")], [("a", "c")])),
        (ev.read_links, "src,dst,label,time\na,b,1,70\na,c,0,71\n", ([("a", "b")], [("a", "c")])),
        (ev.read_labels, "id,target\n1,a\n2,a\n1,b\n", LABELS),
        (ev.read_labels, "label,node\na,1\na,2\nb,1\n", LABELS),
        (ev.read_labels, "id,page_name,page_type\n1,One,a\n2,Two,a\n1,One,b\n", LABELS),
        (ev.read_links, "id,source,target\n7,1,0\n8,2,1\n", ([("1", "0"), ("2", "1")], [])),
        (ev.read_links, "% comment\nuser1 item1 1700000000\na b 1\n", ([("user1", "item1"), ("a", "b")], [])),
        (ev.read_links, "source,target,label\na,b,1\na,c,0\n", ([("a", "b")], [("a", "c")])),
        (ev.read_links, "fan idol\n1 2\n1 2\n1 2\n", ([("1", "2")] * 3, [])),
    ],
)
def test_sets_are_read_in_their_usual_forms(tmp_path, read, text, expected):
    (tmp_path / "set.gz").write_bytes(gzip.compress(text.encode()))
    assert read(written(tmp_path, text)) == read(tmp_path / "set.gz") == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a b 1\nc d\n", "line 2 should hold"),
        (b"a b c d\n", "no line"),
        (b"caf\xe9 b 1\n", "save it as UTF-8"),
    ],
)
def test_a_bad_set_is_refused(tmp_path, content, message):
    (tmp_path / "set").write_bytes(content)
    with pytest.raises(InputError, match=message):
        ev.read_pairs(tmp_path / "set")


def test_columns_of_0s_and_1s_are_not_taken_for_labels(tmp_path):
    with pytest.raises(InputError, match="repeats a label of node '7'"):
        ev.read_labels(written(tmp_path, "7,0,1,0\n8,1,0,0\n"))


def test_one_bad_mark_does_not_turn_all_non_links_into_links(tmp_path):
    with pytest.raises(InputError, match="not 'b' to 'c'"):
        ev.read_links(written(tmp_path, "a,b,1\na,c,0\nb,c,NA\n"))


def test_evaluate_reports_each_file_with_its_coverage(grid, tmp_path):
    pairs = written(tmp_path, "r1c1 r1c2 9\nr1c1 r2c2 1\nr1c1 absent 5\n")
    links = written(tmp_path, "x y\n", "links.txt")
    arguments = ("evaluate", grid[2], "--pairs", pairs, "--links", links)
    rows = json.loads(cli(*arguments, "--json").stdout)
    assert [(r["task"], r["value"], r["covered"]) for r in rows] == [
        ("pairs", pytest.approx(1), 2),
        ("links", None, 0),
    ]
    assert "2 of 3 (66.7%)" in cli(*arguments).stdout


def test_drift_finds_the_token_that_changed_meaning_while_the_rest_stay(tmp_path):
    model = StreamingWord2Vec(vector_size=16, workers=1)
    model.update(topical(10_000))
    model.save(tmp_path)
    assert "no earlier snapshot" in cli("drift", tmp_path, check=False).stderr
    before = load_vectors(tmp_path)
    assert ev.measure_drift(before, model.wv).moved == []
    model.update(topical(2000, seed=1))
    least, next_least = np.sort(np.vecdot(unit(before.vectors), unit(model.wv[before.index_to_key])))[:2]
    assert least > 0.85 and next_least > 0.95  # with one seed in six, one of the 200 words slips below 0.95

    renamed = {"t1w0": "fresh", "t2w0": "t1w0"}
    model.update([[renamed.get(word, word) for word in record] for record in topical(10_000, seed=2)])
    model.forget(["t5w5"])
    model.save(tmp_path)
    report = json.loads(cli("drift", tmp_path, "--json", "--topn", 3).stdout)
    first = report["moved"][0]
    assert (report["added"], report["removed"], len(report["moved"]), first["token"]) == (1, 1, 3, "t1w0")
    assert [{token[:2] for token in first[age]} for age in ("old_neighbours", "new_neighbours")] == [
        {"t1"},
        {"t2"},
    ]
    assert cli("drift", tmp_path / "snapshot-000001", tmp_path).stdout.splitlines()[2].startswith("t1w0 ")
