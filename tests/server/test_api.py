"""The daemon and the replica give the same answers, which are checked against plain NumPy."""

import json

import numpy as np
import pytest

from streamw2v.server.api import MAX_TOKENS, MAX_TOPN
from streamw2v.server.app import MAX_BODY_BYTES
from streamw2v.server.replica import Replica
from tests.server.support import live, replicated, trained

ODD = ["<script>", "a b", "a/b?c=d&e#f", "%41+", "é\n", "1001", "हिन्दी"]
JSON = {"content-type": "application/json"}


@pytest.fixture(scope="module")
def model():
    return trained([ODD, ODD, ["once"]])


@pytest.fixture(scope="module", params=["daemon", "replica"])
def client(request, model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    model.save(folder)
    with live(model) if request.param == "daemon" else replicated(Replica(str(folder))) as client:
        yield client


def unit(vector):
    return vector / np.linalg.norm(vector)


def assert_nearest(answer, model, direction, topn, skip=()):
    cosines = {token: unit(model.wv[token]) @ unit(direction) for token in model.wv if token not in skip}
    assert [entry["similarity"] for entry in answer] == pytest.approx(
        sorted(cosines.values(), reverse=True)[:topn], abs=1e-5
    )
    assert all(cosines[entry["token"]] == pytest.approx(entry["similarity"], abs=1e-5) for entry in answer)


def test_similar(client, model):
    answer = client.get("/v1/similar?token=t3w1").json()
    assert_nearest(answer, model, model.wv["t3w1"], 10, ["t3w1"])
    assert all(entry["token"].startswith("t3w") for entry in answer)
    assert len(client.get(f"/v1/similar?token=t3w1&topn={MAX_TOPN}").json()) == len(model.wv) - 1


@pytest.mark.parametrize("token", ["nothing", "once"])
@pytest.mark.parametrize("path", ["similar?token=", "vector?token=", "analogy?positive=t1w1&negative="])
def test_an_unknown_token_is_a_404_that_names_it(client, path, token):
    response = client.get(f"/v1/{path}{token}")
    assert response.status_code == 404
    assert token in response.json()["detail"]


def test_any_token_has_its_exact_vector(client, model):
    many = client.post("/v1/vectors", json={"tokens": [*ODD, "nothing", 1001]}).json()
    assert many["unknown"] == ["nothing"]
    assert list(many["vectors"]) == ODD
    for token in ODD:
        one = client.get("/v1/vector", params={"token": token}).json()
        assert one == {"token": token, "vector": many["vectors"][token]}
        assert np.array_equal(np.float32(one["vector"]), model.wv[token])
    assert client.post("/v1/vectors", json={"tokens": []}).json() == {"vectors": {}, "unknown": []}


def test_analogy(client, model):
    answer = client.get("/v1/analogy?positive=t1w1&positive=t2w2&negative=t1w2&topn=4").json()
    direction = unit(model.wv["t1w1"]) + unit(model.wv["t2w2"]) - unit(model.wv["t1w2"])
    assert_nearest(answer, model, direction, 4, ["t1w1", "t2w2", "t1w2"])


@pytest.mark.parametrize("scale", [1, 1e300, 1e-300])
def test_neighbours_of_a_vector(client, model, scale):
    vector = np.random.default_rng(0).normal(size=16)
    answer = client.post("/v1/neighbours", json={"vector": (vector * scale).tolist(), "topn": 5}).json()
    assert_nearest(answer, model, vector, 5)


def test_a_text_is_split_like_the_input_and_a_session_is_not(client, model):
    mean = (2 * unit(model.wv["t1w1"]) + unit(model.wv["t2w2"])) / 3
    text = client.post("/v1/embed", json={"text": "T1w1, t2w2; NOTHING t1w1!", "topn": 3}).json()
    assert text["vector"] == pytest.approx(mean, abs=1e-6)
    assert text["unknown"] == ["nothing"]
    assert_nearest(text["neighbours"], model, mean, 3, ["t1w1", "t2w2"])
    session = client.post("/v1/embed", json={"tokens": ["T1w1", "a b"]}).json()
    assert session["vector"] == pytest.approx(unit(model.wv["a b"]), abs=1e-6)
    assert (session["unknown"], session["neighbours"]) == (["T1w1"], [])
    assert client.post("/v1/embed", json={"text": "nothing"}).status_code == 404


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("similar", None, "token"),
        ("analogy?positive=t1w1&negatives=t1w2", None, "'negatives' is no parameter"),
        ("embed?topn=3", '{"text": "t1w1"}', "'topn' is no parameter"),
        ("vector?token=t1w1&token=t1w2", None, "only once"),
        ("similar?token=t1w1&topn=0", None, "topn"),
        (f"similar?token=t1w1&topn={MAX_TOPN + 1}", None, str(MAX_TOPN)),
        ("neighbours", '{"vector": [1, 2]}', "16 numbers"),
        ("neighbours", json.dumps({"vector": [0] * 16}), "zero"),
        ("neighbours", json.dumps({"vector": [float("nan")] * 16}), "finite"),
        ("vectors", '{"tokens": ["a"], "tokns": 1}', "tokns"),
        ("vectors", '{"tokens": ["\\ud800"]}', "unicode"),
        pytest.param("vectors", json.dumps({"tokens": ["a"] * (MAX_TOKENS + 1)}), str(MAX_TOKENS), id="many"),
        pytest.param("embed", json.dumps({"text": "a " * (MAX_TOKENS + 1)}), str(MAX_TOKENS), id="long"),
        ("embed", '{"text": "a", "tokens": ["a"]}', "exactly one"),
        ("embed", '{"text": ', "JSON"),
    ],
)
def test_a_bad_request_gets_one_line_with_the_cause(client, path, body, cause):
    response = client.request("POST" if body else "GET", f"/v1/{path}", content=body, headers=JSON)
    assert response.status_code == 422
    assert cause in response.json()["detail"]
    assert len(response.text) < 200


def test_a_body_past_the_limit_is_refused_with_or_without_a_length(client):
    body = b'{"tokens": ["t1w1"]}'.ljust(MAX_BODY_BYTES)
    assert client.post("/v1/vectors", content=body, headers=JSON).status_code == 200
    assert client.post("/v1/vectors", content=body + b" ", headers=JSON).status_code == 413
    assert client.post("/v1/vectors", content=iter([body, b" "]), headers=JSON).status_code == 413


def test_info_and_the_description(client, model):
    info = client.get("/v1/info").json()
    assert (info["records"], info["tokens"], info["published"]) == (1503, model.tokens, 200 + len(ODD))
    paths = client.get("/openapi.json").json()["paths"]
    assert [parameter["name"] for parameter in paths["/v1/similar"]["get"]["parameters"]] == ["token", "topn"]
    assert {"/v1/vector", "/v1/vectors", "/v1/analogy", "/v1/neighbours", "/v1/embed"} < set(paths)
    assert client.get("/docs").status_code == client.get("/redoc").status_code == 404
