"""The table's rows for HTTP. Run as a module, this is their baseline: gensim behind plain FastAPI routes."""

import json
import sys
from functools import partial
from urllib.parse import quote

import numpy as np
import uvicorn
from fastapi import Body, FastAPI, Query
from gensim.models import KeyedVectors

from benchmarks.common import Client, daemon, listening, server
from benchmarks.table_inputs import Baseline, Row
from benchmarks.table_queries import some_tokens
from tests.support import wait_until

STATUS = ["/v1/info", "/healthz", "/readyz", "/metrics", "/openapi.json", "/", "/dashboard/activity"]


def gensim_app(wv):
    app = FastAPI()

    @app.get("/healthz")
    def nothing():
        return "ok"

    @app.get("/v1/similar")
    def similar(token: str):
        return wv.most_similar(token)

    @app.get("/v1/analogy")
    def analogy(positive: list[str] = Query(), negative: list[str] = Query()):  # noqa: B008
        return wv.most_similar(positive, negative)

    @app.get("/v1/vector")
    def vector(token: str):
        return wv[token].tolist()

    @app.post("/v1/neighbours")
    def neighbours(vector: list[float] = Body(embed=True)):  # noqa: B008
        return wv.similar_by_vector(np.array(vector, np.float32))

    @app.post("/v1/vectors")
    def vectors(tokens: list[str] = Body(embed=True)):  # noqa: B008
        return {token: wv[token].tolist() for token in tokens}

    @app.post("/v1/embed")
    def embed(text: str = Body(embed=True)):
        return wv.get_mean_vector(text.lower().split()).tolist()

    return app


def gensim_server(path):
    return listening(sys.executable, "-m", __spec__.name, path)


def ask(port, path, body=None):
    """An action that asks on one connection, once the route has had its first request."""
    client, body = Client(port), body and json.dumps(body).encode()

    def action():
        status, answer = client.request(path, body)
        assert status == 200, (path, answer)

    action()
    client.connection.close()  # or the server might, while it is idle
    return action


def first_answer(started, path):
    with started() as (_, port):
        wait_until(lambda: Client(port).request(path)[0] == 200)


def routes(inputs):
    """Neither server has other work. The replica builds no index."""
    tokens = some_tokens(inputs.gensim.wv, 100)
    a, b, c = map(quote, tokens[:3])
    similar = f"/v1/similar?token={a}"
    queries = {
        "`/v1/similar`": [similar],
        "`/v1/analogy`": [f"/v1/analogy?positive={a}&positive={b}&negative={c}"],
        "`/v1/neighbours`": ["/v1/neighbours", {"vector": inputs.gensim.wv[tokens[0]].tolist()}],
        "`/v1/vector`": [f"/v1/vector?token={a}"],
        "`/v1/vectors`, 100 tokens": ["/v1/vectors", {"tokens": tokens}],
        "`/v1/embed`, 100 tokens": ["/v1/embed", {"text": " ".join(tokens)}],
    }
    servers = {
        "serve": partial(server, "serve", inputs.model_folder, "--exact"),
        "run": partial(daemon, inputs.model_folder, source={"files": {"paths": "-"}}),
    }
    peer = partial(gensim_server, inputs.keyed_file)
    starting = Baseline("gensim and FastAPI", partial(first_answer, peer, similar))
    for command, start in servers.items():
        yield Row(f"`{command}`, to its first answer", "CLI", partial(first_answer, start, similar), starting)
    with peer() as (_, their_port):
        for command, start in servers.items():
            interface, nothing = f"HTTP, `{command}`", Baseline("an empty route", ask(their_port, "/healthz"))
            with start() as (_, port):
                for name, request in queries.items():
                    baseline = Baseline("gensim and FastAPI", ask(their_port, *request))
                    yield Row(name, interface, ask(port, *request), baseline)
                baseline = Baseline("their `/v1/similar`", ask(their_port, similar))
                yield Row("`/dashboard/map`", interface, ask(port, f"/dashboard/map?query={a}"), baseline)
                for path in STATUS:
                    yield Row(f"`{path}`", interface, ask(port, path), nothing)


if __name__ == "__main__":
    uvicorn.run(gensim_app(KeyedVectors.load(sys.argv[1])), port=0, access_log=False)
