from queue import SimpleQueue

import pytest

from streamw2v.errors import SourceError
from streamw2v.sources.kafka import courier
from streamw2v.sources.kafka.cluster import OutageError
from tests.support import wait_until


class Recipient:
    """Each delivery waits for the test to give its outcome: an error, or None."""

    def __init__(self, *outcomes):
        self.tried, self.outcomes = [], SimpleQueue()
        for outcome in outcomes:
            self.outcomes.put(outcome)
        self.courier = courier.Courier(self.receive, "deliver")

    def receive(self, item):
        self.tried.append(item)
        if error := self.outcomes.get(timeout=60):
            raise error


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(courier, "_FIRST_PAUSE", 0.001)
    monkeypatch.setattr(courier, "_PATIENCE", 1000)


def test_a_short_outage_is_waited_out_in_silence_also_while_closing(caplog):
    recipient = Recipient(*[OutageError()] * 5, None)
    recipient.courier.send("offsets")
    recipient.courier.close(60)
    assert recipient.tried == ["offsets"] * 6
    assert (recipient.courier.failures, caplog.messages) == (0, [])


@pytest.mark.parametrize(("error", "patience"), [(OutageError("no"), 0), (SourceError("no"), 1000)])
def test_a_lasting_failure_is_counted_each_time_and_logged_once(monkeypatch, caplog, error, patience):
    monkeypatch.setattr(courier, "_PATIENCE", patience)
    recipient = Recipient(error, error, error, None, error, None)
    for item, tries in ("first", 4), ("second", 6):
        recipient.courier.send(item)
        wait_until(lambda tries=tries: len(recipient.tried) == tries)
    recipient.courier.close(60)
    assert recipient.tried == ["first"] * 4 + ["second"] * 2
    assert (recipient.courier.failures, caplog.messages) == (4, ["Could not deliver: no"] * 2)


@pytest.mark.parametrize("outcome", [None, OutageError()])
def test_only_the_latest_item_follows_the_one_under_way(outcome):
    recipient = Recipient()
    recipient.courier.send(1)
    wait_until(lambda: recipient.tried)
    recipient.courier.send(2)
    recipient.courier.send(3)
    recipient.outcomes.put(outcome)
    recipient.outcomes.put(None)
    recipient.courier.close(60)
    assert recipient.tried == [1, 3]


def test_closing_cuts_a_pause_short_for_one_last_try(monkeypatch, caplog):
    monkeypatch.setattr(courier, "_FIRST_PAUSE", 1000)
    monkeypatch.setattr(courier, "_PATIENCE", 0)
    recipient = Recipient(OutageError("down"), OutageError("still down"))
    recipient.courier.send(1)
    wait_until(lambda: recipient.courier.failures)
    recipient.courier.close(60)
    assert caplog.messages == ["Could not deliver: down", "Could not deliver: still down"]
