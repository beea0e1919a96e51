"""Brokers for tests. Another folder gets them with `from tests.kafka.conftest import broker, topic`."""

import subprocess
import sys
import uuid
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from examples.kafka.broker import missing_tools
from streamw2v.config import InputConfig, KafkaConfig
from streamw2v.sources.kafka import KafkaSource
from tests.kafka.secure import SecureBroker
from tests.kafka.support import Topic
from tests.support import require

MOCK = """
import sys, confluent_kafka
producer = confluent_kafka.Producer({"test.mock.num.brokers": 3, "log_level": 0})
brokers = producer.list_topics().brokers.values()
print(",".join(f"{broker.host}:{broker.port}" for broker in brokers), flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """Real Apache Kafka, shared by all tests. One that stops it starts it again."""
    require("java", "mvn")
    with SecureBroker(tmp_path_factory.mktemp("kafka")) as running:
        yield running


@pytest.fixture(scope="session")
def mock_broker():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", MOCK], **pipes) as process:
        yield SimpleNamespace(address=process.stdout.readline().strip())


@pytest.fixture
def topic(broker):
    """Makes new topics on the real broker."""
    return lambda partitions=1, configs=(): Topic(broker.address, uuid.uuid4().hex).create(
        partitions, configs
    )


@pytest.fixture
def basic_topic(request):
    """A topic of four partitions: on the real broker if there can be one, or else on librdkafka's mock."""
    if not missing_tools():
        return request.getfixturevalue("topic")(4)
    address = request.getfixturevalue("mock_broker").address
    return Topic(address, uuid.uuid4().hex, client={"api_version": "2.3"})  # the first message creates it


@pytest.fixture
def source():
    """Opens sources, and closes them after the test."""
    with ExitStack() as stack:

        def opened(*topics, positions=(), input=(), share=(0, 1), **settings):
            config = KafkaConfig(**topics[0].settings | {"topics": [each.name for each in topics]} | settings)
            return stack.enter_context(
                closing(KafkaSource(config, InputConfig(**dict(input)), dict(positions), share))
            )

        yield opened
