import uuid
from contextlib import closing

import numpy as np
import pytest
from kafka import OffsetSpec, TopicPartition

from streamw2v.config import Config
from streamw2v.daemon.feed import Feed
from streamw2v.errors import ConfigError, SourceError
from tests.kafka.support import Drain, Topic, replayed, snapshot_of
from tests.support import wait_until

pytestmark = pytest.mark.xdist_group("kafka")


@pytest.fixture
def out(broker):
    """A topic that does not exist yet."""
    return Topic(broker.address, uuid.uuid4().hex)


def feed_to(topic, **settings):
    return closing(Feed(Config(feed={"topic": topic.name, "bootstrap_servers": topic.address} | settings)))


def publish(feed, vectors, caplog):
    """Publish, wait, and give the number of messages that were sent."""
    caplog.set_level("INFO", "streamw2v")
    caplog.clear()
    feed.publish(snapshot_of(vectors))
    return wait_until(lambda: [each for each in caplog.records if each.msg.startswith("Sent")])[0].args[0]


def test_only_changes_beyond_the_threshold_are_sent_and_small_ones_add_up(out, caplog):
    with feed_to(out, threshold=0.1) as feed:
        assert publish(feed, {"a b": [16, 0], "ü": [0, 1], "gone": [1, 1]}, caplog) == 3
        assert publish(feed, {"ü": [0, 2], "a b": [16, 1], "new": [0, 0]}, caplog) == 3
        assert replayed(out) == {"a b": [16, 0], "ü": [0, 2], "new": [0, 0]}
        assert publish(feed, {"ü": [0, 2], "a b": [16, 2], "new": [0, 0]}, caplog) == 1
    assert replayed(out) == {"a b": [16, 2], "ü": [0, 2], "new": [0, 0]}


def test_a_replay_stays_within_the_threshold_across_restarts_rollbacks_and_stray_writes(out, caplog):
    rng = np.random.default_rng(1)
    history = [rng.normal(size=(3000, 100)).astype(np.float32)]  # more than one record batch
    for _ in range(3):
        history.append(history[-1] + rng.normal(size=(3000, 100)) * rng.uniform(0, 0.1, (3000, 1)))
    for steps in ([0, 1], [3, 0], [2]):
        with feed_to(out) as feed:
            for step in steps:
                vectors = {f"w{row}": history[step][row] for row in rng.permutation(3000)[:2900]}
                publish(feed, vectors, caplog)
                held = replayed(out)
                assert held.keys() == vectors.keys()
                for token, vector in vectors.items():
                    assert np.linalg.norm(vector - held[token]) <= 0.10001 * np.linalg.norm(vector)
                late = out.producer()  # like a write that timed out, and then arrived after all
                late.produce(out.name, bytes(400), next(iter(vectors)), partition=0)
                late.flush()
    with feed_to(out) as feed:
        assert publish(feed, vectors, caplog) == 1


def test_a_restart_after_compaction_sends_nothing_again(topic, source, caplog):
    out = topic(1, {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"})
    with feed_to(out) as feed:
        for step in range(1, 5):
            vectors = {"still": [1, 1], "moving": [step, 0], f"passing {step}": [2, 2]}
            publish(feed, vectors, caplog)

    def compacted():
        drain = Drain(source(out)).until(lambda drain: drain.offsets() == 12)
        drain.source.close()
        return len(drain.values) < 12

    wait_until(compacted)
    with feed_to(out) as feed:
        assert publish(feed, vectors, caplog) == 0
    assert replayed(out) == vectors


def test_a_deleted_feed_topic_is_filled_again_and_closing_sends_the_last_snapshot(out, caplog):
    with feed_to(out) as feed:
        publish(feed, {"a": [1, 2]}, caplog)
        out.delete()
        feed.publish(snapshot_of({"a": [1, 2], "b": [3, 4]}))
    assert replayed(out) == {"a": [1, 2], "b": [3, 4]}


def test_topics_that_hold_other_data_are_left_alone(topic, caplog):
    with pytest.raises(ConfigError, match=r"cleanup\.policy=compact"):
        feed_to(topic())
    customers = topic(1, {"cleanup.policy": "compact"})
    producer = customers.producer()
    producer.produce(customers.name, b"Ada Lovelace", "17")
    producer.flush()
    with feed_to(customers) as feed:
        feed.publish(snapshot_of({"a": [1, 2]}))
        wait_until(lambda: feed.failures)
    assert "not vectors of this model's size" in caplog.text
    with customers.admin() as admin:
        (end,) = admin.list_partition_offsets({TopicPartition(customers.name, 0): OffsetSpec.LATEST}).values()
    assert end.offset == 1


def test_the_feed_borrows_the_brokers_and_credentials_of_the_source(broker, out, caplog):
    kafka = {"bootstrap_servers": broker.secure_address, "topics": "news", "client": broker.secure_client}
    with closing(Feed(Config(source={"kafka": kafka}, feed={"topic": out.name}))) as feed:
        assert publish(feed, {"a": [1, 2]}, caplog) == 1
    wrong = {"topic": out.name, "client": broker.secure_client | {"sasl_plain_password": "no"}}
    with pytest.raises(SourceError, match="user name or password"):
        Feed(Config(source={"kafka": kafka}, feed=wrong))
    with pytest.raises(ConfigError, match=r"feed\.bootstrap_servers"):
        Feed(Config(source={"files": {"paths": "logs"}}, feed={"topic": out.name}))
