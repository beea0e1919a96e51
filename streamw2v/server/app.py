"""Puts the routes, their errors and their guard together."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from anyio.to_thread import current_default_thread_limiter
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.types import ASGIApp

from streamw2v.config import HttpConfig
from streamw2v.errors import SnapshotError, Streamw2vError, UnknownTokenError
from streamw2v.server.api import query_routes
from streamw2v.server.backend import Backend, Monitor
from streamw2v.server.dashboard import dashboard_routes
from streamw2v.server.guard import Guard
from streamw2v.server.senses import sense_routes

MAX_BODY_BYTES = 1 << 20


def build_app(config: HttpConfig, backend: Backend) -> ASGIApp:
    app = FastAPI(
        title="streamw2v",
        summary="Queries on word and node embeddings that stay fresh.",
        version=version("streamw2v"),
        docs_url=None,  # both of FastAPI's pages load scripts from a CDN
        redoc_url=None,
        redirect_slashes=False,
        max_body_size=MAX_BODY_BYTES,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={Streamw2vError: _refuse, RequestValidationError: _refuse_malformed},
        lifespan=_few_threads,
    )
    for routes in (query_routes, sense_routes, dashboard_routes):
        app.include_router(routes(backend))
    app.include_router(_operator_routes(backend.monitor))
    if config.token is not None:
        description = app.openapi()  # FastAPI keeps it, and serves the same object later
        description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        description["security"] = [{"token": []}]
    return Guard(app, config, backend.monitor.registry)


@asynccontextmanager
async def _few_threads(app: FastAPI) -> AsyncIterator[None]:
    """A flood of queries should queue, and not crowd out training with the default 40 threads."""
    current_default_thread_limiter().total_tokens = max(2, os.cpu_count() or 1)
    yield


def _operator_routes(monitor: Monitor) -> APIRouter:
    """These are coroutines, so that they never queue behind queries for a thread."""
    router = APIRouter(default_response_class=PlainTextResponse)

    def probe(problem: str | None) -> Response:
        return PlainTextResponse(f"{problem or 'ok'}\n", 503 if problem else 200)

    @router.get("/healthz", openapi_extra={"security": []})
    @router.head("/healthz", include_in_schema=False)
    async def healthz() -> Response:
        """200, or 503 with the reason if the process needs a restart."""
        return probe(monitor.health())

    @router.get("/readyz", openapi_extra={"security": []})
    @router.head("/readyz", include_in_schema=False)
    async def readyz() -> Response:
        """200, or 503 with the reason if the process is not doing its work now."""
        return probe(monitor.readiness())

    @router.get("/metrics")
    async def metrics() -> Response:
        """Metrics in Prometheus's text format."""
        return Response(generate_latest(monitor.registry), media_type=CONTENT_TYPE_LATEST)

    return router


async def _refuse(request: Request, error: Streamw2vError) -> Response:
    status = 404 if isinstance(error, UnknownTokenError) else 503 if isinstance(error, SnapshotError) else 422
    return JSONResponse({"detail": str(error)}, status)


async def _refuse_malformed(request: Request, error: RequestValidationError) -> Response:
    """One line, where FastAPI's own answer repeats the whole input."""
    problem = error.errors()[0]
    if problem["type"] == "json_invalid" or isinstance(problem.get("input"), bytes):
        detail = "the body must be JSON, sent with `Content-Type: application/json`"
    else:
        place = ".".join(map(str, problem["loc"][1:])) or "body"
        detail = f"{place}: {problem['msg'].removeprefix('Value error, ')}"
    return JSONResponse({"detail": detail}, 422)
