"""A one-node Apache Kafka on loopback, for the example, the tests and the benchmark.

    python examples/kafka/broker.py [PORT]

It needs Java 17 or later and Maven, which fetches the jars once. Its topics last until it is stopped.
"""

import base64
import hashlib
import os
import secrets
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
USER = "streamw2v"

PROPERTIES = """
process.roles=broker,controller
node.id=1
log.dirs={folder}/data
listeners=PLAINTEXT://{address},CONTROLLER://{controller}
advertised.listeners=PLAINTEXT://{address}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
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
SECURE = """
listeners=PLAINTEXT://{address},SASL_SSL://{secure_address},CONTROLLER://{controller}
advertised.listeners=PLAINTEXT://{address},SASL_SSL://{secure_address}
ssl.keystore.type=PEM
ssl.keystore.location={folder}/broker.pem
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config={jaas}.plain.PlainLoginModule required user_{user}="{password}";
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config={jaas}.scram.ScramLoginModule required;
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


def write_certificates(folder):
    import trustme  # only the tests have it
    from cryptography.hazmat.primitives.serialization import (
        Encoding,
        NoEncryption,
        PrivateFormat,
        load_pem_private_key,
    )

    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    issued = authority.issue_cert("127.0.0.1")
    key = load_pem_private_key(issued.private_key_pem.bytes(), None)
    pkcs8 = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())  # Java reads no other
    (folder / "broker.pem").write_bytes(pkcs8 + issued.cert_chain_pems[0].bytes())


class Broker:
    """Runs inside a `with` block, in which it can be stopped and started again with its data and ports.

    `address` takes plain connections. If `secure`, `secure_address` takes TLS with SASL as in `secure_client`.
    """

    def __init__(self, folder, port=None, secure=False):
        self.folder = Path(folder)
        free, secure_port, controller = free_ports(3)
        self.port = port or free
        self.address, self.secure_address = f"127.0.0.1:{self.port}", f"127.0.0.1:{secure_port}"
        password = secrets.token_hex(12)
        self.secure_client = {
            "security_protocol": "SASL_SSL",
            "ssl_cafile": str(self.folder / "ca.pem"),
            "sasl_mechanism": "SCRAM-SHA-512",
            "sasl_plain_username": USER,
            "sasl_plain_password": password,
        }
        if secure:
            write_certificates(self.folder)
        self._properties = self.folder / "broker.properties"
        self._properties.write_text(
            (PROPERTIES + SECURE if secure else PROPERTIES).format(
                folder=self.folder,
                address=self.address,
                secure_address=self.secure_address,
                controller=f"127.0.0.1:{controller}",
                jaas="org.apache.kafka.common.security",
                user=USER,
                password=password,
            )
        )
        self._java = [*JAVA, "-cp", f"{fetch_jars()}/*"]
        storage = [*self._java, "kafka.tools.StorageTool", "format", f"--config={self._properties}"]
        cluster_id = base64.urlsafe_b64encode(os.urandom(16)).decode().rstrip("=")
        scram = f"SCRAM-SHA-512=[name={USER},password={password}]"
        subprocess.run(
            [*storage, f"--cluster-id={cluster_id}", f"--add-scram={scram}"],
            check=True,
            stdout=subprocess.DEVNULL,
        )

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
