import logging
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from kafka import KafkaConsumer, TopicPartition

from examples.kafka.broker import free_ports
from streamw2v.config import InputConfig
from streamw2v.errors import SourceError
from streamw2v.formats import TextDecoder
from streamw2v.sources.base import BATCH_BYTES
from streamw2v.sources.kafka import hooks
from tests.kafka.support import Drain, Topic, numbered
from tests.support import wait_until

pytestmark = pytest.mark.xdist_group("kafka")

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]


def test_all_codecs_and_partitions_are_read_and_a_restart_resumes(basic_topic, source):
    for index, codec in enumerate(CODECS):
        basic_topic.produce(numbered(200 * index, 200 * index + 200), range(4), compression_type=codec)
    first = Drain(source(basic_topic)).take(1000)
    assert sorted(first.values) == sorted(numbered(0, 1000))
    assert first.batches[-1].keys is None
    assert first.batches[-1].times is None

    basic_topic.produce(numbered(1000, 1010), range(4))
    second = Drain(source(basic_topic, positions=first.positions), first.positions).take(10)
    assert sorted(second.values) == numbered(1000, 1010)
    assert second.offsets() == 1010


def test_tombstones_and_undecodable_messages_are_rejected_with_their_place(basic_topic, source):
    basic_topic.produce(["Grüße".encode("utf-16"), None, b"odd", b""], [2])
    drain = Drain(source(basic_topic, input={"encoding": "utf-16"})).take(4)
    assert drain.values[0] == "Grüße".encode()
    decoded = map(TextDecoder(InputConfig()).decode, drain.batches)
    assert [(each.batch.locate(bad.record), bad.cause) for each in decoded for bad in each.rejects] == [
        (f"{basic_topic.name}[2] offset 1", "tombstone"),
        (f"{basic_topic.name}[2] offset 2", "invalid_utf8"),
    ]


def test_shares_divide_the_partitions(basic_topic, source):
    basic_topic.produce(numbered(0, 40), range(4))
    halves = [Drain(source(basic_topic, share=(index, 2))).take(20) for index in range(2)]
    assert sorted(halves[0].values + halves[1].values) == sorted(numbered(0, 40))
    assert len(halves[0].positions | halves[1].positions) == 4


def polled(topic, starts):
    """What kafka-python's own `poll` gives, as places with keys, values and times."""
    partitions = [TopicPartition(topic.name, number) for number in range(len(starts))]
    found = {}
    with KafkaConsumer(bootstrap_servers=topic.address, isolation_level="read_committed") as consumer:
        ends = consumer.end_offsets(partitions)
        consumer.assign(partitions)
        for partition, start in zip(partitions, starts, strict=True):
            consumer.seek(partition, start)
        while any(consumer.position(partition) < ends[partition] for partition in partitions):
            for messages in consumer.poll(timeout_ms=50).values():
                for each in messages:
                    place = f"{each.topic}[{each.partition}] offset {each.offset}"
                    found[place] = (each.key or b"", each.value, each.timestamp)
    return found, sum(ends.values())


def scanned(drain):
    found = {}
    for batch in drain.batches:
        tombstones = {reject.record for reject in batch.rejects}
        for index in range(batch.records.size):
            value = None if index in tombstones else batch.records.at(index)
            found[batch.locate(index)] = (batch.keys.at(index), value, batch.times[index])
    assert len(found) == len(drain.values)
    return found


@pytest.mark.parametrize("timestamps", ["CreateTime", "LogAppendTime"])
def test_the_scanner_yields_exactly_what_poll_does(topic, source, timestamps):
    """Interleaved transactions in every codec, read from the start and from the middle of batches."""
    mixed, rng = topic(2, {"message.timestamp.type": timestamps}), random.Random(1)
    producers = [
        mixed.producer(compression_type=codec, transactional_id=mixed.name + codec, retry_backoff_ms=10)
        for codec in CODECS
    ]
    with ThreadPoolExecutor(len(producers)) as pool:  # each waits a second
        list(pool.map(lambda producer: producer.init_transactions(), producers))
    now = int(time.time() * 1000)
    for _ in range(4):
        for producer in producers:
            producer.begin_transaction()
        commits = {id(producer): rng.random() < 0.5 for producer in producers}
        for producer in rng.choices(producers, k=12):
            word = b"kept " if commits[id(producer)] else b"aborted "
            for _ in range(rng.randrange(1, 40)):
                producer.produce(
                    mixed.name,
                    rng.choice([None, b"", word, word * rng.randrange(3000)]),
                    rng.choice([None, b"", rng.randbytes(200)]),
                    partition=rng.randrange(2),
                    timestamp=now - rng.randrange(10**8),
                    headers=rng.choice([[], [("trace", b"x" * 200), ("empty", None)]]),
                )
            producer.flush()
        for producer in rng.sample(producers, len(producers)):
            (producer.commit_transaction if commits[id(producer)] else producer.abort_transaction)()
        mixed.produce(numbered(0, 5), range(2))

    def settled():
        with mixed.admin() as admin:
            ends = {TopicPartition(mixed.name, number): -1 for number in range(2)}
            return admin.list_partition_offsets(ends, "read_committed") == admin.list_partition_offsets(ends)

    wait_until(settled)
    positions = {}
    for starts, fetch_bytes in [((0, 0), 1 << 20), ((7, 101), 30_000), ((233, 58), 1000)]:
        for position, start in zip(positions.values(), starts, strict=False):
            position["offset"] = start
        expected, end = polled(mixed, starts)
        client = {"max_partition_fetch_bytes": fetch_bytes}
        drain = Drain(
            source(mixed, positions=positions, input={"format": "events"}, client=client), positions
        )
        drain.until(lambda drain, end=end: drain.offsets() == end)
        assert scanned(drain) == expected
        assert any(b"kept" in value for value in drain.values)
        assert not any(b"aborted" in value for value in drain.values)
        positions = {key: dict(position) for key, position in sorted(drain.positions.items())}


def test_a_backlog_comes_in_bounded_batches_with_exact_positions_and_lag(topic, source):
    first, second = topic(), topic(2)
    values = [value.ljust(1000) for value in numbered(0, 9000)]
    first.produce(values[:6000], batch_size=16384)
    second.produce(values[6000:], range(2), batch_size=16384)
    drain = Drain(source(first, second)).take(1)
    wait_until(lambda: sum(drain.source.status().lag.values()) == 9000 - len(drain.values))
    while len(drain.values) < 9000:
        assert drain.step().offsets() == len(drain.values)
    assert sorted(drain.values) == sorted(values)
    assert max(len(batch.records.data) for batch in drain.batches) < 2 * BATCH_BYTES
    status = drain.source.status()
    assert status.reachable
    assert status.lag == {f"{first.name}[0]": 0, f"{second.name}[0]": 0, f"{second.name}[1]": 0}


def test_a_message_over_the_limit_is_rejected(topic, source):
    large = topic(1, {"max.message.bytes": "20000000"})
    large.produce([b"x" * (17 << 20), b"small"], message_max_bytes=20_000_000)
    drain = Drain(source(large)).take(2)
    assert drain.values == [b"", b"small"]
    assert [each.cause for batch in drain.batches for each in batch.rejects] == ["oversized_record"]


def test_snapshot_positions_are_committed_to_the_group(topic, source):
    news = topic(2)
    news.produce(numbered(0, 7), range(2))
    drain = Drain(source(news, group=news.name)).take(7)
    drain.source.commit(drain.positions | {"file:/elsewhere": {"offset": 1}})
    with KafkaConsumer(
        bootstrap_servers=news.address, group_id=news.name, enable_auto_commit=False
    ) as watcher:
        wait_until(lambda: [watcher.committed(TopicPartition(news.name, n)) for n in range(2)] == [4, 3])


def test_added_partitions_are_read_from_their_start(topic, source):
    news = topic()
    news.produce(numbered(0, 5))
    drain = Drain(source(news)).take(5)
    with news.admin() as admin:
        admin.create_partitions({news.name: 3})
        news.await_partitions(admin, 3)
    news.produce(numbered(5, 11), range(3))
    assert sorted(drain.take(11).values) == sorted(numbered(0, 11))


def test_a_recreated_topic_stops_the_source_until_told_to_go_on(topic, source):
    news = topic(2)
    news.produce(numbered(0, 4), range(2))
    running = Drain(source(news)).take(4)
    news.delete()
    news.create().produce(numbered(4, 10))  # enough for the old offset to exist again
    with pytest.raises(SourceError, match=r"(recreated|deleted).*skip_lost=true"):
        running.take(5)
    assert len(running.values) == 4

    with pytest.raises(SourceError, match="recreated"):
        Drain(source(news, positions=running.positions)).take(1)
    resumed = Drain(source(news, positions=running.positions, skip_lost=True), running.positions).take(6)
    assert resumed.values == numbered(4, 10)
    assert resumed.offsets() == 6

    elsewhere = {key: position | {"cluster_id": "another"} for key, position in resumed.positions.items()}
    with pytest.raises(SourceError, match="another cluster"):
        Drain(source(news, positions=elsewhere)).take(1)


def test_a_deleted_topic_is_not_created_again_by_reading_it(topic, source):
    news = topic()
    news.produce(numbered(0, 1))
    drain = Drain(source(news)).take(1)
    news.delete()
    with pytest.raises(SourceError, match="has been deleted"):
        drain.take(2)
    with news.admin() as admin:
        assert news.name not in admin.list_topics()


def test_offsets_that_aged_out_stop_the_source_until_told_to_go_on(topic, source, caplog):
    news = topic()
    idle = Drain(source(news)).until(lambda drain: drain.positions)  # it has read nothing yet
    news.produce(numbered(0, 10))
    with news.admin() as admin:
        admin.delete_records({TopicPartition(news.name, 0): 6})
    with pytest.raises(SourceError, match=r"Offsets 0 to 5 of \w+\[0\] aged out.*skip_lost=true"):
        Drain(source(news, positions=idle.positions)).take(1)
    assert Drain(source(news, positions=idle.positions, skip_lost=True)).take(4).values == numbered(6, 10)
    assert "aged out" in caplog.text
    assert Drain(source(news)).take(4).values == numbered(6, 10)  # a new model has lost nothing


def test_a_mistyped_topic_is_named_and_not_created(topic, source):
    news = topic()
    with pytest.raises(SourceError, match=f"no topic {news.name}x: did you mean {news.name}"):
        Drain(source(news, topics=[news.name + "x"])).take(1)
    with news.admin() as admin:
        assert news.name + "x" not in admin.list_topics()


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_tls_with_sasl_and_a_wrong_password(broker, topic, source, mechanism, caplog):
    caplog.set_level(logging.DEBUG)
    news = topic()
    values = [value.ljust(1000) for value in numbered(0, 3000)]
    news.produce(values)
    right = broker.secure_client | {"sasl_mechanism": mechanism}
    assert Drain(source(Topic(broker.secure_address, news.name, right))).take(3000).values == values

    wrong = right | {"sasl_plain_password": "open-sesame"}
    with pytest.raises(SourceError, match="refused the user name or password") as refusal:
        Drain(source(Topic(broker.secure_address, news.name, wrong))).take(1)
    for secret in ("open-sesame", right["sasl_plain_password"]):
        assert secret not in caplog.text + str(refusal.value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ssl_cafile": None}, "certificate .* is not trusted"),
        ({"ssl_cafile": __file__}, "no certificate"),
        ({"sasl_mechanism": "SCRAM-SHA-256"}, "UnsupportedSaslMechanism"),
    ],
)
def test_other_mistakes_in_security_settings_are_named(broker, source, change, message):
    with pytest.raises(SourceError, match=message):
        Drain(source(Topic(broker.secure_address, "news", broker.secure_client | change))).take(1)


def test_an_absent_broker_is_waited_for_and_leaves_no_threads(source, caplog):
    before = set(threading.enumerate())
    waiting = source(Topic(f"127.0.0.1:{free_ports(1)[0]}", "news"))
    wait_until(lambda: "Kafka is unreachable (nothing is listening at 127.0.0.1:" in caplog.text)
    assert waiting.read(0.05) is None
    assert not waiting.status().reachable
    waiting.close()
    wait_until(lambda: set(threading.enumerate()) <= before)


def test_closing_interrupts_the_wait_for_messages_quietly(basic_topic, source, monkeypatch, caplog):
    monkeypatch.setattr("streamw2v.sources.kafka.reader._POLL_SECONDS", 3600)
    basic_topic.produce(numbered(0, 4), range(4))
    before = set(threading.enumerate())
    drain = Drain(source(basic_topic)).take(4)
    time.sleep(0.2)
    drain.source.close()
    wait_until(lambda: set(threading.enumerate()) <= before)
    assert not caplog.text


def test_only_our_own_connections_get_our_buffers(basic_topic, source, monkeypatch):
    writes, write = [], hooks._Response.write
    monkeypatch.setattr(hooks._Response, "write", lambda *given: writes.append(write(*given)))
    basic_topic.produce(numbered(0, 4), range(4))
    with KafkaConsumer(bootstrap_servers=basic_topic.address, **basic_topic.client) as theirs:
        assert basic_topic.name in theirs.topics()
    assert not writes
    Drain(source(basic_topic)).take(4)
    assert writes
