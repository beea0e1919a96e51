"""A one-node Apache Kafka on loopback, for the example, the tests and the benchmark.

    python examples/kafka/broker.py [PORT]

It needs Java 17 or later and Maven, which fetches the jars once. Its topics last until it is stopped.
"""

import base64
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock

POM = Path(__file__).with_name("pom.xml")
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
JAVA = ["java", "-Xmx400m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dlog4j2.level=WARN"]

PROPERTIES = """
process.roles=broker,controller
node.id=1
log.dirs={folder}/data
listeners=PLAINTEXT://{address},CONTROLLER://{controller}
advertised.listeners=PLAINTEXT://{address}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
controller.listener.names=CONTROLLER
controller.quorum.voters=1@{controller}
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
log.cleaner.dedupe.buffer.size=8388608
log.cleaner.backoff.ms=500
broker.heartbeat.interval.ms=200
"""


def missing_tools():
    return [tool for tool in ("java", "mvn") if not shutil.which(tool)]


def fetch_jars():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamw2v"
    jars = cache / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(jars.with_suffix(".lock")):
        if not jars.exists():
            print("Fetching Kafka with Maven. This happens once.", file=sys.stderr)
            partial = jars.with_suffix(".partial")
            command = ["mvn", "-q", "-B", "-f", POM, COPY_JARS, f"-DoutputDirectory={partial}"]
            subprocess.run(command, check=True)
            partial.rename(jars)
    return jars


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


class Broker:
    """Runs inside a `with` block, in which it can be stopped and started again with its data and ports.

    `properties` add to PROPERTIES or replace them, and `storage_options` go to Kafka's storage tool.
    """

    def __init__(self, folder, port=None, properties="", storage_options=()):
        self.folder = Path(folder)
        free, controller = free_ports(2)
        self.port = port or free
        self.address = f"127.0.0.1:{self.port}"
        places = {"folder": self.folder, "address": self.address, "controller": f"127.0.0.1:{controller}"}
        self._properties = self.folder / "broker.properties"
        self._properties.write_text((PROPERTIES + properties).format_map(places))
        self._java = [*JAVA, "-cp", f"{fetch_jars()}/*"]
        cluster_id = base64.urlsafe_b64encode(os.urandom(16)).decode().rstrip("=")
        options = [f"--config={self._properties}", f"--cluster-id={cluster_id}", *storage_options]
        command = [*self._java, "kafka.tools.StorageTool", "format", *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        socket.create_server(("127.0.0.1", self.port)).close()  # raises if the port is taken
        log = self.folder / "broker.log"
        with log.open("a") as output:
            command = [*self._java, "kafka.Kafka", self._properties]
            self._process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        deadline = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.1)
        self._process.kill()
        raise RuntimeError(f"Kafka did not start:\n{log.read_text()[-3000:]}")

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()


def main(port="9092"):
    if missing := missing_tools():
        sys.exit(f"Running Kafka needs Java 17 or later and Maven: install {' and '.join(missing)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory() as folder,
        Broker(folder, int(port)) as broker,
    ):
        print(f"Kafka is listening on {broker.address}. Ctrl-C stops it and deletes its topics.", flush=True)
        signal.pause()


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        sys.exit(f"Kafka did not start: {error}")
