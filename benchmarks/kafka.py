"""Training from a backlog in Kafka beside training from a file, on the same 20-token records.

    python -m benchmarks.kafka CORPUS

Both go through the daemon's loop, timed from opening the source to the last record trained. The broker runs
on the same cores; CPU time is that of this process alone.
"""

import statistics
import tempfile
import time
from pathlib import Path
from threading import Thread

from benchmarks.common import parser, report
from examples.kafka.broker import Broker
from streamw2v.cli.startup import open_loop
from streamw2v.config import Config
from streamw2v.daemon.signals import Stop
from tests.kafka.support import Topic

PARTITIONS = 4
CODECS = ("none", "lz4", "zstd")


def train(source, records):
    """Seconds and CPU seconds that a new model takes to learn `records` records."""
    stop, taken = Stop(), []
    with tempfile.TemporaryDirectory() as folder:
        config = Config(model_dir=folder, source=source, input={"format": "tokens"}, model={"replay": 0})
        with open_loop(config, [], stop) as loop:

            def watch():
                started = time.perf_counter(), time.process_time()
                while loop.model.records < records and not stop.requested:
                    time.sleep(0.01)
                taken.extend([time.perf_counter() - started[0], time.process_time() - started[1]])
                stop.requested = True

            Thread(target=watch, daemon=True).start()
            loop.run(config.source)
    return taken


def compare(address, folder, corpus, batch_bytes, repeat):
    tokens = corpus.read_bytes().split()
    records = [b" ".join(tokens[start : start + 20]) for start in range(0, len(tokens), 20)]
    count, millions = len(records), len(tokens) / 1e6
    del tokens
    (folder / "records.txt").write_bytes(b"\n".join(records) + b"\n")
    sources = {"file": {"files": {"paths": str(folder / "records.txt")}}}
    producer = {
        "batch_size": batch_bytes,
        "linger_ms": 50,
        "max_in_flight": 5,
        "queue_buffering_max_messages": 0,
    }
    for codec in CODECS:
        topic = Topic(address, codec).create(PARTITIONS)
        topic.produce(records, range(PARTITIONS), compression_type=codec, **producer)
        sources[f"Kafka, compression {codec}"] = {"kafka": topic.settings | {"group": None}}
    del records
    for source in sources.values():
        train(source, 1)  # compiles and imports
    runs = [{name: train(source, count) for name, source in sources.items()} for _ in range(repeat)]
    medians = {name: [statistics.median(run[name][n] for run in runs) for n in range(2)] for name in sources}
    for name, (seconds, cpu_seconds) in medians.items():
        report(
            name,
            million_tokens_a_second=millions / seconds,
            share_of_file_speed=medians["file"][0] / seconds,
            cpu_us_a_record=cpu_seconds / count * 1e6,
        )


def main():
    command = parser(__doc__, "corpus")
    command.add_argument(
        "--batch-bytes", type=int, default=16384, help="the producer's; this is Java's default"
    )
    command.add_argument("--repeat", type=int, default=3)
    options = command.parse_args()
    with tempfile.TemporaryDirectory() as folder, Broker(folder) as broker:
        compare(broker.address, Path(folder), options.corpus, options.batch_bytes, options.repeat)


if __name__ == "__main__":
    main()
