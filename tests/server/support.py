"""Servers on loopback for the tests in this folder."""

import re
import subprocess
from contextlib import contextmanager

import httpx
from prometheus_client import CollectorRegistry

from streamw2v import StreamingWord2Vec
from streamw2v.config import HttpConfig
from streamw2v.daemon.live import serve_live
from streamw2v.server.listener import listen
from tests.support import COMMAND, topical, wait_until


class Calm:
    """The monitor of a model that no daemon feeds."""

    def __init__(self):
        self.registry = CollectorRegistry()
        self.problem = None

    def health(self):
        return None

    def readiness(self):
        return self.problem

    def lag(self):
        return 1234, "records"


def trained(records=(), **keywords):
    model = StreamingWord2Vec(**{"vector_size": 16, "min_count": 2, "workers": 1} | keywords)
    model.update([*topical(1500), *records])
    return model


def client_of(url):
    return httpx.Client(base_url=url, trust_env=False, timeout=60)


@contextmanager
def live(model, monitor=None, **config):
    with serve_live(HttpConfig(port=0, **config), model, monitor or Calm()) as url, client_of(url) as client:
        yield client


@contextmanager
def replicated(replica):
    replica.update()
    with listen(HttpConfig(port=0), replica) as url, client_of(url) as client:
        yield client


@contextmanager
def command(log, *arguments):
    """Run `run` or `serve` on a free port, logging to the file `log`. SIGTERM must end it cleanly."""
    with log.open("w") as errors:
        process = subprocess.Popen([*COMMAND, *map(str, arguments), "--set", "http.port=0"], stderr=errors)

    def announced():
        assert process.poll() is None, log.read_text()
        return re.search(r"http://127\.0\.0\.1:\d+(?=\n)", log.read_text())

    try:
        with client_of(wait_until(announced)[0]) as client:
            yield client
        process.terminate()
        assert process.wait(60) == 0, log.read_text()
    finally:
        process.kill()
        process.wait()


def neighbours(client, token, topn=10):
    """The nearest tokens, or none if this one is unknown."""
    response = client.get("/v1/similar", params={"token": token, "topn": topn})
    assert response.status_code in (200, 404), response.text
    return [entry["token"] for entry in response.json()] if response.is_success else []
