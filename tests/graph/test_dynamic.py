"""The graph and its walks, against a dictionary that does the same."""

from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from streamw2v.config import GraphConfig
from streamw2v.graph.dynamic import DynamicGraph
from streamw2v.kernels.edge_events import Events
from streamw2v.kernels.edge_ops import ADD, DELETE, REMOVE_NODE, SET_WEIGHT
from streamw2v.kernels.neighbours import EMPTY
from streamw2v.kernels.walks import NOBODY

pytestmark = pytest.mark.kernels


def feed(graph, ends, ops=ADD, weights=np.nan, times=np.nan):
    ends = np.array(ends, np.int32)
    ops, weights, times = (np.broadcast_to(column, len(ends)) for column in (ops, weights, times))
    at = 0
    while at < len(ends):
        columns = ops[at:].astype("u1"), ends[at:].ravel(), weights[at:].astype("f4"), times[at:].astype("f8")
        at += graph.apply(Events(*columns)).done
    return graph


def weights_in(graph, directed=False):
    """Every edge as it is stored at its source, after checking that its other end agrees."""
    arrays = graph.state()
    sides = [{}, {}]
    for index, (start, capacity, size, _) in enumerate(arrays["tables"].tolist()):
        node, side = divmod(index, 1 + directed)
        cells = [cell for cell in arrays["cells"][start : start + capacity].tolist() if cell[0] != EMPTY]
        assert len(cells) == size
        for other, weight in cells:
            backward = side if directed else other < node
            sides[backward][(other, node) if backward else (node, other)] = weight
    assert sides[0] == sides[1]
    return sides[0]


def replay(events, directed, window):
    edges, now = {}, -np.inf
    for op, (src, dst), weight, time in events:
        now = max(now, time)
        if window:
            edges = {key: edge for key, edge in edges.items() if edge[1] > now - window}
        key = (src, dst) if directed else (min(src, dst), max(src, dst))
        old, seen = edges.get(key, (0, time))
        if op == REMOVE_NODE:
            edges = {key: edge for key, edge in edges.items() if src not in key}
        elif op == DELETE or (op == SET_WEIGHT and weight == 0):
            edges.pop(key, None)
        elif src != dst and weight and not (window and time <= now - window):
            edges[key] = (weight + old * (op == ADD), max(seen, time))
    return {key: edge[0] for key, edge in edges.items()}


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(("window", "disorder"), [(None, 0), (40, 0), (900, 1200)])
def test_random_events_give_the_graph_that_a_dictionary_gives(directed, window, disorder):
    random, count = np.random.default_rng(disorder + directed), 4000
    ends = (random.random((count, 2)) ** 3 * 150).astype(int)
    ops = random.choice([ADD, DELETE, SET_WEIGHT, REMOVE_NODE], count, p=[0.6, 0.25, 0.145, 0.005])
    weights = random.integers(0, 5, count)
    times = 1.7e9 + np.arange(count) // 3 + random.integers(0, disorder + 1, count) + 0.25
    config = GraphConfig(directed=directed, expire_after=window)
    graph = DynamicGraph(config, 150)
    for part in np.array_split(np.arange(count), 3):
        feed(graph, ends[part], ops[part], weights[part], times[part])
        saved, graph = graph.state(), DynamicGraph(config, 200)
        graph.restore(saved)
        events = zip(ops[: part[-1] + 1], ends.tolist(), weights, times, strict=False)
        expected = replay(events, directed, window)
        assert weights_in(graph, directed) == expected
        assert graph.edges == len(expected)
        degrees = Counter(node for key in expected for node in key)
        assert sorted(zip(graph.nodes, graph.degrees(graph.nodes), strict=True)) == sorted(degrees.items())
    assert graph.outcomes.total() - graph.outcomes["expired"] == count


def test_edges_with_one_time_all_expire_together():
    graph = DynamicGraph(GraphConfig(expire_after=10), 30_000)
    feed(graph, [(0, leaf) for leaf in range(1, 20_000)], times=5)
    assert feed(graph, [(1, 2)], times=14.5).edges == 20_000
    assert weights_in(feed(graph, [(3, 4)], times=15)) == {(1, 2): 1, (3, 4): 1}


@pytest.mark.parametrize("window", [None, 1e6])
def test_memory_stays_under_fifty_bytes_an_edge_as_the_graph_grows_and_shrinks(window):
    ends = np.random.default_rng(0).integers(0, 2000, (100_000, 2))
    graph = DynamicGraph(GraphConfig(expire_after=window), 2000)
    for op, parts in [(ADD, range(2, 11)), (DELETE, range(1, 9))]:
        for part in parts:
            some = ends[: part * 10_000]
            feed(graph, some, op, times=0)
            assert sum(array.nbytes for array in graph.state().values()) <= 50 * graph.edges


def test_so_it_does_in_the_dearest_kind_of_graph_with_two_edges_a_node():
    graph = DynamicGraph(GraphConfig(directed=True, expire_after=1e6), 20_000)
    for first in range(1, 20_000, 2000):
        new = np.arange(first, first + 1999).repeat(2)
        feed(graph, np.column_stack([new, np.random.default_rng(first).integers(new)]), times=0)
        assert first == 1 or sum(array.nbytes for array in graph.state().values()) <= 50 * graph.edges


def walks_from(graph, middle, count=40_000):
    ids, offsets = graph.walks(np.tile(np.array(middle, np.int32), (count, 1)), seed=7)
    return [walk.tolist() for walk in np.split(ids, offsets[1:-1])]


def assert_drawn_by(odds, draws):
    seen = Counter(draws)
    assert set(seen) <= set(odds)
    expected = np.array(list(odds.values())) / sum(odds.values()) * len(draws)
    assert chisquare([seen[node] for node in odds], expected).pvalue > 1e-3


@pytest.mark.parametrize("leaves", [3, 17, 300])
@pytest.mark.parametrize("weighted", [False, True])
def test_steps_follow_the_weights_that_are_left_after_changes(leaves, weighted):
    graph = DynamicGraph(GraphConfig(weighted=weighted, walk_length=3), 1000)
    ends = [(0, leaf) for leaf in range(1, 2 * leaves + 1)]
    odds = {leaf: 1 + leaf % 7 if leaf > 1 else 2 * leaves for leaf in range(1, leaves + 1)}
    feed(graph, ends, weights=1e20)
    feed(graph, ends[:leaves], SET_WEIGHT, weights=list(odds.values()))
    feed(graph, ends[leaves:], DELETE)
    steps = [walk[-1] for walk in walks_from(graph, (0, NOBODY))]
    assert_drawn_by(odds if weighted else dict.fromkeys(odds, 1), steps)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(("p", "q"), [(0.25, 4), (4, 0.25), (0.5, 1), (100, 100)])
def test_p_and_q_bias_steps_as_in_node2vec(p, q, directed):
    weights = {(1, 0): 1, (1, 2): 2, (1, 3): 3, (1, 4): 0.5, (0, 2): 1} | ({(0, 1): 5} if directed else {})
    graph = DynamicGraph(GraphConfig(p=p, q=q, directed=directed, walk_length=3), 5)
    walks = walks_from(feed(graph, list(weights), weights=list(weights.values())), (0, 1))
    assert all(walk[1:3] == [0, 1] for walk in walks)
    assert_drawn_by({0: 1 / p, 2: 2, 3: 3 / q, 4: 0.5 / q}, [walk[3] for walk in walks])


def test_a_walk_follows_the_arrows_and_stops_at_dead_ends():
    graph = feed(DynamicGraph(GraphConfig(directed=True), 4), [(0, 1), (1, 2), (2, 3)])
    for middle in [(0, NOBODY), (3, NOBODY), (1, 2)]:
        assert walks_from(graph, middle, 2) == [[0, 1, 2, 3]] * 2
