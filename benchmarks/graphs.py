"""Node vectors: quality and speed, beside PecanPy and beside a refit of our own.

    python -m benchmarks.graphs DATA [ROW...] [--pecanpy PYTHON]

DATA holds facebook_pages and blogcatalog (.edges.gz and .labels), as733.changes.tsv.gz and
sx-mathoverflow.txt.gz. PecanPy needs numpy<2, so PYTHON is the interpreter of an environment of its own.
"""

import tempfile
from functools import cache
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import parser, process, report, seconds, streamw2v
from benchmarks.graph_data import citations, communities, read_history, write_events
from benchmarks.graph_deletions import deletions
from streamw2v import StreamingNode2Vec, load_vectors
from streamw2v.evaluation import evaluate_labels, evaluate_links, read_labels

LABELLED = ("facebook_pages", "blogcatalog")
EPOCHS = 3
PERIODS = 6


class Fit(NamedTuple):
    vectors: object
    seconds: float


def f1(vectors, labels):
    with threadpool_limits(1):
        return evaluate_labels(vectors, labels).value


def fit(edges, **settings):
    model = StreamingNode2Vec(**settings)
    model.add_edges(edges)
    return model


class Rows:
    def __init__(self, options, scratch):
        self.options, self.scratch = options, scratch
        self.peer_on = cache(self.peer_on)

    def folder(self):
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def pecanpy(self, edges):
        """A whole process with its defaults (10 walks of 80, window 10, gensim), in its fastest mode."""
        given, made = (folder := self.folder()) / "graph.edg", folder / "vectors.txt"
        np.savetxt(given, edges, "%d", "\t")
        command = [self.options.pecanpy, "-c", "from pecanpy.cli import main; main()"]
        flags = ["--input", given, "--output", made, "--mode", "FirstOrderUnweighted", "--workers", 0]
        took = process(*command, *flags).seconds
        streamw2v("import", made, "--model", folder / "model")
        return Fit(load_vectors(folder / "model"), took)

    def labelled(self, name):
        data = self.options.data
        return np.loadtxt(data / f"{name}.edges.gz", int), read_labels(data / f"{name}.labels")

    def peer_on(self, name):
        edges, labels = self.labelled(name)
        peer = self.pecanpy(edges)
        return f1(peer.vectors, labels), peer.seconds

    def beside_peer(self, name, took):
        if not self.options.pecanpy:
            return {}
        score, theirs = self.peer_on(name)
        return {"PecanPy_F1": score, "PecanPy_seconds": theirs, "times_faster": theirs / took}

    def streamed(self, epochs=1):
        """Whole `train` processes."""
        for name in LABELLED:
            model, path = self.folder(), self.options.data / f"{name}.edges.gz"
            took = streamw2v("train", path, "--format", "edges", "--model", model, "--epochs", epochs).seconds
            score = f1(load_vectors(model), self.labelled(name)[1])
            report(f"{name}, --epochs {epochs}", F1=score, seconds=took, **self.beside_peer(name, took))

    def refined(self):
        self.streamed(EPOCHS)

    def changed(self):
        """Half a percent of the edges go, and as many others come."""
        for name in LABELLED:
            edges, labels = self.labelled(name)
            size = len(edges) // 200
            model, again = fit(edges[:-size]), StreamingNode2Vec()
            took = seconds(lambda: (model.remove_edges(edges[:size]), model.add_edges(edges[-size:])))  # noqa: B023
            refit = seconds(lambda: again.add_edges(edges[size:]))  # noqa: B023
            ours = {"refit_F1": f1(again.wv, labels), "times_faster_than_refit": refit / took}
            report(
                f"{name}, 1% changes",
                F1=f1(model.wv, labels),
                seconds=took,
                **ours,
                **self.beside_peer(name, took),
            )

    def links(self):
        """After each period, the AUC on the links that are new in the next."""
        for name in ("as733", "sx-mathoverflow"):
            adds, ends = read_history(self.options.data, name)
            model, live = StreamingNode2Vec(), {}
            periods = np.array_split(np.arange(len(ends)), PERIODS)
            for number, (now, coming) in enumerate(pairwise(periods), 1):
                for add, run in groupby(now, adds.__getitem__):
                    pairs = [tuple(pair) for pair in np.sort(ends[list(run)]).tolist()]
                    (model.add_edges if add else model.remove_edges)(pairs)
                    for pair in pairs:
                        live[pair] = live.get(pair, 0) + 1 if add else 0
                edges = [(*pair, weight) for pair, weight in live.items() if weight and pair[0] != pair[1]]
                edges = np.random.default_rng(0).permutation(edges)
                added = set(map(tuple, np.sort(ends[coming[adds[coming]]]).tolist()))
                new = sorted(pair for pair in added if not live.get(pair))
                fits = {"AUC": model.wv, "refit_AUC": fit(edges).wv}
                if self.options.pecanpy and number == PERIODS - 1:
                    fits["PecanPy_AUC"] = self.pecanpy(edges[:, :2]).vectors
                report(
                    f"{name}, period {number}", **{k: evaluate_links(v, new).value for k, v in fits.items()}
                )

    def movers(self):
        deletions()

    def shapes(self):
        """The defaults on generated graphs of other kinds."""
        for name, (edges, classes) in {
            "sparse citations": citations(),
            "small and dense": communities(200, 3000, 5, 0.22),
            "20 faint communities": communities(1000, 8000, 20, 0.35),
        }.items():
            edges = np.random.default_rng(0).permutation(np.unique(np.sort(edges), axis=0))  # no repeats
            labels = {str(node): [str(classes[node])] for node in np.unique(edges)}
            model = fit(edges)
            scores = {"F1": f1(model.wv, labels)}
            model.refine(EPOCHS - 1)
            scores["refined_F1"] = f1(model.wv, labels)
            if self.options.pecanpy:
                scores["PecanPy_F1"] = f1(self.pecanpy(edges).vectors, labels)
            report(name, **scores)

    def events(self):
        """One-edge calls at a hub and elsewhere, and the size of the graph."""
        edges, _ = communities(100_000, 500_000, 1000, 0.8)
        spokes = np.column_stack([np.full(100_000, -1), np.arange(100_000)])
        weights = np.random.default_rng(0).pareto(1, (len(edges) + len(spokes), 1)).astype(int) + 1
        rows = np.hstack([np.concatenate([edges, spokes]), weights, np.ones_like(weights)])
        for settings in ({}, {"directed": True}, {"expire_after": "1d"}):
            model = fit(rows, effort=0.001, replay=0, **settings)
            size = sum(array.nbytes for array in model.graph.state().values())
            report(f"graph with {settings or 'defaults'}", bytes_an_edge=size / model.edges)
        model.save(folder := self.folder())
        model = StreamingNode2Vec.load(folder, effort=1)
        for place, nodes in [("a hub of 100,000", [-1] * 2000), ("other nodes", range(2000))]:
            for action in (model.add_edges, model.remove_edges):
                calls = [[(node, f"leaf{i}", 1, 1)] for i, node in enumerate(nodes)]
                took = seconds(lambda: list(map(action, calls)))  # noqa: B023
                report(f"{action.__name__} of one leaf at {place}", microseconds=took / len(calls) * 1e6)

    def scale(self):
        for nodes in (self.options.nodes // 10, self.options.nodes):
            path = self.folder() / "events.txt"
            write_events(path, nodes, 10 * nodes)
            flags = ["--format", "edges", "--columns", "op,src,dst", "--model", path.with_name("model")]
            run = streamw2v("train", path, *flags, "--set", f"model.max_vocab_size={max(nodes, 10**6)}")
            rate = round(10 * nodes / run.seconds)
            report(f"{nodes:,} nodes", events_a_second=rate, **run._asdict())


ROWS = ("streamed", "refined", "changed", "links", "movers", "shapes", "events", "scale")

if __name__ == "__main__":
    command = parser(__doc__, "data")
    command.add_argument("rows", nargs="*", default=ROWS, help=f"any of {', '.join(ROWS)}; by default all")
    command.add_argument("--pecanpy", metavar="PYTHON")
    command.add_argument("--nodes", type=int, default=1_000_000, help="for scale, with 10 events a node")
    options = command.parse_args()
    fit(citations()[0])  # so that no row pays for compiling
    with tempfile.TemporaryDirectory() as scratch:
        rows = Rows(options, Path(scratch))
        for row in options.rows:
            getattr(rows, row)()
