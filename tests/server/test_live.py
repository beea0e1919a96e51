import numpy as np

from streamw2v import StreamingNode2Vec, StreamingWord2Vec
from streamw2v.batch import Spans
from streamw2v.server.activity import Activity
from streamw2v.vectors import Table, Vectors
from tests.server.support import live, neighbours, trained
from tests.support import topical, wait_until


def test_a_new_token_is_answered_at_once_and_soon_is_a_neighbour():
    model = trained()
    with live(model) as client:
        assert neighbours(client, "newcomer") == []
        model.update(["newcomer t4w1 t4w2 t4w3 t4w4 t4w5"] * 100)
        assert neighbours(client, "newcomer")[0].startswith("t4w")
        wait_until(lambda: "newcomer" in neighbours(client, "t4w1", 20))


def test_an_empty_model_answers():
    with live(StreamingWord2Vec()) as client:
        assert neighbours(client, "anything") == []
        assert client.post("/v1/neighbours", json={"vector": [1] * 100}).json() == []
        assert client.get("/dashboard/activity").json()["example"] is None


def test_a_removed_node_leaves_all_answers_before_the_next_copy(monkeypatch):
    monkeypatch.setattr("streamw2v.daemon.live._TICK_SECONDS", 1000)
    graph = StreamingNode2Vec(vector_size=16, workers=1)
    graph.add_edges([("Ann", "Bo"), ("Bo", "Cy"), ("Cy", "Ann"), ("Cy", "Di")])
    with live(graph) as client:
        assert sorted(neighbours(client, "Ann")) == ["Bo", "Cy", "Di"]
        graph.remove_nodes(["Di"])
        assert sorted(neighbours(client, "Ann")) == ["Bo", "Cy"]
        assert neighbours(client, "Di") == []
        graph.remove_nodes([example := client.get("/dashboard/activity").json()["example"]])
        assert example not in client.get("/dashboard/activity").text


def test_the_token_whose_company_changed_moved_most():
    model, activity = trained(), Activity()
    activity.observe(model.wv.table)
    records = (record for record in topical(30_000, seed=1) if record[0].startswith("t1w"))
    model.update(["t7w7" if word == "t1w1" else word for word in record] for record in records)
    activity.observe(model.wv.table)
    first = activity.moves(model.wv)["tokens"][0]
    assert first["token"] == "t7w7"
    assert {token[:2] for token in first["was"]} == {"t7"}
    assert {token[:2] for token in first["now"]} == {"t1"}
    model.forget(["t7w7", *first["was"]])
    assert "t7w7" not in str(activity.moves(model.wv))


def test_arrivals_are_exactly_the_tokens_that_the_last_table_lacked():
    rng = np.random.default_rng(0)
    pool = sorted(
        {"".join(rng.choice(["a", "b", "\0"], p=[0.9, 0.05, 0.05], size=n)) for n in rng.integers(1, 40, 900)}
    )
    for _ in range(30):
        activity, tokens = Activity(), [pool[at] for at in rng.permutation(len(pool))]
        for held in (tokens[40:], tokens[:-40]):
            table = Table(Spans.of([token.encode() for token in held]), np.ones((len(held), 2), np.float32))
            activity.observe(table)
        assert [entry["token"] for entry in activity.arrivals(Vectors(table))] == tokens[:40]


def test_a_forgotten_token_is_no_arrival_even_if_its_spelling_gives_a_vector():
    model, activity = trained([["secret", "t1w1"]] * 99, subwords=True), Activity(from_empty=True)
    activity.observe(model.wv.table)
    assert "secret" in str(activity.arrivals(model.wv))
    model.forget(["secret"])
    assert "secret" not in str(activity.arrivals(model.wv))


def test_rates_skip_a_rollback():
    activity = Activity()
    for at, tokens in [(10, 0), (12, 100), (11, 40), (15, 60), (16, 60)]:
        activity.count(at, tokens, tokens // 10, loss=0.5)
    rates = [(point["tokens_per_second"], point["loss"]) for point in activity.points(0)]
    assert rates == [(50, 0.5), (5, 0.5), (0, None)]
    assert len(activity.points(since=15)) == 1
