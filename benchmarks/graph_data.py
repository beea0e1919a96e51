"""Graphs for the graph benchmark: generated ones with known communities, and histories from files."""

import numpy as np


def citations(nodes=2700, classes=7, seed=0):
    """Like Cora: each paper cites about two older ones, mostly in its field, and often what those cite."""
    random = np.random.default_rng(seed)
    labels = random.choice(classes, nodes, p=random.dirichlet(np.full(classes, 8)))
    popular, cited, edges = [[] for _ in range(classes)], [[] for _ in range(nodes)], []
    for paper, label in enumerate(labels):
        for _ in range(random.geometric(0.5)):
            pool = popular[label if random.random() < 0.8 else random.integers(classes)]
            if cited[paper] and random.random() < 0.4:
                pool = cited[cited[paper][-1]] or pool
            if pool and (other := pool[random.integers(len(pool))]) not in cited[paper]:
                cited[paper].append(other)
                popular[labels[other]].append(other)
                edges.append((paper, other))
        popular[label].append(paper)
    return random.permutation(edges), labels


def communities(nodes, edges, classes, inside, seed=0):
    """Random edges, of which the share `inside` is made to stay within a class. Some repeat."""
    random = np.random.default_rng(seed)
    ends = random.integers(0, nodes - nodes % classes, (edges, 2))
    stays = random.random(edges) < inside
    ends[stays, 1] += ends[stays, 0] % classes - ends[stays, 1] % classes
    return ends[ends[:, 0] != ends[:, 1]], np.arange(nodes) % classes


def write_events(path, nodes, events):
    """Additions, mostly within communities of 100. Every tenth event deletes an earlier edge."""
    with path.open("w") as file:
        for seed in range(10):
            ends, _ = communities(nodes, events // 10, nodes // 100, 0.8, seed)
            deletes = np.zeros(len(ends), bool)
            deletes[1001::10] = True
            ends[deletes] = ends[np.flatnonzero(deletes) - 1001]
            rows = zip(deletes.tolist(), ends.tolist(), strict=True)
            file.writelines(f"{'-' if delete else '+'} {src} {dst}\n" for delete, (src, dst) in rows)


def read_history(folder, name):
    """Events in order of time, as whether each adds, and its two ends."""
    if name == "as733":
        rows = np.loadtxt(folder / "as733.changes.tsv.gz", str, skiprows=1)
        return rows[:, 0] == "+", rows[:, 1:3].astype(int)
    rows = np.loadtxt(folder / f"{name}.txt.gz", int)
    return np.ones(len(rows), bool), rows[np.argsort(rows[:, 2], kind="stable"), :2]
