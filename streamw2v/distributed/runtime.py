"""Joining a Ray cluster, or starting one that keeps to this machine."""

import os
import secrets
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from streamw2v.errors import ConfigError, require_extra

# Ray reads the first of these when it is imported. Without it, Ray finds its own address by routing towards
# 8.8.8.8, puts that in place of any loopback address that it is given, and listens on all interfaces.
LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
_LOOPBACK = ("127.", "localhost:", "[::1]:")


@contextmanager
def private_node() -> Iterator[dict[str, Any]]:
    """Options for a Ray node that is started inside this block, and then asks no cloud's metadata service.

    Ray's API server asks even with the dashboard and usage statistics off, and no option leaves it out.
    Nothing here needs it, or the autoscaler's monitor. A machine with a TPU would ask too, unless it claims none.
    """
    node = require_extra("ray._private.node", "cluster.workers").Node
    with patch.object(node, "start_api_server"), patch.object(node, "start_monitor"):
        yield {"include_dashboard": False, "num_gpus": 0, "resources": {"TPU": 0}}


@contextmanager
def connected(address: str | None, cpus: int) -> Iterator[None]:
    """Join the cluster at `address`, or start one with so many CPUs. Call it before anything imports Ray."""
    if address is None or address.startswith(_LOOPBACK):
        os.environ.update(LOOPBACK_ONLY)
    if address is None:  # keeps this machine's other users out, with no token file to write
        os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
    ray = require_extra("ray", "cluster.workers")
    quiet = {"configure_logging": False, "log_to_driver": False}
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        if address:
            ray.init(address, **quiet)
        else:
            with private_node() as options:
                ray.init("local", num_cpus=cpus, **options, **quiet)
    except ConnectionError as error:
        raise ConfigError(f"no Ray cluster answers at {address}: check cluster.address") from error
    signal.signal(signal.SIGTERM, on_sigterm)  # Ray's handler exits without a snapshot
    try:
        yield
    finally:
        ray.shutdown()
