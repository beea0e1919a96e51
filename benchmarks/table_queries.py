"""The table's rows that read vectors: queries, the approximate index and evaluation."""

from functools import partial
from itertools import cycle

import numpy as np
from gensim.models import Word2Vec
from usearch.index import Index

from benchmarks.common import streamw2v
from benchmarks.table_inputs import Baseline, Row, gensim_process, mapped, similar_process, statement
from benchmarks.vectors import enlarged
from streamw2v import evaluation as scores
from streamw2v import load_vectors

# Each runs as it stands on our vectors and on gensim's. `many` is a hundred tokens.
LOOKUPS = ["wv[a]", "wv[many]", "a in wv", "wv.similarity(a, b)", "wv.most_similar(a)"]
QUERIES = [
    *LOOKUPS,
    "len(wv)",
    "wv.get_vector(a, norm=True)",
    "wv.get_mean_vector(many)",
    "wv.get_normed_vectors()",
    "wv.has_index_for(a)",
    "wv.get_index(a)",
    "wv.get_vecattr(a, 'count')",
    "wv.key_to_index[a]",
    "wv.index_to_key[7]",
    "wv.vectors[7]",
    "wv.most_similar([a, b], [c])",
    "wv.most_similar(a, topn=1000)",
    "wv.most_similar(a, restrict_vocab=5000)",
    "wv.most_similar_cosmul([a, b], [c])",
    "wv.similar_by_word(a)",
    "wv.similar_by_vector(vector)",
    "wv.closer_than(a, b)",
    "wv.rank(a, b)",
    "wv.distance(a, b)",
    "wv.distances(a, many)",
    "wv.distances(a)",
    "wv.n_similarity(many[:10], many[10:20])",
    "wv.doesnt_match(many[:10])",
]
GENSIM_LABELS = """
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
nodes, labels = zip(*map(str.split, open(path, encoding="utf-8")))
classifier = OneVsRestClassifier(LogisticRegression(C=10, max_iter=300))
cross_val_score(classifier, wv[nodes], labels, cv=ShuffleSplit(3, test_size=0.5))
"""
GENSIM_LINKS = """
from random import choices
from sklearn.metrics import roc_auc_score
links = [line.split() for line in open(path, encoding="utf-8")]
others = [choices(wv.index_to_key, k=2) for _ in range(10_000)]
roc_auc_score([1] * len(links) + [0] * len(others), [wv.similarity(a, b) for a, b in links + others])
"""
SCORERS = {
    "pairs": ("gensim", "wv.evaluate_word_pairs(path)"),
    "analogies": ("gensim", "wv.evaluate_word_analogies(path)"),
    "labels": ("gensim and scikit-learn", GENSIM_LABELS),
    "links": ("gensim and scikit-learn", GENSIM_LINKS),
}


def some_tokens(vectors, *shape):
    """From the 300,000 most frequent, which is as far as evaluation looks."""
    return np.random.default_rng(0).choice(np.array(vectors.index_to_key[:300_000], object), shape).tolist()


def compared(ours, theirs, code, their_code=None, interface="library", **names):
    many = some_tokens(theirs, 100)
    names |= {"a": many[0], "b": many[1], "c": many[2], "many": many, "vector": theirs[many[0]]}
    baseline = Baseline(
        f"gensim `{their_code}`" if their_code else "gensim",
        statement(their_code or code, wv=theirs, **names),
    )
    return Row(f"`{code}`", interface, statement(code, wv=ours, **names), baseline)


def queries(inputs):
    ours, theirs = load_vectors(inputs.model_folder), inputs.gensim.wv
    assert ours.key_to_index == theirs.key_to_index  # which builds ours, as loading built gensim's
    for code in QUERIES:
        yield compared(ours, theirs, code)
    yield compared(ours, theirs, "wv.most_similar_batch(many)", "for a in many: wv.most_similar(a)")
    word = theirs.index_to_key[-1]
    similar = partial(streamw2v, "similar", inputs.model_folder, word)
    yield Row("`similar`", "CLI", similar, similar_process(inputs.keyed_file, word))


def live(inputs):
    """A model that is in use: small updates, and queries between them."""
    model, peer = inputs.model(), Word2Vec.load(inputs.gensim_file)
    model.wv.refresh()  # the last rows have what comes first after an update
    for code in LOOKUPS:
        yield compared(model.wv, peer.wv, code, interface="library, `model.wv`")
    stream = [token for record in inputs.lists[:2000] for token in record]
    for size in (10, 1000):
        ours, theirs = (cycle([stream[at : at + size]] for at in range(0, 20 * size, size)) for _ in range(2))
        names = {"model": model, "peer": peer, "ours": ours, "theirs": theirs, "a": peer.wv.index_to_key[0]}
        update, train = "model.update(next(ours))", "peer.train(next(theirs), total_examples=1, epochs=1)"
        baseline = Baseline("gensim `train`, no new words", statement(train, **names))
        yield Row(f"`update` of {size:,} tokens", "library", statement(update, **names), baseline)
    for query in ("wv.most_similar(a)", "wv.index_to_key[7]"):
        ours = statement(f"{update}; {query}", wv=model.wv, **names)
        baseline = Baseline("gensim", statement(f"{train}; {query}", wv=peer.wv, **names))
        yield Row(f"The same, then `{query}`", "library", ours, baseline)


def index(inputs):
    ours = enlarged(inputs.real, inputs.file_words)

    def usearch():
        Index(ndim=ours.vector_size).add(None, ours.vectors)

    yield Row("`wv.build_index()`", "library", ours.build_index, Baseline("usearch, untuned", usearch))
    yield compared(ours, ours.to_gensim(), "wv.most_similar(a)", interface="library, indexed")


def evaluation(inputs):
    """Random questions cost what real ones do. There are as many labels and links as a hundredth of the words."""
    ours, theirs, nodes = load_vectors(inputs.model_folder), inputs.gensim.wv, inputs.words // 100
    assert ours.key_to_index == theirs.key_to_index  # which builds ours, as loading built gensim's
    labelled = theirs.index_to_key[:nodes]
    classes, links = theirs[labelled][:, :4].argmax(axis=1), some_tokens(theirs, nodes, 2)
    files = {
        "pairs": [f"{a}\t{b}\t{at % 10}" for at, (a, b) in enumerate(some_tokens(theirs, 3000, 2))],
        "analogies": [": all", *map(" ".join, some_tokens(theirs, 500, 4))],
        "labels": [f"{node} {label}" for node, label in zip(labelled, classes, strict=True)],
        "links": map(" ".join, links),
    }
    files = {kind: str(inputs.file(lines)) for kind, lines in files.items()}

    for kind, path in files.items():
        name, code = SCORERS[kind]
        rows = f"{'*' * (kind == 'links')}read_{kind}(path)"
        action = statement(f"evaluate_{kind}(wv, {rows})", wv=ours, path=path, **vars(scores))
        yield Row(
            f"`evaluate_{kind}`", "library", action, Baseline(name, statement(code, wv=theirs, path=path))
        )
        command = partial(streamw2v, "evaluate", inputs.model_folder, f"--{kind}", path)
        whole = gensim_process(name, f"wv, path = {mapped(inputs.keyed_file)}, {path!r}\n{code}")
        yield Row(f"`evaluate --{kind}`", "CLI", command, whole)
