"""All that needs the broker to go down shares one outage, since a restart takes seconds."""

from contextlib import closing

import pytest

from streamw2v.config import Config
from streamw2v.daemon.feed import Feed
from streamw2v.errors import SourceError
from tests.kafka.support import Drain, numbered, replayed, snapshot_of
from tests.support import wait_until

pytestmark = pytest.mark.xdist_group("kafka")


def test_a_broker_restart_loses_and_repeats_nothing(broker, topic, source):
    news, shortened, out = topic(2), topic(), topic(1, {"cleanup.policy": "compact"})
    backlog = [value.ljust(1000) for value in numbered(0, 8000)]
    news.produce(backlog, range(2), batch_size=16384)
    midstream = Drain(source(news, client={"fetch_max_bytes": 100_000})).take(1)

    shortened.produce(numbered(0, 3))
    (segment,) = (broker.folder / "data" / f"{shortened.name}-0").glob("*.log")
    kept = segment.read_bytes()
    shortened.produce(numbered(3, 6))
    before = Drain(source(shortened)).take(6)
    before.source.close()

    broker.stop()
    try:
        segment.write_bytes(kept)  # as a power cut or an unclean election would leave it
        for index in segment.parent.glob("*index"):
            index.unlink()
        midstream.until(lambda drain: not drain.source.status().reachable)
        assert len(midstream.values) < len(backlog)
        latecomer = Drain(source(news))
        feed = Feed(Config(feed={"topic": out.name, "bootstrap_servers": out.address}))
        feed.publish(snapshot_of({"passed over": [1, 2]}))
        wait_until(lambda: feed.failures)
        feed.publish(snapshot_of({"latest": [3, 4]}))
    finally:
        broker.start()

    news.produce(numbered(0, 10), range(2))
    for drain in (midstream, latecomer):
        assert sorted(drain.take(8010).values) == sorted(backlog + numbered(0, 10))
        assert drain.source.status().reachable
    with closing(feed):
        assert wait_until(lambda: replayed(out)) == {"latest": [3, 4]}

    shortened.produce(numbered(10, 20))  # offset 6 exists again, so only the leader epoch can tell
    with pytest.raises(SourceError, match=r"cut it back\. To go on at offset 3"):
        Drain(source(shortened, positions=before.positions)).take(1)
    assert Drain(source(shortened, positions=before.positions, skip_lost=True)).take(10).values == numbered(
        10, 20
    )
