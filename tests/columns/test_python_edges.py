from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal

import networkx as nx
import numpy as np
import pytest

from streamw2v.errors import InputError
from streamw2v.formats.python_edges import edges_from_python
from streamw2v.kernels.edge_ops import ADD, DELETE, REMOVE_NODE
from tests.columns.test_edges import pairs


class Frame(dict):
    """As much of a data frame as is used."""

    columns = property(list)


def test_python_items():
    noon = datetime(2024, 1, 31, 12, tzinfo=UTC)
    items = [(1, "e\u0301"), ["a", np.int32(2), 0.5, noon], ("a", "b", {"weight": 3})]
    [edges] = edges_from_python(iter(items), ADD)
    assert pairs(edges) == [("1", "é"), ("a", "2"), ("a", "b")]
    assert (edges.weights[1:].tolist(), edges.times[1]) == ([0.5, 3], noon.timestamp())
    [edges] = edges_from_python(np.array([[1, 2, 0.25]]), DELETE)
    assert (pairs(edges), edges.weights[0], edges.ops[0]) == ([("1", "2")], 0.25, DELETE)
    [edges] = edges_from_python("ann", REMOVE_NODE)
    assert pairs(edges) == [("ann", "ann")]


@pytest.mark.parametrize(
    "bad",
    [
        "ab",
        (1,),
        (1, None),
        (1, np.nan),
        (np.datetime64("NaT"), 1),
        (1, 2, -1),
        (1, 2, np.nan),
        ((1, 2), 3),
        ("a\0", "b"),
    ],
)
def test_a_bad_python_item_raises_after_those_before_it(bad):
    pieces = edges_from_python([(1, 2), bad, (3, 4)], ADD)
    assert pairs(next(pieces)) == [("1", "2")]
    with pytest.raises(InputError, match="item 2"):
        next(pieces)


PATH = [(1, 2, {"weight": 2}), (2, 3, {"Weight": 0.5, "colour": "red"})]


@pytest.mark.parametrize(
    "items",
    [
        nx.Graph(PATH),
        nx.MultiDiGraph(PATH),
        nx.MultiGraph(PATH).edges(keys=True, data=True),
        Counter({(1, 2): 2, (2, 3): Decimal("0.5")}),
        Frame(weight=[2, 0.5], target=[2, 3], source=[1, 2]),
        Frame(gene=[1, 2], partner=[2, 3], weight=[2, 0.5]),
    ],
)
def test_containers_of_weighted_edges(items):
    [edges] = edges_from_python(items, ADD)
    assert (pairs(edges), edges.weights.tolist()) == ([("1", "2"), ("2", "3")], [2, 0.5])


def test_the_keys_of_a_multigraph_are_not_weights():
    [edges] = edges_from_python(nx.MultiGraph([(1, 2), (1, 2)]).edges, ADD)
    assert np.isnan(edges.weights).tolist() == [True, True]


@pytest.mark.parametrize(
    "names", ["a b c", "source target rating", "source target op", "target who", "source"]
)
def test_a_frame_with_unclear_columns_is_refused(names):
    with pytest.raises(InputError, match="unclear"):
        next(edges_from_python(Frame.fromkeys(names.split(), (1,)), ADD))
