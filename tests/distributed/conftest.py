import os
import secrets
import subprocess
import sys
import tempfile

import pytest

from streamw2v.distributed.runtime import LOOPBACK_ONLY

TWO_NODES = """
import sys
from ray.cluster_utils import Cluster
from streamw2v.distributed.runtime import private_node

cluster = Cluster()
with private_node() as options:
    for _ in range(2):
        cluster.add_node(num_cpus=1, **options)
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


@pytest.fixture(scope="session")
def nodes():
    """The overrides that put two workers on a Ray cluster of two nodes, with one CPU each."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_TMPDIR", folder)  # pytest's own folders are too long for a socket's name
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
        with subprocess.Popen(
            [sys.executable, "-c", TWO_NODES], env=os.environ | LOOPBACK_ONLY, **pipes
        ) as ray:
            yield "cluster.workers=2", f"cluster.address={ray.stdout.readline().strip()}"
