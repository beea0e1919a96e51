import fcntl
import json
import os
import pty
import re
import resource
import signal
import socket
import struct
import subprocess
import sys
import termios
import time
from types import SimpleNamespace

import pytest
from prometheus_client import generate_latest

from streamw2v import load_vectors
from streamw2v.config import load_config
from streamw2v.daemon.dead_letters import DeadLetters
from streamw2v.daemon.learner import LocalLearner
from streamw2v.daemon.loop import Loop
from streamw2v.daemon.metrics import Metrics
from streamw2v.daemon.models import open_model
from streamw2v.errors import ConfigError, DivergedError, InputError, Streamw2vError
from streamw2v.snapshots import Store, has_snapshot, open_snapshot
from streamw2v.sources.base import SourceStatus
from tests.daemon.harness import command, daemon, meta, train
from tests.support import COMMAND, cli, topic_purity, topical, wait_until, write_lines


def test_train_continues_a_model_with_its_settings_and_reads_only_what_is_new(tmp_path):
    model, records = tmp_path / "model", topical(3000)
    train(model, write_lines(tmp_path / "a", records[:2000]), "--format=tokens", "--window=3")
    assert "no records that this model has not read" in train(model, tmp_path / "a").stderr
    command("train", write_lines(tmp_path / "a", records), "--model", model)
    facts = json.loads(command("info", model, "--json").stdout)
    assert [facts[key] for key in ("snapshot", "records", "tokens", "vocabulary")] == [2, 3000, 36_000, 200]
    assert facts["settings"]["model"]["window"] == 3 and len(facts["positions"]) == 1
    assert "36,000" in command("info", model).stdout
    assert topic_purity(load_vectors(model)) > 0.9


def test_epochs_train_again_and_count_nothing_again(tmp_path):
    corpus = write_lines(tmp_path / "corpus", topical(60))
    train(tmp_path / "once", corpus)
    train(tmp_path / "often", corpus, "--epochs=20")
    assert meta(tmp_path / "often")["tokens"] == 720
    assert (
        topic_purity(load_vectors(tmp_path / "often")) > topic_purity(load_vectors(tmp_path / "once")) + 0.2
    )


def test_epochs_that_are_not_done_are_owned_up_to(tmp_path):
    corpus = write_lines(tmp_path / "corpus", topical(60))
    assert "did nothing" not in train(tmp_path / "model", corpus, "--epochs=2").stderr
    assert "--epochs did nothing" in train(tmp_path / "model", corpus, "--epochs=2").stderr


def test_a_graph_takes_further_epochs_with_nothing_new_to_read(tmp_path):
    (tmp_path / "edges").write_text("a b\nb c\n")
    train(tmp_path / "model", tmp_path / "edges", "--format=edges")
    before = load_vectors(tmp_path / "model")["a"].copy()
    assert "--epochs" not in train(tmp_path / "model", tmp_path / "edges", "--epochs=2").stderr
    assert (load_vectors(tmp_path / "model")["a"] != before).any()


def test_a_run_that_got_nowhere_leaves_no_model_to_hold_its_settings(tmp_path):
    (tmp_path / "a").write_text("\n")  # moves the position
    (tmp_path / "b").write_text('{"text": "one two"}\n')
    with pytest.raises(InputError):
        train(tmp_path / "model", tmp_path / "a", tmp_path / "b", "--format=jsonl", "--field=body")
    assert not has_snapshot(tmp_path / "model")


def test_a_new_setting_is_saved_even_with_nothing_new_to_read(tmp_path):
    (tmp_path / "text").write_text("common common rare\n")
    train(tmp_path / "model", tmp_path / "text")
    train(tmp_path / "model", tmp_path / "text", "--min-count=2")
    assert load_vectors(tmp_path / "model").index_to_key == ["common"]


def test_health_and_readiness_follow_the_loop(tmp_path):
    stop = SimpleNamespace(requested=False)
    with Store(tmp_path) as store:
        loop = Loop(load_config(None), store, stop)
    metrics = Metrics(loop)
    assert (metrics.health(), metrics.readiness()) == (None, "starting")
    loop.heartbeat -= 301
    stop.requested = True
    assert "has not turned" in metrics.health() and metrics.readiness() == "stopping"


def test_metrics_survive_a_file_name_that_is_not_utf8(tmp_path):
    with Store(tmp_path) as store:
        loop = Loop(load_config(None), store, SimpleNamespace(requested=False))
    loop.learner = SimpleNamespace(status=lambda: SourceStatus(lag={os.fsdecode(b"caf\xe9.log"): 5}))
    assert b'.log"} 5' in generate_latest(Metrics(loop).registry)


def test_an_empty_input_makes_an_empty_model(tmp_path):
    (tmp_path / "empty").touch()
    train(tmp_path / "model", tmp_path / "empty")
    assert meta(tmp_path / "model")["records"] == 0


@pytest.mark.parametrize(
    ("kind", "options", "row"),
    [
        ("graph", ["--format=edges", "--columns=src,_,dst"], "{0},x,{1}"),
        ("sessions", ["--format=events"], "u{0},{1},1"),
    ],
)
def test_the_model_keeps_its_kind(tmp_path, kind, options, row):
    for day in range(2):
        path = tmp_path / f"day{day}"
        path.write_text("".join(row.format(n // 2, f"{day}{n}") + "\n" for n in range(10)))
        train(tmp_path / "model", path, *(options if day == 0 else []))
    assert (meta(tmp_path / "model")["kind"], meta(tmp_path / "model")["records"]) == (kind, 20)
    shown = command("info", tmp_path / "model").stdout
    assert re.findall(r"^  (graph|sessions):", shown, re.MULTILINE) == [kind]
    assert "day1: lines=10 offset=" in shown and not re.search(r"^[a-z_]+\d|: 0$", shown, re.MULTILINE)
    with pytest.raises(ConfigError, match=f"{tmp_path}/model: .*{kind}"):
        train(tmp_path / "model", path, "--format=text")


def test_divergence_leaves_the_last_snapshot_current(tmp_path):
    train(tmp_path / "model", write_lines(tmp_path / "a", topical(100)))
    with pytest.raises(DivergedError):
        train(
            tmp_path / "model",
            write_lines(tmp_path / "b", topical(2000, seed=1)),
            "--set=model.min_alpha=1e6",
        )
    assert meta(tmp_path / "model")["records"] == 100


def test_a_source_error_saves_what_was_learned(tmp_path):
    (tmp_path / "b.gz").write_bytes(b"\x1f\x8b\x08" + bytes(20) + b"broken")
    with pytest.raises(Streamw2vError, match=r"b\.gz"):
        train(tmp_path / "model", write_lines(tmp_path / "a", topical(100)), tmp_path / "b.gz")
    assert meta(tmp_path / "model")["records"] == 100


def test_a_batch_that_was_learned_in_part_is_never_saved(tmp_path):
    (tmp_path / "a").write_text("a b\n")
    (tmp_path / "b").write_text("".join(f"{n} {n + 1}\n" for n in range(50)))
    with pytest.raises(Streamw2vError, match="max_vocab_size"):
        train(tmp_path / "model", tmp_path / "a", tmp_path / "b", "--format=edges", "--max-vocab-size=10")
    assert not has_snapshot(tmp_path / "model")


@pytest.mark.parametrize("follow", [False, True])
def test_spare_work_waits_until_the_backlog_is_learned(tmp_path, follow):
    (tmp_path / "input").write_text(("x" * 200 + " y\n") * 20_000)
    files = {"paths": [str(tmp_path / "input")], "follow": follow}
    config = load_config(None, flags={"source.files": files, "model.vector_size": 16})
    model, records_when_idle = open_model(None, config), []
    model.idle = lambda: records_when_idle.append(model.records)
    learner = LocalLearner(config.source, config, model, DeadLetters(tmp_path))
    while not records_when_idle:
        learner.step(spare_work=True)
    learner.close()
    assert records_when_idle == [20_000]


def test_a_daemon_saves_by_time_then_rests_and_reports_its_state(tmp_path):
    with daemon(tmp_path, "snapshot.every=50ms", "http.port=0", "log.format=json") as running:
        wait_until(lambda: running.get("/readyz").status_code == 200)
        assert running.metric("snapshot_age_seconds") is None and not has_snapshot(running.model)
        running.append(b"red green blue\n" * 100 + b"a \xff secret\nred\n")
        wait_until(lambda: running.metric("records_total") == 101 and not running.metric("snapshot_unsaved"))
        assert running.metric("tokens_total") == 301 and running.metric("vocabulary") == 3
        assert running.metric("rejected_total", cause="invalid_utf8") == 1
        assert running.metric("loss") > 0 and running.metric("source_reachable") == 1
        assert running.get("/healthz").status_code == 200
        assert "another process is writing" in cli("rollback", running.model, check=False).stderr

        time.sleep(1.2)
        rested = open_snapshot(running.model, verify=True).number
        time.sleep(0.6)
        assert running.metric("snapshot_number") == rested and running.metric("snapshot_age_seconds") > 0.5

        running.append(b"\xff\n" * 500)
        wait_until(lambda: running.metric("held_records") == 500)
        assert running.stop() == 0
    assert open_snapshot(running.model, verify=True).number == rested
    assert {json.loads(line)["level"] for line in running.log().splitlines()} == {"INFO", "WARNING"}
    assert "secret" not in running.log()


def test_a_daemon_saves_a_finite_graph_at_its_end_and_goes_on_serving(tmp_path):
    (tmp_path / "input").write_text("a b\nb c\n")
    with daemon(tmp_path, "source.files.follow=false", "input.format=edges", "http.port=0") as running:
        running.wait_for_log("Saved snapshot 1: 2 records")
        assert (running.metric("graph_nodes"), running.metric("graph_events_total", outcome="added")) == (
            3,
            2,
        )
        assert running.stop() == 0


def test_a_daemon_counts_clicks_of_open_sessions_as_its_snapshots_do(tmp_path):
    (tmp_path / "input").write_text("ann,hat,1\nann,cap,2\n")
    with daemon(tmp_path, "input.format=events", "http.port=0") as running:
        wait_until(lambda: running.metric("records_total") == 2)
        assert running.get("/v1/info").json()["tokens"] == 2


def test_a_daemon_without_its_broker_is_alive_but_not_ready_and_tells_no_secret(tmp_path):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        client = "security_protocol: SASL_PLAINTEXT, sasl_mechanism: PLAIN, sasl_plain_username: me"
        kafka = f"bootstrap_servers: '127.0.0.1:{silent.getsockname()[1]}', topics: news"
        source = (
            f"source={{files: null, kafka: {{{kafka}, client: {{{client}, sasl_plain_password: hunter2}}}}}}"
        )
        with daemon(tmp_path, source, "http.port=0") as running:
            wait_until(lambda: "cannot be reached" in running.get("/readyz").text)
            assert running.get("/healthz").status_code == 200 and running.metric("source_reachable") == 0
            shown = running.get("/metrics").text
            assert running.stop() == 0
    assert "hunter2" not in shown + running.log() and not has_snapshot(running.model)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_failed_snapshot_is_reported_and_tried_again(tmp_path):
    train(tmp_path / "model", write_lines(tmp_path / "input", topical(10)))
    with daemon(tmp_path, "snapshot.every=200ms", "model.replay=0") as running:
        limits = resource.prlimit(
            running.process.pid, resource.RLIMIT_FSIZE, (20_000, resource.RLIM_INFINITY)
        )
        running.append(" ".join(f"w{n}" for n in range(1000)).encode() + b"\n")
        running.wait_for_log("ERROR Snapshot failed.*File too large")
        assert meta(running.model)["records"] == 10
        resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, limits)
        running.wait_for_log("Saved snapshot 2: 11 records")
        assert running.stop(signal.SIGINT) == 0
    assert "http" not in running.log().replace(str(tmp_path), "")


def test_sigterm_saves_what_a_pipe_has_brought_and_a_terminal_shows_progress(tmp_path):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    arguments = [*COMMAND, "train", "-", "--model", tmp_path, "--vector-size=16"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stderr=theirs) as process:
        os.close(theirs)
        process.stdin.write(b"one two three\n" * 1000)
        process.stdin.flush()
        shown = b""
        while b"3,000 tokens" not in shown:
            shown += os.read(ours, 1000)
        process.terminate()
        assert process.wait(60) == 0
    os.close(ours)
    assert meta(tmp_path)["records"] == 1000


def test_a_second_ctrl_c_is_immediate_and_a_second_sigterm_is_not():
    script = """
from signal import *
from streamw2v.daemon.signals import Stop
stop = Stop()
for number in SIGINT, SIGTERM, SIGTERM, SIGINT:
    raise_signal(number)
    print(stop.requested, flush=True)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout.split(), done.returncode) == (["True"] * 3, -signal.SIGINT)


def test_a_timed_snapshot_saves_no_empty_model(tmp_path):
    with daemon(tmp_path, "snapshot.every=10ms", "http.port=0") as running:
        running.append(b"\n\n")  # moves the position
        wait_until(lambda: running.metric("snapshot_unsaved"))
        time.sleep(0.6)
        assert not has_snapshot(running.model)
        running.append(b"one two\n")
        running.wait_for_log("Saved snapshot 1: 1 records")
