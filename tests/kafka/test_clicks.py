import pytest

from streamw2v.model.sessions import SessionModel
from tests.kafka.support import Drain

pytestmark = pytest.mark.xdist_group("kafka")


def test_bare_items_are_grouped_by_message_key_and_timestamp(topic, source):
    clicks = topic(2, {"retention.ms": "-1"})
    producer = clicks.producer()
    for key, item, minute in [
        ("ann", "tent", 0),
        ("bob", "cot", 1),
        ("ann", "stove", 2),
        ("ann", "capo", 99),
    ]:
        producer.produce(clicks.name, item, key, timestamp=1_700_000_000_000 + minute * 60_000)
    assert producer.flush(60) == 0
    model = SessionModel(min_count=1)
    for batch in Drain(source(clicks, input={"format": "events"})).take(4).batches:
        assert not model.learn(model.decode(batch))
    model.end_of_input()
    assert sorted(model.wv.index_to_key) == ["stove", "tent"]
