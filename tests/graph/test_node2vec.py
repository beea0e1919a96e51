import json
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import chisquare

from streamw2v import StreamingNode2Vec, load_vectors
from streamw2v.batch import Batch, Spans
from streamw2v.errors import ConfigError, InputError
from streamw2v.graph import policy
from tests.columns.support import messages
from tests.support import cli

ROOT = Path(__file__).parents[2]
CLASSES = 5


def planted(nodes=300, edges=2000, seed=0):
    """Node n is of class n % CLASSES, and nine edges in ten stay within a class."""
    random = np.random.default_rng(seed)
    ends = random.integers(nodes, size=(edges, 2))
    stays = random.random(edges) < 0.9
    ends[stays, 1] += ends[stays, 0] % CLASSES - ends[stays, 1] % CLASSES
    return ends


def nearest_classes(model, nodes):
    return np.array([int(model.wv.most_similar(str(node), topn=1)[0][0]) % CLASSES for node in nodes])


def learn(model, *lines):
    return model.learn(model.decode(Batch(Spans.of([line.encode() for line in lines]), str)))


def counts(model):
    published = model.published()
    return dict(zip(published.tokens.strings(), published.counts.tolist(), strict=True))


@pytest.mark.parametrize(
    ("size", "settings"),
    [(1, {}), (5000, {"workers": 2}), (100, {"directed": True}), (100, {"p": 4, "q": 0.5, "replay": 1})],
)
def test_communities_are_found_at_any_batch_size(size, settings):
    model, edges = StreamingNode2Vec(**settings), planted()
    for start in range(0, len(edges), size):
        model.add_edges(edges[start : start + size])
    assert np.mean(nearest_classes(model, range(300)) == np.arange(300) % CLASSES) > 0.95
    assert model.loss > 0


@pytest.mark.parametrize("deleting", [True, False])
def test_deletions_or_weights_alone_move_nodes_to_the_community_that_is_left(deleting):
    model, random, movers = StreamingNode2Vec(workers=1), np.random.default_rng(0), np.arange(1000, 1020)
    old, new = (
        [(m, n * CLASSES + (m + shift) % CLASSES) for m in movers for n in random.choice(60, size, False)]
        for shift, size in [(0, 16), (1, 5)]
    )
    model.add_edges(random.permutation([*planted(), *old, *new]))

    def classes():
        centres = np.array([model.wv[list(map(str, range(c, 300, CLASSES)))].mean(0) for c in range(CLASSES)])
        return (model.wv[list(map(str, movers))] @ centres.T).argmax(axis=1)

    assert np.mean(classes() == movers % CLASSES) >= 0.9
    model.remove_edges(old) if deleting else model.set_weights([(*edge, 0.001) for edge in old])
    assert np.mean(classes() == (movers + 1) % CLASSES) >= 0.95


def test_odd_events_are_counted():
    model = StreamingNode2Vec(columns=["op", "src", "dst", "weight"])
    rejects = learn(
        model,
        *["+,a,b,1", "+,b,a,2", "+,b,c,1", "set,b,c,5", "+,d,d,1", "+,d,e,0", "-,a,c,", "-,x,y,"],
        *["remove_node,z,,", "+,f,g,-1", "+,f,g,nan", "+,f,g,inf"],
    )
    assert [reject.record for reject in rejects] == [9, 10, 11]
    assert +model.outcomes == {
        **{"added": 2, "repeated": 1, "reweighted": 1, "self_loop": 1},
        **{"zero_weight": 1, "unknown_edge": 2, "unknown_node": 1},
    }
    assert counts(model) == {"b": 2, "a": 1, "c": 1}
    assert (model.records, model.nodes, model.edges, len(model.vocabulary)) == (9, 3, 2, 3)


@pytest.mark.parametrize("directed", [False, True])
def test_a_node_without_edges_is_gone_also_after_a_restart(tmp_path, directed):
    model = StreamingNode2Vec(directed=directed)
    model.add_edges([("a", "b"), ("b", "c"), ("c", "d"), ("e", "c"), ("e", "a"), ("f", "a")])
    slots = model.lookup(["c", "d", "f"])
    model.remove_nodes("c")
    model.remove_edges([("f", "a")])
    model.save(tmp_path)
    assert not np.isin(model.noise.table, slots).any()
    for vectors in (model.wv, StreamingNode2Vec.load(tmp_path).wv, load_vectors(tmp_path)):
        assert sorted(vectors.index_to_key) == ["a", "b", "e"] and "c" not in vectors
        assert {node for node, _ in vectors.most_similar("a")} == {"b", "e"}


def test_a_node_whose_slot_is_not_yet_free_is_no_negative(monkeypatch):
    monkeypatch.setattr(policy, "_FREE_SCAN", -1e9)
    model = StreamingNode2Vec()
    model.add_edges(planted())
    slot = model.lookup([7])[0]
    model.remove_nodes([7])
    model.refine()
    assert slot in model.noise.table and "7" not in model.wv
    assert not model.weights.outputs[slot, :128].any()


def test_walks_that_were_drawn_before_a_node_left_do_not_train_it_afterwards(monkeypatch):
    monkeypatch.setattr(policy, "_FREE_SCAN", -1e9)
    model = StreamingNode2Vec(workers=2, effort=5, columns="op,src,dst")
    learn(model, *(f"+ {src} {dst}" for src, dst in planted()))
    slot = model.lookup([7])[0]
    learn(model, "remove_node 7")
    model.finish()
    assert not model.weights.outputs[slot, :128].any()


def test_after_a_failed_walk_the_graph_does_not_change_under_the_other_workers(monkeypatch):
    model = StreamingNode2Vec(workers=4)
    walks, changed = model.graph.walks, []

    def slow_or_failing(*arguments):
        before, failing = model.edges, threading.current_thread() is threading.main_thread()
        time.sleep(0.05 if failing else 0.3)
        if failing:
            raise MemoryError
        changed.append(model.edges != before)
        return walks(*arguments)

    monkeypatch.setattr(model.graph, "walks", slow_or_failing)
    for edges in (planted(), [("late", 1)]):
        with suppress(MemoryError):
            learn(model, *(f"{src} {dst}" for src, dst in edges))
    time.sleep(0.4)
    assert changed and not any(changed)


def test_noise_follows_the_degrees_of_the_live_graph():
    model, star = StreamingNode2Vec(vector_size=8), [(0, leaf) for leaf in range(1, 300)]
    model.add_edges([*star, *planted(40, 200)])
    model.remove_edges(star[3:])
    published = model.published()
    drawn = np.bincount(model.noise.table[:3000], minlength=300)[published.slots]
    assert drawn.sum() == len(model.noise.table[:3000])
    assert chisquare(drawn, drawn.sum() * (odds := published.counts**0.75) / odds.sum()).pvalue > 1e-3


def test_one_node_too_many_stops_the_model_and_loses_nothing(tmp_path):
    model, chain = StreamingNode2Vec(max_vocab_size=5), [(0, 1), (1, 2), (2, 3), (4, 5), (0, 3)]
    with pytest.raises(InputError, match=r"\('4', '5'\).* raise model.max_vocab_size"):
        model.add_edges(chain)
    assert counts(model) == {"0": 1, "1": 2, "2": 2, "3": 1}
    model.save(tmp_path)
    model = StreamingNode2Vec.load(tmp_path, max_vocab_size=6)
    model.add_edges(chain[3:])
    model.remove_edges([("no", "room")])
    assert (model.nodes, model.edges, model.records) == (6, 5, 6)


def test_the_limit_is_on_live_nodes_however_many_pass_through():
    model = StreamingNode2Vec(max_vocab_size=11, expire_after=10, vector_size=8)
    model.add_edges([(n, n + 1, 1, n) for n in range(500)])
    assert sorted(map(int, model.wv.index_to_key)) == list(range(490, 501))


def test_where_edges_expire_a_missing_or_wild_time_is_rejected():
    model = StreamingNode2Vec(expire_after="1h")
    events = [{"time": 1000}, {}, {"time": time.time() + 1e6}, {"time": 2000}]
    rejects = learn(model, *(json.dumps({"src": "a", "dst": f"n{i}"} | e) for i, e in enumerate(events)))
    assert [reject[:2] for reject in rejects] == [(1, "missing_time"), (2, "future_time")]
    with pytest.raises(InputError, match="needs a time"):
        model.add_edges([("b", "c", 1, 2000), ("c", "d"), ("d", "e", 1, 2000)])
    assert counts(model) == {"a": 2, "n0": 1, "n3": 1, "b": 1, "c": 1}


def test_a_deletion_without_a_time_does_not_expire_replayed_edges():
    model, sent = StreamingNode2Vec(expire_after="1h"), int(time.time() * 1000)
    events = [{"dst": "b", "time": 1000}, {"dst": "c", "time": 1001}, {"dst": "b", "op": "delete"}]
    model.learn(model.decode(messages([json.dumps({"src": "a"} | e) for e in events], times=[sent] * 3)))
    assert counts(model) == {"a": 1, "c": 1}
    model.learn(model.decode(messages(["x y"], times=[sent])))
    assert counts(model) == {"x": 1, "y": 1}


def test_a_resumed_model_is_identical_to_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr(policy, "_FREE_SCAN", -30_000)  # so that some snapshots hold slots that wait
    edges = np.column_stack([planted(), np.arange(2000) % 3 + 1, np.arange(2000)])
    results = []
    for broken in (False, True):
        model = StreamingNode2Vec(workers=1, vector_size=8, expire_after=400, q=2)
        for step, part in enumerate(np.split(edges, 10)):
            model.add_edges(part)
            model.forget([step])
            model.remove_edges(part[:3])
            model.remove_nodes([50 + step])
            model.idle()
            if broken:
                model.save(tmp_path)
                model = StreamingNode2Vec.load(tmp_path, workers=1)
        results.append((counts(model), model.published().vectors.tobytes(), model.outcomes))
    assert results[0] == results[1]


def test_a_forgotten_node_leaves_no_trace_and_stays_out(tmp_path):
    model = StreamingNode2Vec()
    model.add_edges([("a", "b"), ("b", "secret-name"), ("secret-name", "c")])
    model.forget(["secret-name"])
    model.save(tmp_path)
    assert not any(b"secret-name" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    model = StreamingNode2Vec.load(tmp_path)
    model.add_edges([("secret-name", "a"), ("d", "secret-name")])
    assert counts(model) == {"a": 1, "b": 1} and model.outcomes["forgotten"] == 2


@pytest.mark.parametrize("change", [{"directed": True}, {"weighted": False}, {"expire_after": "1d"}])
def test_the_kind_of_graph_is_fixed(tmp_path, change):
    StreamingNode2Vec().save(tmp_path)
    with pytest.raises(ConfigError, match=f"graph.{next(iter(change))}"):
        StreamingNode2Vec.load(tmp_path, **change)


def test_idle_time_refines_and_comes_to_an_end():
    model = StreamingNode2Vec(workers=1, effort=0.3)
    assert not model.idle() and not list(model.epoch())
    model.add_edges(planted())
    before, held = np.mean(nearest_classes(model, range(300)) == np.arange(300) % CLASSES), counts(model)
    vectors = model.published().vectors
    assert 0 < sum(model.idle() for _ in range(20)) < 20
    assert np.mean(nearest_classes(model, range(300)) == np.arange(300) % CLASSES) >= max(before, 0.97)
    assert counts(model) == held and not np.array_equal(vectors, model.published().vectors)


def test_the_example_config_trains_from_a_file(tmp_path):
    days = {"2024-01-01": planted(50, 200) + 1000, "2024-03-01": planted()}
    events = [{"src": a, "dst": b, "time": day} for day, ends in days.items() for a, b in ends.tolist()]
    (log := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, events)))
    cli("train", log, "--config", ROOT / "configs/graph.yaml", "--model", tmp_path / "m", "--epochs", 2)
    info = json.loads(cli("info", tmp_path / "m", "--json").stdout)
    distinct = {frozenset(edge) for edge in planted().tolist() if edge[0] != edge[1]}
    assert (info["records"], info["nodes"], info["edges"]) == (2200, 300, len(distinct))
