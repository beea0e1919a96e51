"""Runs the HTTP server beside other work."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

import uvicorn

from streamw2v.config import HttpConfig
from streamw2v.errors import ConfigError
from streamw2v.server.backend import Backend

log = logging.getLogger(__name__)


@contextmanager
def listen(config: HttpConfig, backend: Backend) -> Iterator[str]:
    """Take the port, answer on another thread, and yield the URL. Requests in flight finish on leaving."""

    def load_app() -> object:
        # FastAPI is slow to import, so the server's thread does it while early connections queue.
        from streamw2v.server.app import build_app

        return build_app(config, backend)

    server = uvicorn.Server(
        uvicorn.Config(
            load_app,
            factory=True,
            http="h11",  # httptools puts no bound on the size of headers
            ws="none",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,  # longer than proxies keep an idle connection, so that they close first
            timeout_graceful_shutdown=3,
        )
    )
    with _bind(config.host, config.port) as listener:
        host, port = listener.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        thread = Thread(target=server.run, args=([listener],), name="http", daemon=True)
        thread.start()
        log.info("Serving the API and the dashboard at %s", url)
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def _bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "Unknown host"
        raise ConfigError(
            f"cannot listen on {host} port {port}: {reason}; set another http.port or http.host"
        ) from None
    # asyncio sets this only on sockets of its own making, and without it each answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
