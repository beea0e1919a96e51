"""The command line on real Ray."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from kafka import TopicPartition

from examples.kafka.broker import free_ports
from streamw2v import load_vectors
from streamw2v.distributed.runtime import LOOPBACK_ONLY
from streamw2v.errors import ConfigError
from tests.daemon import harness
from tests.daemon.harness import Daemon, dead_letters, meta, train
from tests.kafka.conftest import broker, topic  # noqa: F401
from tests.kafka.support import replayed
from tests.kafka.test_daemon import learned, running
from tests.support import COMMAND, cli, topic_purity, topical, wait_until, write_lines

pytestmark = pytest.mark.xdist_group("kafka")

SMALL = "--vector-size=16", "--min-count=1", "--max-vocab-size=10000"
ISOLATED = "unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"
IMPATIENT = f"""
import os
os.environ.update({LOOPBACK_ONLY})  # Ray is imported earlier than usual
from streamw2v.cli import main
from streamw2v.distributed import learner
learner._PATIENCE, learner._GIVING_UP = 2, 4
main()
"""


def counts(model):
    vectors = load_vectors(model)
    return {token: vectors.get_vecattr(token, "count") for token in vectors.index_to_key}


def tokens_of(records):
    return Counter(token for record in records for token in record)


def workers(daemon):
    return [
        int(pid) for pid in re.findall(r"process (\d+)", daemon.wait_for_log("Workers have started.*")[0])
    ]


def parent(pid):
    return int(re.search(r"PPid:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def test_a_local_cluster_keeps_to_loopback_and_saves_when_its_group_is_signalled(tmp_path):
    """In a network namespace of its own, so that a failure reaches nobody."""
    if not all(map(shutil.which, ("strace", "unshare"))) or subprocess.call([*ISOLATED, "true"]):
        pytest.skip("it needs strace, ip and network namespaces")
    records = topical(100)
    source = {"files": {"paths": [str(write_lines(tmp_path / "input", records))]}}
    config = {"model_dir": str(tmp_path / "model"), "source": source, "cluster": {"workers": 1}}
    (tmp_path / "config").write_text(json.dumps(config | {"model": {"vector_size": 16}}))
    trace = "strace", "-f", "--seccomp-bpf", "-e", "bind,connect,sendto,sendmmsg,execve", "-s", "200"
    arguments = [*ISOLATED, *trace, "-o", tmp_path / "trace", "setsid", *COMMAND, "run", tmp_path / "config"]
    with (tmp_path / "log").open("w") as log, subprocess.Popen(arguments, stderr=log) as process:
        daemon = Daemon(tmp_path, process)
        group = os.getpgid(int(wait_until(lambda: children(process.pid) if workers(daemon) else None)[0]))
        try:
            daemon.wait_for_log("Saved snapshot")
        finally:
            os.killpg(group, signal.SIGTERM)
        assert process.wait(60) == 0, daemon.log()
    calls = (tmp_path / "trace").read_text()
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', calls))
    assert addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "htons(53)" not in calls and "gcs_server" in calls and "dashboard/dashboard.py" not in calls
    assert meta(daemon.model)["records"] == len(records) and "Warning" not in daemon.log().title()


def children(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def test_a_model_moves_between_one_process_and_a_cluster(nodes, tmp_path):
    first, second, third = topical(50), topical(60_000, seed=1), topical(50, seed=2)
    model, spread = tmp_path / "model", write_lines(tmp_path / "second", second)
    with spread.open("ab") as file:
        file.write(b"caf\xe9\n")
    train(model, write_lines(tmp_path / "first", first))
    cli("train", spread, "--model", model, "--epochs=2", *(f"--set={each}" for each in nodes))
    assert topic_purity(load_vectors(model)) > 0.99
    train(model, spread, write_lines(tmp_path / "third", third))
    assert counts(model) == tokens_of(first + second + third)
    assert (meta(model)["records"], meta(model)["rejected"]) == (60_100, 1)
    (letter,) = dead_letters(model)
    assert letter["position"].endswith("second line 60001") and letter["record"] == r"caf\xe9"


def test_a_wrong_setting_stops_a_cluster_and_loses_nothing(nodes, tmp_path):
    good, bad = tmp_path / "a.jsonl", tmp_path / "b.jsonl"
    good.write_text('{"text": "one two"}\n' * 100)
    bad.write_text('{"body": "one two"}\n' * 100)
    arguments = good, bad, "--model", tmp_path / "model", *SMALL
    done = cli("train", *arguments, "--field=text", *(f"--set={each}" for each in nodes), check=False)
    assert done.returncode == 1 and "missing_field" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
    train(tmp_path / "model", good, "--field=text")
    train(tmp_path / "model", bad, "--field=body")
    assert counts(tmp_path / "model") == {"one": 200, "two": 200}


def test_workers_do_not_take_a_models_format_for_the_users_choice(nodes, tmp_path):
    (tmp_path / "b.jsonl").write_text('{"text": "one two"}\n')
    train(tmp_path / "model", write_lines(tmp_path / "a", topical(5)), "--format=text")
    arguments = tmp_path / "b.jsonl", "--model", tmp_path / "model", *(f"--set={each}" for each in nodes)
    assert cli("train", *arguments, check=False).stderr.splitlines()[-1].startswith("Error: ")
    assert meta(tmp_path / "model")["records"] == 5


def test_silent_workers_are_reported_then_given_up_on_and_nothing_is_lost(nodes, tmp_path):
    def signal_all(number):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    overrides = *nodes, "cluster.round_bytes=1e5", "model.replay=0", "http.port=0"
    with harness.daemon(tmp_path, *overrides, program=[sys.executable, "-c", IMPATIENT]) as daemon:
        pids = workers(daemon)
        try:
            signal_all(signal.SIGSTOP)
            daemon.append(b"one two\n" * 100)
            daemon.wait_for_log("WARNING A worker has not answered")
            ready = daemon.get("/readyz")
            assert (ready.status_code, ready.text) == (503, "a worker does not answer\n")
            signal_all(signal.SIGCONT)
            wait_until(lambda: daemon.metric("records_total") == 100 and daemon.get("/readyz").is_success)
            signal_all(signal.SIGSTOP)
            daemon.append(b"two three\n" * 100)
            assert daemon.process.wait(60) == 1
        finally:
            signal_all(signal.SIGCONT)
    assert "ERROR a worker has not answered" in daemon.log() and meta(daemon.model)["records"] == 100
    train(daemon.model, tmp_path / "input")
    assert counts(daemon.model) == {"one": 100, "two": 200, "three": 100}


def test_two_nodes_count_a_topic_once_through_a_killed_worker_and_a_killed_driver(nodes, topic, tmp_path):  # noqa: F811
    news, feed, records = topic(4), topic(configs={"cleanup.policy": "compact"}), topical(80_000)
    messages = [json.dumps({"body": record}).encode() for record in records]
    overrides = (
        *nodes,
        f"source.kafka={json.dumps(news.settings | {'group': news.name})}",
        f"feed.topic={feed.name}",
        *("model.vector_size=16", "model.replay=0", "http.port=0", "snapshot.every=200ms"),
    )
    with running(tmp_path, "cluster.yaml", *overrides) as daemon:
        victim, other = workers(daemon)
        assert parent(victim) != parent(other), "they share a node"
        news.produce(messages[:20_000], range(4))
        wait_until(lambda: learned(daemon))
        os.kill(victim, signal.SIGSTOP)  # so that it dies with a round in hand
        news.produce(messages[20_000:40_000], range(4))
        os.kill(victim, signal.SIGKILL)
        wait_until(lambda: learned(daemon) == 40_000)
        assert daemon.metric("tokens_total") == 12 * 40_000
        daemon.wait_for_log("WARNING Ray: ")
        daemon.wait_for_log("Saved snapshot")
        news.produce(messages[40_000:70_000], range(4))
        wait_until(lambda: learned(daemon) > 40_000)
        daemon.stop(signal.SIGKILL)
    news.produce(messages[70_000:], range(4))
    with running(tmp_path, "cluster.yaml", *overrides) as daemon:
        workers(daemon)
        wait_until(lambda: learned(daemon) >= len(records))
        assert daemon.metric("lag_records", partition=f"{news.name}[3]") == 0
        assert daemon.get("/readyz").status_code == 200 and daemon.metric("loss") > 0
        wait_until(lambda: '"t3w' in daemon.get("/v1/similar?token=t3w0").text.replace('"t3w0"', ""))
        assert daemon.stop() == 0
    vectors = load_vectors(daemon.model)
    assert counts(daemon.model) == tokens_of(records) and topic_purity(vectors) > 0.99
    assert set(replayed(feed)) == set(vectors.index_to_key)
    with news.admin() as admin:
        offsets = admin.list_group_offsets(news.name)[news.name]
    assert np.all([offsets[TopicPartition(news.name, n)].offset == 20_000 for n in range(4)])


@pytest.mark.parametrize(
    "setting",
    ["input.format=edges", "input.format=events", "model.subwords=true", "model.senses=2", "model.replay=1"],
)
def test_what_cannot_be_spread_is_refused_with_a_reason(setting, tmp_path):
    text = write_lines(tmp_path / "input", topical(1))
    with pytest.raises(ConfigError, match=r"a cluster cannot .* because .* unset cluster\.workers"):
        train(tmp_path / "model", text, f"--set={setting}", "--set=cluster.workers=2")


def test_an_address_where_nothing_listens_is_reported_at_once(tmp_path):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    arguments = write_lines(tmp_path / "input", topical(1)), "--model", tmp_path / "model", *SMALL
    done = cli(
        "train", *arguments, "--set=cluster.workers=2", f"--set=cluster.address={address}", check=False
    )
    assert done.stderr.endswith(f"Error: no Ray cluster answers at {address}: check cluster.address\n")
