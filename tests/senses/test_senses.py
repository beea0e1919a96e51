import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from streamw2v import StreamingWord2Vec, load_vectors
from streamw2v.errors import ConfigError, InputError, UnknownTokenError
from tests.server.support import live
from tests.support import cli, topical, write_lines

WORDS = {f"t{topic}": [f"t{topic}w{word}" for word in range(6)] for topic in range(10)}


def text(meanings, seed=0, records=1500):
    """Topical records, where "bank" stands in the middle of those of some topics."""
    return [[*r[:6], "bank", *r[6:]] if r[0][:2] in meanings else r for r in topical(records, seed=seed)]


def new(senses, **keywords):
    return StreamingWord2Vec(**{"senses": senses, "vector_size": 24, "workers": 1} | keywords)


def learn(model, meanings, batches=4):
    for _ in range(batches):
        model.update(text(meanings, seed=model.tokens))
    return model


def topics(sense):
    return "".join(sorted({token[:2] for token, _ in sense.neighbours}))


@pytest.fixture(scope="module", params=[2, "auto"])
def model(request):
    return learn(new(request.param), {"t1", "t2"}, 6)


def test_a_word_of_two_meanings_gets_a_sense_for_each(model):
    senses = model.wv.senses.of("bank", topn=5)
    assert sorted(map(topics, senses)) == ["t1", "t2"]
    assert [sense.share for sense in senses] == pytest.approx([0.5, 0.5], abs=0.1)
    for topic in ("t1", "t2"):
        assert topics(model.wv.senses.pick("bank", WORDS[topic], topn=5)) == topic


@pytest.mark.parametrize("seed", range(10))
def test_a_sense_stays_near_its_topic_whatever_noise_came_last(seed):
    vectors = learn(new(2, seed=seed), {"t1", "t2"}).wv
    assert min(sense.neighbours[0][1] for sense in vectors.senses.of("bank", topn=1)) > 0.65


def test_the_nearest_tokens_decide(model):
    context = [*WORDS["t1"] * 9, *WORDS["t2"], "bank", *WORDS["t2"]]
    assert topics(model.wv.senses.pick("bank", context, topn=5)) == "t2"


def test_an_unknown_context_picks_the_commonest_sense(model):
    senses = model.wv.senses
    assert (
        senses.pick("bank", ["bank", "unseen"]).number
        == senses.pick("bank", []).number
        == senses.of("bank")[0].number
    )


def test_the_four_measures(model):
    senses = model.wv.senses
    fitting, other = (
        senses.similarities("bank", "t1w9", WORDS[topic], WORDS["t1"]) for topic in ("t1", "t2")
    )
    assert fitting.global_sim == other.global_sim == model.wv.similarity("bank", "t1w9")
    cosines = [
        a.vector @ b.vector / np.linalg.norm(a.vector) / np.linalg.norm(b.vector)
        for a in senses.of("bank")
        for b in senses.of("t1w9")
    ]
    assert fitting.avg_sim == other.avg_sim == pytest.approx(np.mean(cosines), abs=1e-5)
    assert min(fitting.local_sim, fitting.avg_sim_c) > fitting.avg_sim > max(other.local_sim, other.avg_sim_c)


def test_a_meaning_that_arrives_mid_stream_opens_a_sense_and_an_old_one_fades():
    model = learn(new("auto"), {"t1"})
    assert list(map(topics, model.wv.senses.of("bank", 5))) == ["t1"]
    assert sorted(map(topics, learn(model, {"t1", "t5"}).wv.senses.of("bank", 5))) == ["t1", "t5"]
    commonest = learn(model, {"t5"}, 24).wv.senses.of("bank", 5)[0]
    assert topics(commonest) == "t5"
    assert commonest.share > 0.8
    assert len(model.wv.senses.of("t3w3")) == 1


def test_senses_leave_the_global_vectors_as_they_are(model):
    assert np.array_equal(learn(new(None), {"t1", "t2"}, 6).wv.vectors, model.wv.vectors)


def test_only_the_most_frequent_words_have_senses():
    model = learn(new(2, sense_words=1), {"t1", "t2"})
    assert len(model.wv.senses.of("bank")) == 2
    (only,) = model.wv.senses.of("t1w1")
    assert (only.number, only.share, only.vector.tolist()) == (0, 1, model.wv["t1w1"].tolist())


def test_they_can_be_added_to_a_model_but_not_reshaped(tmp_path):
    learn(new(None), {"t1", "t2"}).save(tmp_path)
    model = learn(StreamingWord2Vec.load(tmp_path, senses=2, workers=1), {"t1", "t2"})
    assert sorted(map(topics, model.wv.senses.of("bank", 5))) == ["t1", "t2"]
    model.save(tmp_path)
    with pytest.raises(ConfigError, match=r"model\.senses 2 and cannot go on with 3"):
        StreamingWord2Vec.load(tmp_path, senses=3)


def test_imported_vectors_get_the_same_senses_whatever_their_scale(tmp_path):
    plain, found = learn(new(None), {"t1", "t2"}).wv, []
    for scale in (1, 64):
        given = SimpleNamespace(index_to_key=plain.index_to_key, vectors=plain.vectors * scale, expandos={})
        learn(StreamingWord2Vec.from_gensim(given, senses=2, workers=1), {"t1", "t2"}).save(
            tmp_path / str(scale)
        )
        for vectors in (
            load_vectors(tmp_path / str(scale)),
            StreamingWord2Vec.load(tmp_path / str(scale)).wv,
        ):
            picked = [vectors.senses.pick("bank", WORDS[topic], topn=5) for topic in ("t1", "t2")]
            assert list(map(topics, picked)) == ["t1", "t2"]
            fit = vectors.senses.similarities("bank", "t1w9", WORDS["t3"]).avg_sim_c
            found.append([fit, *picked[0].vector / scale])
    np.testing.assert_allclose(found, [found[0]] * 4, atol=1e-5)


def test_mistakes_are_named(model):
    with pytest.raises(UnknownTokenError, match="did you mean 'bank'"):
        model.wv.senses.of("Bank")
    with pytest.raises(InputError, match="list of tokens"):
        model.wv.senses.pick("bank", "t1w1 bank")
    with pytest.raises(InputError, match=r"train with model\.senses"):
        new(None).wv.senses.of("bank")


def test_the_command_line_and_http_agree_with_the_library(tmp_path):
    model = learn(new("auto"), {"t1", "t2"})
    model.save(tmp_path)
    senses, context = model.wv.senses, "T2W1, bank; t2w2!"
    tokens = model.split(context)
    cases = [
        ([], "", {}, [sense.to_json() for sense in senses.of("bank", 3)]),
        (["--context", context], "", {"context": context}, [senses.pick("bank", tokens, 3).to_json()]),
        (
            ["t2w5", "--context", context],
            "/similarity",
            {"context": context, "other": "t2w5"},
            senses.similarities("bank", "t2w5", tokens)._asdict(),
        ),
    ]
    with live(model) as client:
        for arguments, path, query, expected in cases:
            assert (
                json.loads(cli("senses", tmp_path, "bank", *arguments, "--topn", 3, "--json").stdout)
                == expected
            )
            query |= {"token": "bank"} if path else {"token": "bank", "topn": 3}
            assert client.get(f"/v1/senses{path}", params=query).json() == expected
        assert client.get("/v1/senses?token=unseen").status_code == 404
    with live(learn(new(None), {"t1"}, 1)) as client:
        assert "model.senses" in client.get("/v1/senses?token=bank").json()["detail"]
    assert cli("senses", tmp_path, "bank").stdout.count("%") == 2


def test_the_example(tmp_path):
    corpus = write_lines(tmp_path / "corpus.txt", text({"t1", "t2"}, records=30_000))
    lines = subprocess.check_output(
        [sys.executable, "examples/senses/three_words.py", corpus], text=True
    ).splitlines()
    assert [line.split()[0] for line in lines if "%" not in line] == ["apple", "bank", "run"]
    assert sorted(line.split()[1][:2] for line in lines if "%" in line) == ["t1", "t2"]


def test_many_senses_all_go_on_learning():
    weights = learn(new(16), {"t1", "t2"}).trainer.senses.table.weights
    assert np.median(weights.max(axis=1)[:200]) > 10


def test_a_word_has_the_same_senses_however_it_is_typed():
    model = new(2, subwords=True, shared_rows=5000)
    for seed in range(4):
        model.update([[token.replace("bank", "café") for token in r] for r in text({"t1", "t2"}, seed)])
    shares = [[sense.share for sense in model.wv.senses.of(word)] for word in ("café", "Cafe\u0301")]
    assert shares[0] == shares[1]
    assert len(shares[0]) == 2
