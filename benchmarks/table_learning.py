"""The table's rows that train a new model in one pass, and the queries that only some models answer."""

import gzip
import json
from contextlib import contextmanager
from functools import partial
from urllib.parse import quote

import numpy as np
from gensim.models import FastText, Word2Vec

from benchmarks.click_data import shop
from benchmarks.common import Client, daemon, gensim_train, server, streamw2v, train
from benchmarks.graph_data import communities
from benchmarks.inputs import FORMS, records
from benchmarks.table_http import ask, gensim_server
from benchmarks.table_inputs import WORKERS, Baseline, Row, gensim_process, similar_process, statement
from benchmarks.table_queries import compared
from streamw2v import StreamingNode2Vec, StreamingWord2Vec, load_vectors
from tests.support import wait_until

GENSIM = {"sg": 1, "epochs": 1, "workers": WORKERS}
PARTITIONS = 4


def learned(records, **settings):
    model = StreamingWord2Vec(workers=WORKERS, **settings)
    model.update(records)
    return model


def command(inputs, path, *options, **settings):
    flags = [f"--set=model.{name}={value}" for name, value in ({"workers": WORKERS} | settings).items()]
    return partial(train, path, inputs.path(), *options, *flags)


def gensim_on(lists):
    return Baseline("gensim", partial(Word2Vec, lists, **GENSIM))


def gensim_on_file(inputs, path, name="gensim"):
    return Baseline(name, partial(gensim_train, path, inputs.path()))


def from_kafka(inputs, call, lines, format, **settings):
    """The daemon's whole life: it starts, learns a backlog of one message a line, and is stopped."""
    path = inputs.file(lines)
    topic = inputs.topic().create(PARTITIONS)
    topic.produce(lines, range(PARTITIONS), batch_size=16384, max_in_flight=5, queue_buffering_max_messages=0)
    config = {"input": {"format": format}, "model": {"workers": WORKERS} | settings}

    def caught_up(client):
        info = json.loads(client.request("/v1/info")[1])
        return info["records"] == len(lines) and info["tokens"]  # clicks become tokens as sessions close

    def run(**source):
        with daemon(inputs.path(), source=source, **config) as (process, port):
            wait_until(partial(caught_up, Client(port)))
            process.terminate()
            process.communicate()

    file = Baseline("the same from a file", partial(run, files={"paths": str(path), "follow": True}))
    return Row(call, "Kafka", partial(run, kafka=topic.settings), file)


def three_ways(inputs, name, in_memory, whole, **settings):
    yield Row(f"`update`, {name}", "library", partial(learned, inputs.lists, **settings), in_memory)
    yield Row(f"`train`, {name}", "CLI", command(inputs, inputs.text, **settings), whole)
    yield from_kafka(inputs, f"`run`, {name}", inputs.lines, "text", **settings)


def text(inputs):
    in_memory, whole = gensim_on(inputs.lists), gensim_on_file(inputs, inputs.text)
    yield Row("`update`, from strings", "library", partial(learned, inputs.lines), in_memory)
    yield from three_ways(inputs, "plain", in_memory, whole)
    yield from three_ways(inputs, "hashed ids", in_memory, whole, own_rows=10_000, shared_rows=30_000)
    yield from three_ways(inputs, "senses", in_memory, whole, senses="auto")


def formats(inputs):
    """Each form is beside gensim on ready-made tokens."""
    baseline = gensim_on_file(inputs, inputs.file(records(inputs.text, None, 20)), "gensim, plain tokens")
    for name, (file, size, write, options) in FORMS.items():
        path = inputs.file(map(write, records(inputs.text, None, size)), f"-{file}")
        if path.suffix == ".gz":
            path.write_bytes(gzip.compress(path.read_bytes(), 4))
        yield Row(f"`train`, {name}", "CLI", command(inputs, path, *options), baseline)


def cluster(inputs):
    one = Baseline("one process, two threads", command(inputs, inputs.text))
    yield Row(
        "`train`, two Ray workers",
        "CLI",
        command(inputs, inputs.text, "--set=cluster.workers=2", workers=1),
        one,
    )


@contextmanager
def served(inputs, model):
    """The port of a replica of `model`, and a baseline of gensim's search among the same vectors."""
    keyed = inputs.gensim_saved(model.wv.to_gensim())
    with server("serve", inputs.saved(model)) as (_, port), gensim_server(keyed) as (_, their_port):
        path = f"/v1/similar?token={quote(model.wv.index_to_key[0])}"
        yield port, Baseline("gensim and FastAPI, `/v1/similar`", ask(their_port, path))


def subwords(inputs):
    keywords, peer = GENSIM | {"bucket": 500_000}, None

    def fit():
        nonlocal peer
        peer = FastText(inputs.lists, **keywords)

    code = f"FastText(corpus_file={str(inputs.text)!r}, **{keywords}).save({str(inputs.path())!r})"
    baselines = Baseline("gensim `FastText`", fit), gensim_process("gensim `FastText`", code)
    yield from three_ways(inputs, "subwords", *baselines, subwords=True)
    if peer is None:  # its row was not asked for
        fit()
    model = learned(inputs.lists, subwords=True)
    word, folder = f"{model.wv.index_to_key[200]}ishness", inputs.saved(model)
    for code in ("wv[unseen]", "wv.most_similar(unseen)"):
        yield compared(load_vectors(folder), peer.wv, code, unseen=word)
    whole = similar_process(inputs.gensim_saved(peer.wv), word)
    yield Row("`similar`, unseen", "CLI", partial(streamw2v, "similar", folder, word), whole)
    with served(inputs, model) as (port, baseline):
        yield Row("`/v1/similar`, unseen", "HTTP", ask(port, f"/v1/similar?token={quote(word)}"), baseline)


def senses(inputs):
    model = learned(inputs.lists, senses="auto")
    folder, peer = inputs.saved(model), model.wv.to_gensim()
    a, b, *context = model.wv.index_to_key[100:120]
    search = Baseline("gensim `most_similar`", partial(peer.most_similar, a))
    for code in ("of(a)", "pick(a, context)", "similarities(a, b, context, context)"):
        action = statement(f"wv.senses.{code}", wv=load_vectors(folder), a=a, b=b, context=context)
        yield Row(f"`wv.senses.{code}`", "library", action, search)
    whole = similar_process(inputs.gensim_saved(peer), a)
    yield Row("`senses`", "CLI", partial(streamw2v, "senses", folder, a), whole)
    a, b, context = map(quote, (a, b, " ".join(context)))
    with served(inputs, model) as (port, baseline):
        for path, query in {
            "/v1/senses": f"token={a}",
            "/v1/senses/similarity": f"token={a}&other={b}&context={context}",
            "/dashboard/senses": f"query={context}",
        }.items():
            yield Row(f"`{path}`", "HTTP", ask(port, f"{path}?{query}"), baseline)


def clicks(inputs):
    """A shop with an item for every 25 clicks. gensim is given ready-made sessions."""
    events = shop(inputs.events // 5000 * 200, inputs.events, seed=1)
    log, sessions = events.write(inputs.path(".csv")), events.sessions(1800)
    whole = gensim_on_file(inputs, inputs.file(map(" ".join, sessions)), "gensim, on sessions")
    yield Row("`update`, sessions", "library", partial(learned, sessions), gensim_on(sessions))
    yield Row("`train`, events", "CLI", command(inputs, log, "--format=events"), whole)
    yield from_kafka(inputs, "`run`, events", log.read_text().splitlines()[1:], "events")


def deepwalk(edges):
    """A static fit at PecanPy's defaults: gensim on ten uniform walks of 80 from each node."""
    random, arcs = np.random.default_rng(0), np.unique(np.concatenate([edges, edges[:, ::-1]]), axis=0)
    degrees = np.bincount(arcs[:, 0])
    firsts, steps = np.cumsum(degrees) - degrees, [np.tile(np.flatnonzero(degrees), 10)]
    for _ in range(79):
        steps.append(arcs[firsts[steps[-1]] + random.integers(degrees[steps[-1]]), 1])
    names = np.array([str(node) for node in range(len(degrees))], object)
    Word2Vec(names[np.column_stack(steps)].tolist(), vector_size=128, window=10, min_count=0, **GENSIM)


def graphs(inputs):
    """Ten edges a node. The baseline of a small change is to stream the whole graph again."""
    edges = communities(inputs.edges // 10, inputs.edges, 10, 0.8, seed=1)[0]
    pairs, static = edges.tolist(), Baseline("walks and gensim, in memory", partial(deepwalk, edges))
    lines = [f"{src} {dst}" for src, dst in pairs]

    def fit(**settings):
        model = StreamingNode2Vec(workers=WORKERS, **settings)
        model.add_edges(pairs)
        return model

    model, refit = fit(), Baseline("a refit of ours", fit)
    yield Row("`add_edges`", "library", fit, static)
    yield Row("`add_edges`, `p` 0.5 and `q` 2", "library", partial(fit, p=0.5, q=2), static)
    yield Row("`refine`", "library", model.refine, static)
    yield Row("`train`, edges", "CLI", command(inputs, inputs.file(lines), "--format=edges"), static)
    yield from_kafka(inputs, "`run`, edges", lines, "edges")
    weighed, removed, added = (iter(edges[:500].reshape(-1, 10, 2).tolist()) for _ in range(3))
    nodes = iter(np.unique(edges).tolist())
    changes = {
        "`set_weights` of 10": lambda: model.set_weights([(*edge, 3) for edge in next(weighed)]),
        "`remove_edges` of 10": lambda: model.remove_edges(next(removed)),
        "`add_edges` of 10": lambda: model.add_edges(next(added)),
        "`remove_nodes` of one": lambda: model.remove_nodes([next(nodes)]),
    }
    for call, action in changes.items():
        yield Row(call, "library", action, refit)
