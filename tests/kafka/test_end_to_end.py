"""A record produced to Kafka reaches everyone who uses the vectors."""

import json
from contextlib import closing

import numpy as np
import pytest
from playwright.sync_api import expect

from examples.kafka.replay_feed import replay
from tests.server.conftest import browser, page  # noqa: F401
from tests.server.support import command, neighbours
from tests.support import topical, wait_until

pytestmark = pytest.mark.xdist_group("kafka")


def test_a_record_changes_an_answer_the_dashboard_the_feed_and_a_replica(topic, page, tmp_path):  # noqa: F811
    news = topic()
    news.produce([" ".join(record) for record in topical(1500)])
    feed, mirror = f"{news.name}-vectors", (tmp_path / "mirror").as_uri()
    config = {
        "model_dir": str(tmp_path / "model"),
        "source": {"kafka": news.settings},
        "model": {"vector_size": 16, "replay": 0},
        "snapshot": {"every": "500ms", "mirror": mirror},
        "feed": {"topic": feed, "threshold": 0},
    }
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    with (
        command(tmp_path / "daemon.log", "run", tmp_path / "config.yaml") as daemon,
        command(tmp_path / "replica.log", "serve", mirror) as replica,
    ):
        wait_until(lambda: daemon.get("/v1/info").json()["records"] == 1500)
        page.goto(f"{daemon.base_url}/#q=quokka")
        expect(page.locator("#search-note")).to_contain_text("has no vector", timeout=60_000)
        assert neighbours(daemon, "quokka") == []

        news.produce(["Quokka! " + "t6w1 t6w2 quokka t6w3 t6w4 t6w5 " * 40])

        wait_until(lambda: [token[:3] for token in neighbours(daemon, "quokka", 3)] == ["t6w"] * 3)
        expect(page.locator("#neighbours .token").first).to_contain_text("t6w", timeout=60_000)
        expect(page.locator("#arrivals .token").first).to_have_text("quokka", timeout=60_000)
        wait_until(lambda: replica.get("/v1/vector?token=quokka").is_success)
        vector = np.float32(daemon.get("/v1/vector?token=quokka").json()["vector"])
        assert np.array_equal(np.float32(replica.get("/v1/vector?token=quokka").json()["vector"]), vector)
        with news.admin() as admin:
            wait_until(lambda: feed in admin.list_topics())
        with closing(replay(news.address, feed)) as states:
            assert np.array_equal(next(held for held in states if "quokka" in held)["quokka"], vector)
