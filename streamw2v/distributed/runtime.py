"""Joining a Ray cluster, or starting one that keeps to this machine."""

import io
import logging
import os
import re
import secrets
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from types import ModuleType
from typing import Any
from unittest.mock import patch

from streamw2v.errors import ConfigError, Streamw2vError

log = logging.getLogger(__name__)

# Ray reads the first of these when it is imported. Without it, Ray finds its own address by routing towards
# 8.8.8.8, puts that in place of any loopback address that it is given, and listens on all interfaces.
LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
_LOOPBACK = ("127.", "localhost:", "[::1]:")
_QUIET = {"configure_logging": False, "log_to_driver": False}


@contextmanager
def private_node() -> Iterator[dict[str, Any]]:
    """Options for a Ray node that is started inside this block, and then asks no cloud's metadata service.

    Ray's API server asks even with the dashboard and usage statistics off, and no option leaves it out.
    Nothing here needs it, or the autoscaler's monitor. A machine with a TPU would ask too, unless it claims none.
    """
    node = import_module("ray._private.node").Node
    with patch.object(node, "start_api_server"), patch.object(node, "start_monitor"):
        yield {"include_dashboard": False, "num_gpus": 0, "resources": {"TPU": 0}}


@contextmanager
def connected(address: str | None, cpus: int) -> Iterator[None]:
    """Join the cluster at `address`, or start one with so many CPUs. Call it before anything imports Ray."""
    on_sigterm = signal.getsignal(signal.SIGTERM)
    ray = _join(address) if address else _start(cpus)
    signal.signal(signal.SIGTERM, on_sigterm)  # Ray's handler exits without a snapshot
    with redirect_stdout(_News()):
        try:
            yield
        finally:
            ray.shutdown()


class _News(io.StringIO):
    """Logs the first sentence of what Ray prints, such as news of a dead worker."""

    def write(self, text: str) -> int:
        if line := re.sub(r"\x1b\[[\d;]*m", "", text).strip():
            log.warning("Ray: %s", line.partition(". ")[0])
        return len(text)


def _start(cpus: int) -> ModuleType:
    os.environ.update(LOOPBACK_ONLY, RAY_AUTH_MODE="token")
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))  # keeps this machine's other users out
    ray = import_module("ray")
    with private_node() as options:
        try:
            ray.init("local", num_cpus=cpus, _system_config={"worker_niceness": 0}, **options, **_QUIET)
        except Exception as error:  # Ray raises no narrower kind
            raise Streamw2vError(f"Ray did not start, and its logs may say more: {error}") from error
    return ray


def _join(address: str) -> ModuleType:
    if address.startswith(_LOOPBACK):
        os.environ.update(LOOPBACK_ONLY)
    ray = import_module("ray")
    try:
        if address != "auto":  # Ray itself would go on trying for many minutes
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address, **_QUIET)
    except ray.exceptions.AuthenticationError as error:
        raise ConfigError(f"the Ray cluster at {address} wants its token: set RAY_AUTH_TOKEN") from error
    except OSError as error:
        raise ConfigError(f"no Ray cluster answers at {address}: check cluster.address") from error
    return ray
