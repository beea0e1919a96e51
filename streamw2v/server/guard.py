"""What every request passes through: who may ask, protective headers, and the count of answers."""

import re
import time
from hmac import compare_digest

from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from streamw2v.config.http import HttpConfig, is_loopback

# Probes cannot send a token, and a browser must load the page before it can ask for one.
_PUBLIC = re.compile(r"/|/healthz|/readyz|/static/\w+\.\w+")

_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-store"),
]


class Guard:
    def __init__(self, app: ASGIApp, config: HttpConfig, registry: CollectorRegistry) -> None:
        self._app = app
        self._config = config
        self._requests = Counter(
            "streamw2v_http_requests", "HTTP requests answered.", ["route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "streamw2v_http_request_seconds",
            "Time taken to answer.",
            ["route"],
            buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1),
            registry=registry,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = time.perf_counter()

        async def send_and_count(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
                route = getattr(scope.get("route"), "path", "other")
                self._requests.labels(route, message["status"]).inc()
                self._seconds.labels(route).observe(time.perf_counter() - started)
            await send(message)

        return await (self._refusal(scope) or self._app)(scope, receive, send_and_count)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if self._config.token is not None:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            matches = compare_digest(given.strip().encode(), self._config.token.get_secret_value().encode())
            if not (matches and scheme.lower() == "bearer") and not _PUBLIC.fullmatch(scope["path"]):
                detail = "send the value of http.token as `Authorization: Bearer TOKEN`"
                return JSONResponse({"detail": detail}, 401, {"www-authenticate": "Bearer"})
        elif not self._config.allow_anonymous:
            # A web page can point its own name at 127.0.0.1 (DNS rebinding), but its requests keep that name.
            host = re.sub(r":\d*$", "", headers.get("host", "localhost")).strip("[]")
            if not is_loopback(host):
                detail = "the Host header must be localhost or a loopback address, unless http.token is set"
                return JSONResponse({"detail": detail}, 403)
        return None
