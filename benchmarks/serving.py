"""What queries cost training, how soon a new token is answered, and how a replica switches snapshots."""

import argparse
import json
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count, cycle
from pathlib import Path
from urllib.parse import quote

import numpy as np
from confluent_kafka import Producer
from threadpoolctl import threadpool_limits

from benchmarks.common import Client, daemon, report, seconds, server, streamw2v
from examples.kafka.broker import Broker
from streamw2v import load_vectors
from streamw2v.snapshots import Store, open_snapshot

MIN_COUNT = 5
HOURLY = {"every": "1h"}
PIECES = 280  # of 64 KiB each; so much English has just under 100,000 distinct words
QUERIES_PER_SECOND = 100


def similar(client, token):
    return client.request(f"/v1/similar?token={quote(token)}")


def tokens_read(client):
    return client.metrics()["tokens_total"]


@contextmanager
def background(work, *arguments):
    """Run `work(stop, ...)` on a thread, and yield its future."""
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        try:
            yield (future := pool.submit(work, stop, *arguments))
        finally:
            stop.set()
    future.result()


def pour(stop, send, pieces, tokens_per_second=float("inf")):
    due = time.monotonic()
    for piece, tokens in cycle(pieces):
        due += tokens / tokens_per_second
        if stop.wait(due - time.monotonic()):
            return
        send(piece)


def ask(stop, port, words):
    """Query at a steady rate. Returns each answer's seconds, and how many failed."""
    client, times, failed, started = Client(port), [], 0, time.monotonic()
    for number in count():
        if stop.wait(started + number / QUERIES_PER_SECOND - time.monotonic()):
            break
        sent = time.monotonic()
        failed += similar(client, words[number % len(words)])[0] != 200
        times.append(time.monotonic() - sent)
    return times, failed


def percentiles(times):
    return {f"p{p}_ms": 1000 * np.percentile(times, p) for p in (50, 99)}


def speed(client, duration):
    before, started = tokens_read(client), time.monotonic()
    time.sleep(duration)
    return (tokens_read(client) - before) / (time.monotonic() - started)


def query_cost(port, words, duration, rounds=9):
    """Alternate quiet and busy spells, so that the machine's moods fall on both. Returns the quiet speed."""
    client, quiet, busy, times = Client(port), [], [], []
    for _ in range(rounds):
        quiet.append(speed(client, duration / rounds))
        with background(ask, port, words) as asked:
            busy.append(speed(client, duration / rounds))
        times += asked.result()[0]
    report(
        "training under queries",
        quiet_tokens_a_second=np.mean(quiet),
        busy_tokens_a_second=np.mean(busy),
        queries_a_second=len(times) / duration,
        cost_percent=100 * (1 - sum(busy) / sum(quiet)),
        **percentiles(times),
    )
    return np.mean(quiet)


def freshness(name, port, send, pieces, tokens_per_second, duration):
    """Send a new token every 50 ms, and time each until it is answered; then one until it is a neighbour."""
    client, sent, waits = Client(port), [], []

    def probe(stop):
        while not stop.wait(0.05):
            sent.append((token := f"probe{len(sent)}", time.monotonic()))
            send(f"{token} ".encode() * MIN_COUNT + b"\n")

    with background(pour, send, pieces, tokens_per_second):
        speed(client, 2)
        before, started = tokens_read(client), time.monotonic()
        with background(probe):
            while time.monotonic() < started + duration:
                if len(waits) < len(sent) and similar(client, sent[len(waits)][0])[0] == 200:
                    waits.append(time.monotonic() - sent[len(waits)][1])
                else:
                    time.sleep(0.01)
        load = (tokens_read(client) - before) / (time.monotonic() - started)
        started = time.monotonic()
        send(b"twin1 twin2 " * 50 + b"\n")
        while b'"twin2"' not in similar(client, "twin1")[1] and time.monotonic() < started + 30:
            time.sleep(0.05)
        listed = time.monotonic() - started
    report(name, tokens_a_second=load, probes=len(waits), **percentiles(waits), a_neighbour_after_s=listed)


def from_stdin(folder, pieces, words, duration):
    with daemon(folder / "model", source={"files": {"paths": ["-"]}}, snapshot=HOURLY) as (process, port):

        def send(piece):
            process.stdin.write(piece)
            process.stdin.flush()

        with background(pour, send, pieces):
            while not speed(Client(port), 1):
                pass
            full = query_cost(port, words, duration)
        freshness("new token from a pipe, at half load", port, send, pieces, full / 2, duration)
    return full


def from_kafka(folder, pieces, full, duration, servers):
    producer, topic = Producer({"bootstrap.servers": servers}), "serving"

    def send(piece):
        for line in piece.splitlines():
            producer.produce(topic, line)
        producer.poll(0)

    send(b"first")
    producer.flush()
    source = {"kafka": {"bootstrap_servers": servers, "topics": topic}}
    with daemon(folder / "model", source=source, snapshot=HOURLY) as (_, port):
        while Client(port).request("/readyz")[0] != 200:
            time.sleep(0.1)
        freshness("new token from Kafka, at half load", port, send, pieces, full / 2, duration)
    producer.flush()


def replica(model, words):
    vectors, query = load_vectors(model), cycle(words)
    with threadpool_limits(1):
        library = seconds(lambda: vectors.most_similar(next(query)), repeat=101)
    with server("serve", model, "--exact") as (_, port), Store(model, keep=2) as store:
        client, switches = Client(port), []
        client.request("/readyz")
        with background(ask, port, words) as asked:
            time.sleep(3)
        report("replica at rest", library_ms=1000 * library, **percentiles(asked.result()[0]))
        with background(ask, port, words) as asked:
            for _ in range(3):
                number, written = store.write(open_snapshot(model, verify=False)), time.monotonic()
                while json.loads(client.request("/v1/info")[1])["snapshot"] != number:
                    time.sleep(0.02)
                switches.append(time.monotonic() - written)
        times, failed = asked.result()
    report(
        "replica switching", switch_s=np.median(switches), failed=failed, of=len(times), **percentiles(times)
    )


def prepare(folder, pieces, words):
    """Train on the text, and on filler that publishes all of its words and pads them to `words`."""
    text = b"".join(piece for piece, _ in pieces)
    tokens = sorted(set(text.split()))
    tokens += [b"pad%d" % number for number in range(words - len(tokens))]
    filler = b"".join(b" ".join(tokens[at : at + 20]) + b"\n" for at in range(0, len(tokens), 20))
    (folder / "text").write_bytes(filler * MIN_COUNT + text)
    room = f"model.max_vocab_size={max(2 * words, 1_000_000)}"
    streamw2v("train", folder / "text", "--model", folder / "model", "--format", "tokens", "--set", room)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="lines of tokens")
    parser.add_argument("--words", type=int, default=100_000, help="pad the vocabulary to this size")
    parser.add_argument("--seconds", type=float, default=9, help="the length of each measurement")
    parser.add_argument(
        "--kafka", action="store_true", help="also start a broker, and time tokens through it"
    )
    arguments = parser.parse_args()
    with arguments.corpus.open("rb") as corpus:
        pieces = [b"".join(corpus.readlines(1 << 16)) for _ in range(PIECES)]
    pieces = [(piece, len(piece.split())) for piece in pieces if piece]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        prepare(folder, pieces, arguments.words)
        words = load_vectors(folder / "model").index_to_key
        report("model", words=len(words))
        words = words[:10_000:7]
        full = from_stdin(folder, pieces, words, arguments.seconds)
        if arguments.kafka:
            with Broker(folder) as broker:
                from_kafka(folder, pieces, full, arguments.seconds, broker.address)
        replica(folder / "model", words)


if __name__ == "__main__":
    main()
