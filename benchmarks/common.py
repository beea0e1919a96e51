"""Timing, processes, peers and scoring that the benchmarks share."""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

COMMAND = [sys.executable, "-m", "streamw2v"]

# Linux starts a child's peak memory at its parent's, so a small process stands between.
_STOPWATCH = """
import os, sys, time
started = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
sys.exit(status != 0)
"""


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def parser(description, *paths):
    """A command line that starts with these paths."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    for name in paths:
        parser.add_argument(name, type=Path)
    return parser


def seconds(action, repeat=1):
    """The median time of calling `action`."""
    times = []
    for _ in range(repeat):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return statistics.median_high(times)


def process(*command):
    """Time a whole process. Its output is shown only if it fails."""
    command = list(map(str, command))
    done = subprocess.run([sys.executable, "-S", "-c", _STOPWATCH, *command], capture_output=True)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr.decode(errors='replace')}")
    return Run(*map(float, done.stdout.split()))


def python(code):
    return process(sys.executable, "-c", code)


def streamw2v(*arguments):
    return process(*COMMAND, *arguments)


def train(corpus, model, *options, repeat=1):
    """The median of some whole processes that each train a new model, which replaces the folder `model`."""
    runs = []
    for _ in range(repeat):
        shutil.rmtree(model, ignore_errors=True)
        runs.append(streamw2v("train", corpus, "--model", model, *options))
    return statistics.median_high(runs)


def warm_up(corpus, *options):
    """Fill the compile cache for these options, by training on the first lines of a plain file."""
    with TemporaryDirectory() as folder, corpus.open("rb") as lines:
        (head := Path(folder, corpus.name)).write_bytes(b"".join(islice(lines, 2000)))
        train(head, Path(folder, "model"), *options)


def gensim_train(corpus, model, **keywords):
    """A whole process of gensim in its fastest mode, which saves the file `model`."""
    keywords = {"corpus_file": str(corpus), "sg": 1, "epochs": 1, "workers": 2} | keywords
    return python(f"from gensim.models import Word2Vec; Word2Vec(**{keywords}).save({str(model)!r})")


def score_words(scorer, vectors):
    """Run a scoring script on a binary word2vec file. The script prints JSON with a "score"."""
    return json.loads(subprocess.check_output([sys.executable, scorer, vectors]))["score"]


def score_vectors(scorer, vectors):
    """The same, for our vectors or gensim's."""
    with TemporaryDirectory() as folder:
        vectors.save_word2vec_format(path := f"{folder}/vectors.bin", binary=True)
        return score_words(scorer, path)


class Client:
    """One kept-alive connection to a server on this machine."""

    def __init__(self, port):
        self.connection = HTTPConnection("127.0.0.1", port)

    def request(self, path, body=None):
        """Get, or else post a body of JSON. Returns the answer's status and bytes."""
        self.connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"})
        response = self.connection.getresponse()
        return response.status, response.read()

    def metrics(self):
        """Those without labels, less the prefix `streamw2v_`."""
        samples = re.findall(r"^(?:streamw2v_)?(\w+) (\S+)$", self.request("/metrics")[1].decode(), re.M)
        return {name: float(value) for name, value in samples}


@contextmanager
def listening(*command):
    """Yield a process, with a pipe for its input, and the port that it logs. It is killed afterwards."""
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            log = b""
            while not (url := re.search(rb"http://127\.0\.0\.1:(\d+)", log)):
                if not (line := child.stderr.readline()):
                    raise RuntimeError(f"{command} failed:\n{log.decode(errors='replace')}")
                log += line
            yield child, int(url[1])
        finally:
            child.kill()


def server(*arguments):
    """`streamw2v run` or `serve`, listening on a free port."""
    return listening(*COMMAND, *arguments, "--set=http.port=0")


def daemon(model, /, **config):
    """A `server` that learns into the folder `model`. The keywords are sections of its config."""
    (path := model.with_suffix(".yaml")).write_text(json.dumps({"model_dir": str(model)} | config))
    return server("run", path)


def report(name, **figures):
    """Print one row of results."""
    shown = (
        f"{key} {value:.4g}" if isinstance(value, float) else f"{key} {value}"
        for key, value in figures.items()
    )
    print(f"{name}: {', '.join(shown)}".replace("_", " "), flush=True)
