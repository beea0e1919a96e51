from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest

from streamw2v.server import replica as module
from streamw2v.server.replica import Replica
from streamw2v.snapshots import Store
from streamw2v.snapshots.mirror import sync
from tests.server.support import command, neighbours, replicated, trained
from tests.support import cli, wait_until


def served(client):
    return client.get("/v1/info").json().get("snapshot")


@contextmanager
def repeating(action):
    """Call `action` over and over on another thread, and raise what it raises."""
    stop = Event()

    def repeat():
        while not stop.wait(0.002):
            action()

    with ThreadPoolExecutor() as pool:
        done = pool.submit(repeat)
        try:
            yield
        finally:
            stop.set()
    done.result()


def test_it_follows_snapshots_and_a_rollback_with_no_failed_request(tmp_path):
    model, folder = trained(), tmp_path / "model"
    folder.mkdir()
    with command(tmp_path / "log", "serve", folder) as client:
        assert client.get("/healthz").status_code == 200
        assert client.get("/readyz").status_code == client.get("/v1/similar?token=a").status_code == 503
        model.save(folder)
        wait_until(lambda: client.get("/readyz").is_success)
        with (
            repeating(lambda: client.get("/v1/similar?token=t1w1").raise_for_status()),
            Store(folder, 2) as store,
        ):
            for step in range(12):
                model.update([[f"new{step}", "t1w1"]] * 2)
                number = store.write(model.capture()())
                if step % 3 == 2:
                    wait_until(lambda number=number: served(client) == number)
            assert neighbours(client, "new11")
            store.roll_back(number - 1)
            wait_until(lambda: served(client) == number - 1)
            assert neighbours(client, "new10")
            assert not neighbours(client, "new11")
        assert f"streamw2v_replica_snapshot {number - 1}.0" in client.get("/metrics").text


def test_it_keeps_serving_while_its_folder_is_unreadable(tmp_path):
    model, folder = trained(), tmp_path / "model"
    model.save(folder)
    replica = Replica(str(folder))
    with replicated(replica) as client:
        model.save(folder)
        for path in folder.glob("*/vectors.npy"):
            path.unlink()
        replica.follow(lambda: replica.registry.get_sample_value("streamw2v_replica_failures_total"))
        assert served(client) == 1
        assert neighbours(client, "t1w1")
        assert client.get("/readyz").is_success


def test_it_follows_a_mirror_through_a_forget(tmp_path):
    folder, url = tmp_path / "model", (tmp_path / "mirror").as_uri()
    trained().save(folder)
    sync(folder, url)
    with command(tmp_path / "log", "serve", url) as client:
        assert "t1w2" in neighbours(client, "t1w1", 19)
        cli("forget", folder, "t1w2", "--set", f"snapshot.mirror={url}")
        wait_until(lambda: not neighbours(client, "t1w2"))
        assert "t1w2" not in neighbours(client, "t1w1", 1000)


@pytest.mark.parametrize("approximate", [True, False])
def test_a_large_model_is_searched_exactly_until_its_index_is_ready(tmp_path, monkeypatch, approximate):
    monkeypatch.setattr(module, "APPROXIMATE_FROM", 100)
    trained().save(tmp_path)
    replica = Replica(str(tmp_path), approximate=approximate)

    def indexed():
        return replica.registry.get_sample_value("streamw2v_replica_approximate")

    with replicated(replica) as client:
        exact = neighbours(client, "t1w1")
        assert not indexed()
        replica.follow(indexed if approximate else iter([False, False, False, True]).__next__)
        assert indexed() == approximate
        assert len(set(neighbours(client, "t1w1")) & set(exact)) >= 9


def test_a_tokenizer_named_by_a_snapshot_runs_only_if_serve_names_it_too(tmp_path):
    trained(tokenizer="shlex:split").save(tmp_path)
    with replicated(Replica(str(tmp_path))) as client:
        response = client.post("/v1/embed", json={"text": "t1w1"})
        assert response.status_code == 422
        assert "input.tokenizer=shlex:split" in response.json()["detail"]
    with replicated(Replica(str(tmp_path), "shlex:split")) as client:
        assert client.post("/v1/embed", json={"text": "t1w1 'a b'"}).json()["unknown"] == ["a b"]


def test_a_mistyped_folder_is_one_line(tmp_path):
    done = cli("serve", tmp_path / "modle", "--port", 0, check=False)
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert "modle does not exist" in line
