"""The table's rows that write or read a model: snapshots, exports, imports and the change feed."""

import bz2
import gzip
import lzma
import shutil
from functools import partial
from itertools import cycle
from zipfile import ZIP_DEFLATED, ZipFile

import zstandard
from gensim.models import KeyedVectors, Word2Vec
from kafka import KafkaConsumer, TopicPartition

from benchmarks.common import daemon, process, python, streamw2v
from benchmarks.table_inputs import Baseline, Row, gensim_process, mapped, statement
from benchmarks.vectors import enlarged
from streamw2v import StreamingWord2Vec, load_vectors
from streamw2v.evaluation import measure_drift
from tests.support import wait_until

GENSIM_DRIFT = """
words = new.index_to_key[:10_000]
for word in sorted(words, key=lambda word: KeyedVectors.cosine_similarities(old[word], new[word][None])[0])[:20]:
    old.most_similar(word), new.most_similar(word)
"""
GENSIM_GO_ON = """
model = Word2Vec.load({model!r})
model.build_vocab(corpus_file={text!r}, update=True)
model.train(corpus_file={text!r}, total_words=model.corpus_total_words, epochs=1)
model.save({out!r})
"""
GENSIM_FEED = """
from gensim.models import KeyedVectors
from kafka import KafkaProducer
wv, producer = KeyedVectors.load({keyed!r}), KafkaProducer(bootstrap_servers={address!r})
for word in wv.index_to_key:
    producer.send({topic!r}, wv[word].tobytes(), word.encode())
producer.close()
"""
AS_TEXT = "gensim text", "wv.save_word2vec_format(out)"
AS_ARRAYS = "gensim `save`", "wv.save(out)"
EXPORTS = {
    ".bin": ("gensim", "wv.save_word2vec_format(out, binary=True)"),
    ".txt": AS_TEXT,
    ".vec": AS_TEXT,
    ".tsv": AS_TEXT,
    ".npz": AS_ARRAYS,
    ".int8.npz": AS_ARRAYS,
    ".parquet": (
        "gensim and pyarrow",
        "import pyarrow as pa, pyarrow.parquet as pq\n"
        "rows = pa.FixedSizeListArray.from_arrays(wv.vectors.ravel(), wv.vector_size)\n"
        "pq.write_table(pa.table({'token': wv.index_to_key, 'vector': rows}), out)",
    ),
}
PACKERS = {
    ".gz": partial(gzip.compress, compresslevel=1),
    ".bz2": bz2.compress,
    ".xz": partial(lzma.compress, preset=0),
    ".zst": zstandard.compress,
}


def snapshots(inputs):
    """All work on one folder. It keeps two snapshots, with a little text learned between them."""
    model, peer, folder, out = inputs.model(), inputs.gensim, inputs.path(), str(inputs.path())
    saved, keyed = inputs.gensim_file, mapped(inputs.keyed_file)
    load, save = Baseline("gensim `load`", partial(Word2Vec.load, saved)), partial(model.save, folder, keep=2)
    opened = Baseline("gensim `load`, mapped", statement(keyed, KeyedVectors=KeyedVectors))
    yield Row("`from_gensim`", "library", inputs.model, load)
    read = Baseline("gensim `load`, vectors only", partial(KeyedVectors.load, inputs.keyed_file))
    yield Row("`to_gensim`", "library", load_vectors(inputs.model_folder).to_gensim, read)
    yield Row("`save`", "library", save, Baseline("gensim, which does not sync", partial(peer.save, out)))
    yield Row("`load`", "library", partial(StreamingWord2Vec.load, inputs.model_folder), load)
    last = peer.wv.index_to_key[-1]
    yield Row("`load_vectors`, then `[]`", "library", lambda: load_vectors(inputs.model_folder)[last], opened)

    save()
    model.update(inputs.lists[:2000])
    save()
    old, new = sorted(folder.glob("snapshot-*"))
    cksum = partial(process, "cksum", *old.iterdir(), *new.iterdir())
    cksum()  # snapshots are written past the page cache, so whoever reads first would pay for the disk
    both = f"old, new = {keyed}, {keyed}{GENSIM_DRIFT}"
    drift = Baseline("the same with gensim", statement(both, KeyedVectors=KeyedVectors))
    call = "`load_vectors` twice, then `measure_drift`"
    yield Row(call, "library", lambda: measure_drift(load_vectors(old), load_vectors(new)), drift)
    words = iter(peer.wv.index_to_key[100:])
    yield Row("`forget`", "library", lambda: model.forget([next(words)]), load)

    def command(name, *arguments):
        return partial(streamw2v, name, folder, *arguments)

    yield Row("`drift`", "CLI", command("drift"), gensim_process(drift.name, both))
    yield Row("`info`", "CLI", command("info"), gensim_process(opened.name, keyed))
    yield Row("`verify`", "CLI", command("verify"), Baseline("`cksum`", cksum))
    rewrite = gensim_process("gensim `load` and `save`", f"Word2Vec.load({saved!r}).save({out!r})")
    numbers = cycle(int(snapshot.name.removeprefix("snapshot-")) for snapshot in (old, new))
    yield Row("`rollback`", "CLI", lambda: command("rollback", "--to", next(numbers))(), rewrite)
    yield Row("`forget`", "CLI", lambda: command("forget", next(words))(), rewrite)

    def go_on():
        streamw2v("train", inputs.file(inputs.lines[:2000]), "--model", folder, "--set=snapshot.keep=2")

    code = GENSIM_GO_ON.format(model=saved, text=str(inputs.file(inputs.lines[:2000])), out=out)
    yield Row("`train` 2,000 more lines", "CLI", go_on, gensim_process("gensim", code))
    shutil.rmtree(folder)


def both_saved(inputs):
    """The same vectors as a model folder of ours and a file of gensim's."""
    theirs = enlarged(inputs.real, inputs.file_words).to_gensim()
    return inputs.saved(StreamingWord2Vec.from_gensim(theirs)), inputs.gensim_saved(theirs)


def exports(inputs):
    (folder, keyed), out = both_saved(inputs), str(inputs.path())
    ours, theirs = load_vectors(folder), KeyedVectors.load(keyed)
    start = f"wv, out = KeyedVectors.load({keyed!r}), {out!r}\n"
    baselines = {
        name: (Baseline(name, statement(code, wv=theirs, out=out)), gensim_process(name, start + code))
        for name, code in EXPORTS.values()
    }
    for suffix, (name, _) in EXPORTS.items():
        path, (in_memory, whole) = inputs.path(suffix), baselines[name]
        yield Row(f"`wv.export` {suffix}", "library", partial(ours.export, path), in_memory)
        yield Row(f"`export` {suffix}", "CLI", partial(streamw2v, "export", folder, path), whole)


def imports(inputs):
    """gensim only reads each file, where `import` also saves a model. It reads .gz in place of .zip."""
    folder, keyed = both_saved(inputs)
    files = {suffix: inputs.path(suffix) for suffix in (".bin", ".vec", ".npz", ".int8.npz")}
    for path in files.values():
        load_vectors(folder).export(path)
    files["GloVe"] = inputs.file(files[".vec"].read_text("utf-8").splitlines()[1:])
    for suffix, pack in PACKERS.items():
        files[f".bin{suffix}"] = inputs.path(f".bin{suffix}")
        files[f".bin{suffix}"].write_bytes(pack(files[".bin"].read_bytes()))
    files[".bin.zip"] = inputs.path(".zip")
    with ZipFile(files[".bin.zip"], "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(files[".bin"], "vectors.bin")

    def start_model(path):
        streamw2v("import", path, "--model", inputs.path())

    for kind, path in files.items():
        library = f"`load_vectors` {kind}", "library", partial(load_vectors, path)
        if kind.endswith(".npz"):
            yield Row(*library, Baseline("gensim `load`", partial(KeyedVectors.load, keyed)))
            continue
        theirs = str(files[kind.replace(".zip", ".gz")])
        code = f"KeyedVectors.load_word2vec_format({theirs!r}, binary={'bin' in kind}, no_header={kind == 'GloVe'})"
        yield Row(*library, Baseline("gensim", statement(code, KeyedVectors=KeyedVectors)))
        yield Row(
            f"`import` {kind}",
            "CLI",
            partial(start_model, path),
            gensim_process("gensim, reading only", code),
        )


def feed(inputs):
    """From the daemon's start until a new topic holds every vector."""
    address, (folder, keyed) = inputs.broker().address, both_saved(inputs)

    def new_topic():
        return inputs.topic().create(configs={"cleanup.policy": "compact"}).name

    def ours():
        partition = TopicPartition(new_topic(), 0)
        settings = {"topic": partition.topic, "bootstrap_servers": address}
        with daemon(folder, source={"files": {"paths": "-"}}, feed=settings):
            wait_until(lambda: consumer.end_offsets([partition])[partition] >= inputs.file_words)

    def theirs():
        python(GENSIM_FEED.format(keyed=keyed, address=address, topic=new_topic()))

    with KafkaConsumer(bootstrap_servers=address) as consumer:
        yield Row("`run` with a change feed", "Kafka", ours, Baseline("gensim and kafka-python", theirs))
