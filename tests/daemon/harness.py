"""Running commands, and a daemon to talk to."""

import json
import logging
import re
import resource
import signal
import subprocess
from contextlib import contextmanager

import httpx
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from streamw2v.cli import streamw2v
from streamw2v.snapshots import open_snapshot
from tests.support import COMMAND, wait_until


def command(*arguments, **options):
    """Run a command in this process, which is quicker. A user's error is raised."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    loggers = logging.root.handlers[:]
    try:
        return CliRunner().invoke(streamw2v, list(map(str, arguments)), catch_exceptions=False, **options)
    finally:
        logging.root.handlers[:] = loggers
        logging.captureWarnings(False)
        for number, handler in handlers.items():
            signal.signal(number, handler)


def train(model, *arguments):
    small = "--vector-size=16", "--min-count=1", "--max-vocab-size=10000"
    result = command("train", "--model", model, *small, *arguments)
    assert result.exit_code == 0, result.stderr
    return result


def meta(model):
    return open_snapshot(model, verify=True).meta


def dead_letters(model):
    return [
        json.loads(line)
        for path in sorted(model.glob("rejected*"))
        for line in path.read_bytes().splitlines()
    ]


@contextmanager
def file_size_limit(size):
    """Make writes fail as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


class Daemon:
    """`streamw2v run` following `folder/input`."""

    def __init__(self, folder, process):
        self.folder, self.process, self.model = folder, process, folder / "model"

    def log(self):
        return (self.folder / "log").read_text()

    def wait_for_log(self, pattern):
        def found():
            ended = self.process.poll() is not None
            match = re.search(pattern, self.log())
            assert match or not ended, self.log()
            return match

        return wait_until(found)

    def append(self, content):
        with (self.folder / "input").open("ab") as file:
            file.write(content)

    def get(self, path):
        return httpx.get(self.wait_for_log(r"http://[\d.:]+")[0] + path, trust_env=False, timeout=30)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return next((s.value for s in samples if (s.name, s.labels) == (f"streamw2v_{name}", labels)), None)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(60)


@contextmanager
def daemon(folder, *overrides, program=COMMAND):
    (folder / "input").touch()
    config = {
        "model_dir": str(folder / "model"),
        "source": {"files": {"paths": [str(folder / "input")], "follow": True}},
        "model": {"vector_size": 16, "min_count": 1, "max_vocab_size": 10_000},
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    arguments = [*program, "run", folder / "config.yaml", *(f"--set={override}" for override in overrides)]
    with (folder / "log").open("w") as log, subprocess.Popen(arguments, stderr=log) as process:
        try:
            yield Daemon(folder, process)
        finally:
            process.kill()
