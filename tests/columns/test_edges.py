import json
from dataclasses import replace

import numpy as np
import pytest

from streamw2v import StreamingNode2Vec
from streamw2v.batch import MAX_TOKEN_BYTES
from streamw2v.config import InputConfig
from streamw2v.errors import ConfigError, InputError
from streamw2v.formats.edges import EdgeDecoder
from streamw2v.kernels.edge_ops import ADD, DELETE, REMOVE_NODE, SET_WEIGHT
from tests.columns.support import causes, file_batches, messages

NUMBERS = [("1", "2"), ("2", "3"), ("3", "10")]
NAMES = [("ann", "bob"), ("bob", "cy"), ("dee", "ann")]


def decode(source, columns=None):
    [batch] = [messages(source)] if isinstance(source, list) else file_batches(source)
    return EdgeDecoder(InputConfig(columns=columns)).decode(batch)


def pairs(edges):
    nodes = edges.nodes.strings()
    return list(zip(nodes[::2], nodes[1::2], strict=True))


@pytest.mark.parametrize("graph", [NUMBERS, NAMES])
@pytest.mark.parametrize("mark", [" ", "\t", ",", ";", "|", ", ", "   "])
@pytest.mark.parametrize(
    "top",
    [
        "",
        "\ufeff# a comment, of sorts\r\n% another\n#one more here\n\n",
        "source{}target\n",
        "id_1{}id_2\n",
        '"FROM"{}"To"\n',
        "# Nodes: 4\n# FromNodeId{}ToNodeId\n",
        "Friends\n",
        "Links from source to target\n\nSource{}Target\n",
    ],
)
def test_one_graph_however_it_is_written(graph, mark, top):
    edges = decode(top.format(mark) + "\n".join(map(mark.join, graph)))
    assert (pairs(edges), edges.rejects, edges.accepted) == (graph, [], 3)


@pytest.mark.parametrize(
    ("content", "columns", "expected"),
    [
        ("Target,label,Source\nb,x,a\n", None, [("a", "b")]),
        (",source,target\n0,a,b\n", None, [("a", "b")]),
        ("New York,Rome\nSan José,Rome\n", None, [("New York", "Rome"), ("San José", "Rome")]),
        ("actor,film\ncher,mask\n", "src,dst", [("actor", "film"), ("cher", "mask")]),
        ("actor,film\ncher,mask\n", "src=actor,dst=film", [("cher", "mask")]),
        ("a,b\n" + "cy,di\n" * 300 + "b,cy\n", None, [("a", "b"), *[("cy", "di")] * 300, ("b", "cy")]),
        ('"Doe, J","say ""hi"""\n"#ai",b\n', None, [("Doe, J", 'say "hi"'), ("#ai", "b")]),
        ("Doe, J\tRoe, K\n", None, [("Doe, J", "Roe, K")]),
        ("Jose\u0301 007\n", None, [("José", "007")]),
        ("1\t2\n2 3\n3\t10\n", None, NUMBERS),
        ("node1,node2\nnode2,node3\n", None, [("node1", "node2"), ("node2", "node3")]),
        ("u v\nv w\n", None, [("u", "v"), ("v", "w")]),
        ("source a\nsource b\n", None, [("source", "a"), ("source", "b")]),
        ("root,1\n1,2\n2,3\n3,10\n", None, [("root", "1"), *NUMBERS]),
        ("My friends in 2024\n1 2\n2 3\n3 10\n", None, NUMBERS),
        ("%%MatrixMarket matrix\n4 4 1\n1 2 0.5\n", "src,dst,weight", [("1", "2")]),
        ("1 2 1\t1082008561\n", "src,dst,_,time", [("1", "2")]),
        ("x,b,a,unused\n", "_,dst,src", [("a", "b")]),
        ("source,target\nb,a\n", "dst,src", [("a", "b")]),
        ("Liked by,who\nb,a\n", "src=who,dst=liked by", [("a", "b")]),
        ('{"src": "a", "dst": "b", "event_id": 7, "note": "x", "ok": true}\n', None, [("a", "b")]),
        ('{"src": "a", "dst": "b", "n": 7, "at": "2024-01-31"}\n', "weight=_,time=at", [("a", "b")]),
        ("Cher,Mask\n" + "Cher,Silkwood\n" * 5, None, [("Cher", "Mask")] + [("Cher", "Silkwood")] * 5),
        (
            "al,bo,2024-01-31\n" + "u1,u2,2024-02-01\n" * 5,
            "src,dst,time",
            [("al", "bo")] + [("u1", "u2")] * 5,
        ),
        ("u v\n1 2\n2 3\n3 10\n", None, NUMBERS),
        ("al bo\ncy di\ndi ed\n", None, [("al", "bo"), ("cy", "di"), ("di", "ed")]),
        ("A B\nC D\n", None, [("A", "B"), ("C", "D")]),
        ("{1},{2}\n", None, [("{1}", "{2}")]),
    ],
)
def test_awkward_files(content, columns, expected):
    edges = decode(content, columns)
    assert (pairs(edges), edges.rejects) == (expected, [])


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ("# note\n1 2 3\n", None, "line 2, '1 2 3', has 3 columns.*--columns"),
        ("1 2 0,5\n2 3 1,5\n", None, "has 3 columns"),
        (
            "gene1,gene2\nTP53,MDM2\n",
            None,
            "line 1, 'gene1,gene2', may be a header.*input.columns. to src=NAME",
        ),
        ("target,who\n1,2\n2,3\n", None, "may be a header"),
        ("source,target,rating\na,b,4\n", None, "'rating' that may be the weight.*weight=_"),
        ("source,target,seen\na,b,2024-01-31\n", None, "'seen' that may be the time"),
        ('"from" "to"\n"1" "a" "b"\n"2" "b" "c"\n', None, "fewer columns"),
        ("source,target\na,b\n", "time=ts", "no column 'ts'"),
        ("source,target,weight\na,b,2\n", "src,dst,time", "'weight' where input.columns has time"),
        ("actor,film\nCher,Mask\nTom Hanks,Big\n", None, "'actor,film', may be a header"),
        ("Actor,Film\n" + "Tom Hanks,Big\n" * 5, None, "may be a header"),
        ("actor\tfilm\n" + "nm01\ttt02\n" * 5, None, "may be a header"),
        ('{"src": 1, "dst": 2, "rating": 4.5}\n', None, "'rating' that may be the weight.*weight=_"),
        ('{"src": 1, "dst": 2, "meta": {"at": "2024-01-31"}}\n', None, "'time=meta.at'"),
        ('{"src": 1, "dst": 2, "seen": 1706702400}\n', "time=sene", "'time=seen'"),
        ("0,1\nann,bob\n", None, "header that pandas writes"),
        ("1 2 20240131\n", "src,dst,time", "date or seconds"),
        ("src;dst;date\n1;2;45322\n2;3;45323,5\n", None, "line 2.*date or seconds: write dates like"),
        ("actor,film\ncher,mask\n", None, "line 1, 'actor,film', may be a header.*or else to src,dst"),
        ("actor,film\ncher,mask\nactor,film\nsting,dune\n", None, "may be a header"),
        ("user1,user2\nuser17,user52\n", None, "may be a header"),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_fix(content, columns, message):
    with pytest.raises(InputError, match=f"in.txt.*{message}"):
        decode(content, columns)


@pytest.mark.parametrize("columns", ["src,wieght", "src,weight", "src,dst,src", "src,dst=b"])
def test_bad_columns(columns):
    with pytest.raises(ConfigError, match=r"input\.columns"):
        EdgeDecoder(InputConfig(columns=columns))


@pytest.mark.parametrize("header", ["actor,film", "a,b"])
def test_lines_that_might_be_edges_are_never_dropped_in_silence(header):
    edges = decode(f"{header}\n1,2\n#ai,#ml\n2,3\n3,10\n")
    assert (pairs(edges), causes(edges)) == (NUMBERS, [(0, "header"), (2, "comment")])
    edges = decode('source,target\n"two\nlines",b\nb,c\nc,d\nd,e\n')
    assert (edges.accepted, causes(edges)) == (3, [(1, "invalid_csv"), (2, "invalid_csv")])
    edges = decode("source,target\na,b\nsource,target\nb,c\n")
    assert (edges.records.tolist(), causes(edges)) == ([1, 3], [(2, "header")])


def test_a_first_line_that_has_been_learned_is_not_doubted_when_the_file_grows():
    [grown] = file_batches("ann,bob\ncy,di\n")
    rest = replace(grown, records=grown.records.take(slice(1, None)), first_line=1)
    assert pairs(EdgeDecoder(InputConfig()).decode(rest)) == [("cy", "di")]


def test_serial_dates_stop_only_a_graph_whose_edges_expire():
    [batch] = file_batches("src,dst,date\n1,2,45322\n")
    assert StreamingNode2Vec().decode(batch).accepted == 1
    with pytest.raises(InputError, match="date or seconds"):
        StreamingNode2Vec(expire_after="30d").decode(batch)


def test_messages_with_a_time_under_an_unknown_name_warn_once(caplog):
    decoder, batch = EdgeDecoder(InputConfig()), messages(['{"src": 1, "dst": 2, "seen": "2024-01-31"}'])
    assert [decoder.decode(batch).accepted for _ in range(2)] == [1, 1]
    assert caplog.text.count("'time=seen'") == 1


def test_a_later_batch_is_read_by_the_header_with_a_new_decoder():
    batches = file_batches("Title\ndst;weight;src\n" + "a long name;0,5;b\n" * 70_000)
    decoded = [EdgeDecoder(InputConfig()).decode(batch) for batch in batches]
    assert len(decoded) > 1
    assert sum(edges.accepted for edges in decoded) == 70_000
    assert (set(pairs(decoded[-1])), set(decoded[-1].weights)) == ({("b", "a long name")}, {0.5})


def test_each_bad_record_is_rejected_by_cause_and_the_rest_are_kept():
    bad = {
        "bad_weight": [f"+;a;b;{weight}" for weight in ("-1", "nan", "inf", "1e39", "1,234", "x")]
        + ["=;a;b"],
        "bad_time": [f"+;a;b;1;{time}" for time in ("01/02/2024", "2023-02-29", "2024-01-01T25:00")],
        "bad_op": ["?;a;b"],
        "missing_field": ["-;a", "+;;b", '{"src": "a"}'],
        "extra_fields": ["+;a;b;1;2;3"],
        "invalid_csv": ['+;"a;b', '+;"a"x;b', "+;a\0;b"],
        "invalid_json": ['{"src": "a", "dst": "b"'],
        "invalid_utf8": [b"+;caf\xe9;b", '{"src": "a", "dst": ["b"]}', '{"src": "\\ud800", "dst": 1}'],
        "oversized_id": ["+;a;" + "b" * (MAX_TOKEN_BYTES + 1)],
    }
    records = [record for group in bad.values() for record in group]
    edges = decode([*records, "+;é;" + "b" * MAX_TOKEN_BYTES + ";0"], "op,src,dst,weight,time")
    assert causes(edges) == list(enumerate(cause for cause, group in bad.items() for _ in group))
    assert (edges.records.tolist(), edges.weights.tolist()) == ([len(records)], [0])


def test_ops():
    edges = decode("op src dst weight\n+ a b\nDELETE a b\n- a b\nset a b 2\nRemoveNode a\nadd a c 3\n")
    assert edges.ops.tolist() == [ADD, DELETE, DELETE, SET_WEIGHT, REMOVE_NODE, ADD]
    assert pairs(edges)[4] == ("a", "a")
    np.testing.assert_array_equal(edges.weights, [np.nan, np.nan, np.nan, 2, np.nan, 3])


@pytest.mark.parametrize(
    ("columns", "ops", "rejects"),
    [
        (None, [ADD, ADD, DELETE], [(3, "bad_op")]),
        ("op=action", [ADD, DELETE, DELETE], [(1, "bad_op")]),
        ("op=_", [ADD] * 4, []),
    ],
)
def test_a_column_that_may_hold_ops_or_labels(columns, ops, rejects):
    edges = decode("source,target,action\na,b,likes\na,b,A\na,b,D\na,b,remove\n", columns)
    assert (edges.ops.tolist(), causes(edges)) == (ops, rejects)


def test_times():
    written = ["1706702400", "1706702400000", "1706702400000000000", "1.7067024e9", "2024-01-31T12:00:00Z"]
    written += ["2024-01-31 12:00", "2024/01/31 13:30:00.000+01:30", '"2024-01-31 12:00:00 UTC"']
    edges = decode("".join(f"a b {time}\n" for time in written), "src,dst,time")
    assert edges.times.tolist() == pytest.approx([1706702400] * len(written), abs=1e-3)


def test_messages_are_each_judged_alone():
    big = 2**70 + 1
    values = ["source,target", "a b", '{"To": "c", "from": %d, "w": 2, "x": {"src": 1}}', "c;d e", '["e", 5]']
    values[2] %= big
    edges = decode([*values, "", "#ai\t#ml"])
    assert pairs(edges) == [("a", "b"), (str(big), "c"), ("c", "d e"), ("e", "5"), ("#ai", "#ml")]
    assert (causes(edges), edges.records.tolist(), edges.weights[1]) == ([(0, "header")], [1, 2, 3, 4, 6], 2)


def test_json_files():
    edges = decode('{"by": {"id": "Jose\\u0301"}, "on": 7, "op": "delete"}\n', "src=by.id,dst=on")
    assert (pairs(edges), edges.ops.tolist()) == ([("José", "7")], [DELETE])
    assert decode(json.dumps([{"src": 1, "dst": 2}] * 2, indent=1)).accepted == 0
