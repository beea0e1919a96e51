"""`streamw2v run` on the real broker, with the configs and examples that ship."""

import json
import os
import signal
import subprocess
import sys
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path
from pydoc_data.topics import topics

import pytest
from kafka import TopicPartition

from examples.kafka.broker import free_ports
from streamw2v import load_vectors
from streamw2v.config import Config
from streamw2v.daemon.feed import Feed
from streamw2v.snapshots import open_snapshot
from tests.daemon.harness import Daemon, command, train
from tests.kafka.support import Topic, replayed
from tests.support import COMMAND, topical, wait_until

pytestmark = pytest.mark.xdist_group("kafka")

ROOT = Path(__file__).parents[2]


@contextmanager
def running(folder, config, *overrides, **environment):
    overrides = f"model_dir={folder / 'model'}", *overrides
    arguments = [*COMMAND, "run", ROOT / "configs" / config, *(f"--set={each}" for each in overrides)]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(arguments, stderr=log, env=os.environ | environment) as process,
    ):
        try:
            yield Daemon(folder, process)
        finally:
            process.kill()


def learned(daemon):
    return daemon.get("/v1/info").json()["records"]


def example(script, *arguments):
    return subprocess.check_output([sys.executable, ROOT / "examples/kafka" / script, *arguments], text=True)


def test_the_example_goes_from_real_text_to_neighbours_and_the_feed(broker, tmp_path):
    texts = [text for page in topics.values() for text in page.split("\n\n") if text.strip()]
    (tmp_path / "news").write_text("".join(json.dumps({"body": text}) + "\n" for text in texts))
    sent = int(example("produce.py", "news", tmp_path / "news", "--servers", broker.address).split()[1])
    overrides = f"source.kafka.bootstrap_servers={broker.address}", "http.port=0"
    with running(tmp_path, "kafka.yaml", *overrides) as daemon:
        wait_until(lambda: learned(daemon) == sent)
        assert daemon.metric("lag_records", partition="news[0]") == 0
        assert daemon.stop() == 0
    assert "WARNING" not in daemon.log()
    neighbours = json.loads(command("similar", daemon.model, "exception", "--json").stdout)
    assert {"raised", "raise", "handler", "handled", "exceptions"} & {each["token"] for each in neighbours}
    published = open_snapshot(daemon.model, verify=False).meta["published"]
    assert (
        example("replay_feed.py", "news-vectors", "--servers", broker.address, "--once")
        == f"{published} vectors\n"
    )
    with Topic(broker.address, "news").admin() as admin:
        committed = admin.list_group_offsets("streamw2v-model")["streamw2v-model"]
    assert committed[TopicPartition("news", 0)].offset == sent


def test_every_message_is_counted_once_across_kills_over_tls(broker, topic, tmp_path):
    news, out = topic(3), topic(1, {"cleanup.policy": "compact"})
    environment = {
        "KAFKA_SERVERS": broker.secure_address,
        "KAFKA_CA_FILE": broker.secure_client["ssl_cafile"],
        "KAFKA_USER": broker.secure_client["sasl_plain_username"],
        "KAFKA_PASSWORD": broker.secure_client["sasl_plain_password"],
    }
    settings = [
        f"source.kafka.topics={news.name}",
        "source.kafka.client.fetch_max_bytes=20000",  # many batches, so that a signal can land mid-stream
        "model={vector_size: 16, min_count: 1, max_vocab_size: 10000, half_life: 'off'}",
        "http.port=0",
        f"feed={{topic: {out.name}, threshold: 0}}",
    ]
    records, model, logs = topical(3000), tmp_path / "model", ""
    messages = [json.dumps({"body": " ".join(record)}) for record in records]
    for start, wanted, ending in [
        (0, 1, signal.SIGTERM),
        (1000, 2000, signal.SIGKILL),
        (2000, 3000, signal.SIGTERM),
    ]:
        news.produce(messages[start : start + 1000], range(3), batch_size=8000)
        with running(tmp_path, "kafka-tls.yaml", *settings, **environment) as daemon:
            wait_until(lambda wanted=wanted: learned(daemon) >= wanted)
            assert daemon.stop(ending) == (0 if ending == signal.SIGTERM else -ending)
        logs += daemon.log()

    snapshot = open_snapshot(model, verify=True)
    assert snapshot.meta["records"] == 3000
    expected = Counter(token for record in records for token in record)
    assert snapshot.arrays["counts"].tolist() == sorted(expected.values(), reverse=True)
    assert sorted(replayed(out).values()) == sorted(snapshot.arrays["vectors"].tolist())
    secret = environment["KAFKA_PASSWORD"]
    assert secret not in logs
    assert not any(secret.encode() in path.read_bytes() for path in model.rglob("*") if path.is_file())


def test_the_feed_follows_forget_and_rollback(topic, tmp_path):
    out, model, text = topic(1, {"cleanup.policy": "compact"}), tmp_path / "model", tmp_path / "text"
    for line in "ann met bob", "ann met spam":
        text.write_text(line)
        train(model, text)
    with closing(Feed(Config(feed={"topic": out.name, "bootstrap_servers": out.address}))) as feed:
        feed.publish(open_snapshot(model, verify=False))
    assert sorted(replayed(out)) == ["ann", "bob", "met", "spam"]

    assert command("forget", model, "ann").exit_code == command("rollback", model).exit_code == 0
    source = f"source.kafka={{bootstrap_servers: '{out.address}', topics: {topic().name}}}"
    with running(
        tmp_path, "kafka.yaml", source, "http=null", f"feed={{topic: {out.name}, threshold: 0}}"
    ) as daemon:
        daemon.wait_for_log("Sent")
    assert replayed(out) == {token: load_vectors(model)[token].tolist() for token in ("bob", "met")}


def test_a_daemon_that_waits_for_its_broker_stops_on_sigterm(tmp_path):
    overrides = f"source.kafka.bootstrap_servers=127.0.0.1:{free_ports(1)[0]}", "http=null"
    with running(tmp_path, "kafka.yaml", *overrides) as daemon:
        daemon.wait_for_log("Kafka is unreachable")
        assert daemon.stop() == 0
