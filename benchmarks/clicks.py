"""Next-item hit rate and speed on click sessions, beside gensim's item2vec.

python -m benchmarks.clicks [CollegeMsg.txt.gz sx-mathoverflow.txt.gz ...]
"""

import csv
import tempfile
from collections import Counter
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import orjson

from benchmarks.click_data import contacts, shop
from benchmarks.common import parser, report, seconds, streamw2v
from streamw2v import load_vectors
from streamw2v.batch import Batch, Spans
from streamw2v.config import InputConfig
from streamw2v.formats.events import EventDecoder

TOPN = 10
SHOPS = [(1_000, 30_000), (10_000, 400_000), (50_000, 1_500_000)]


def split(clicks, gap):
    """The first nine tenths, and up to 4,000 steps from one item to another in the rest."""
    cut = len(clicks.keys) * 9 // 10
    steps = [
        (a, b) for items in clicks.part(slice(cut, None)).sessions(gap) for a, b in pairwise(items) if a != b
    ]
    chosen = np.random.default_rng(0).permutation(len(steps))[:4000]
    return clicks.part(slice(cut)), [steps[at] for at in chosen]


def hit_rate(names, vectors, steps):
    """The share of steps that lead to one of an item's ten nearest. An item without a vector is a miss."""
    index = {name: at for at, name in enumerate(names)}
    known = np.array([(index[a], index[b]) for a, b in steps if a in index and b in index])
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    hits = 0
    for pairs in np.array_split(known, 20):
        scores = units[pairs[:, 0]] @ units.T
        hits += ((scores > np.take_along_axis(scores, pairs[:, 1:], 1)).sum(axis=1) <= TOPN).sum()
    return float(hits / len(steps))


def compare(name, clicks, gap, folder):
    from gensim.models import Word2Vec

    past, steps = split(clicks, gap)
    log, sessions = past.write(folder / "clicks.csv"), past.sessions(gap)
    popular = {item for item, _ in Counter(item for items in sessions for item in items).most_common(TOPN)}
    report(name, events=len(past.keys), most_popular_hit_rate=np.mean([b in popular for _, b in steps]))
    for epochs in (1, 5):
        model = folder / f"{name}-{epochs}"
        options = ("--format", "events", "--epochs", epochs, "--set", f"sessions.gap={gap}")
        run = streamw2v("train", log, "--model", model, *options)
        ours = load_vectors(model)
        peer = Word2Vec(sg=1, workers=2, epochs=epochs)  # it is given ready-made sessions, in memory
        peer_seconds = seconds(partial(peer.build_vocab, sessions))
        peer_seconds += seconds(partial(peer.train, sessions, total_examples=len(sessions), epochs=epochs))
        report(
            f"  {epochs} epochs",
            hit_rate=hit_rate(ours.index_to_key, ours.vectors, steps),
            gensim_hit_rate=hit_rate(peer.wv.index_to_key, peer.wv.vectors, steps),
            process_seconds=run.seconds,
            gensim_seconds=peer_seconds,
        )


def parsing(clicks):
    """Events a second through the decoder, beside a library that only parses each record."""
    decoder, rows = (
        EventDecoder(InputConfig()),
        list(zip(*(column.tolist() for column in clicks), strict=True)),
    )
    forms = {
        "csv": ("u{},i{},{}", lambda lines: list(csv.reader(lines))),
        "json": (
            '{{"user_id": "u{}", "item": "i{}", "time": {}}}',
            lambda lines: list(map(orjson.loads, lines)),
        ),
    }
    for name, (form, peer) in forms.items():
        lines = [form.format(*row) for row in rows]
        decode = partial(decoder.decode, Batch(Spans.of([line.encode() for line in lines]), str))
        report(
            f"parsing {name}",
            million_events_a_second=len(rows) / seconds(decode, 9) / 1e6,
            parser_alone=len(rows) / seconds(partial(peer, lines), 9) / 1e6,
        )


def main(paths):
    parsing(shop(10_000, 30_000))
    with tempfile.TemporaryDirectory() as folder:
        for items, events in SHOPS:
            compare(f"shop of {items} items", shop(items, events), 1800, Path(folder))
        for path in paths:
            compare(Path(path).name, contacts(path), 86400, Path(folder))


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("histories", nargs="*")
    main(command.parse_args().histories)
