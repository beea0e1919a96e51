import pytest

from streamw2v import StreamingNode2Vec
from tests.kafka.support import Drain

pytestmark = pytest.mark.xdist_group("kafka")


def test_edges_expire_by_their_own_time_or_else_their_message_timestamp(topic, source):
    events = topic(1, {"retention.ms": "-1"})
    producer = events.producer()
    for event, minute in [
        ("ann bob", 0),
        ("cy,di", 40),
        ('{"src": "di", "dst": "ed", "time": "2020-01-01"}', 50),
        ("cy fay", 60),
        ("cy gus", 70),
        ('{"op": "delete", "src": "fay", "dst": "cy"}', 70),
    ]:
        producer.produce(events.name, event, timestamp=1_700_000_000_000 + minute * 60_000)
    assert producer.flush(60) == 0
    model = StreamingNode2Vec(expire_after="1h")
    for batch in Drain(source(events, input={"format": "edges"})).take(6).batches:
        assert not model.learn(model.decode(batch))
    assert sorted(model.wv.index_to_key) == ["cy", "di", "gus"]
    assert +model.outcomes == {"added": 4, "expired": 1, "too_old": 1, "deleted": 1}
