import shutil
import socket

import numpy as np
import pytest
from fsspec.implementations.local import LocalFileSystem
from fsspec.implementations.memory import MemoryFileSystem

from streamw2v.errors import ConfigError, SnapshotError
from streamw2v.snapshots import PUBLISHED, Snapshot, Store, open_snapshot
from streamw2v.snapshots import mirror as module
from streamw2v.snapshots.mirror import Mirror, Remote, sync
from tests.support import wait_until


def snapshot(value):
    return Snapshot({"value": value}, {name: np.full(4, value, np.float32) for name in (*PUBLISHED, "state")})


def contents(folder):
    files = [*folder.glob("snapshot-*/*"), folder / "current.json"]
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "model", keep=2) as store:
        store.write(snapshot(1))
        yield store


@pytest.fixture
def copy(tmp_path):
    return tmp_path / "copy"


def test_it_follows_writes_rollbacks_and_rewrites_and_takes_nothing_else(store, copy):
    (store.folder / "rejected.jsonl").write_text("a raw record")
    rng = np.random.default_rng(0)
    for step in range(20):
        rng.choice(
            [
                lambda step=step: store.write(snapshot(step)),
                lambda: store.roll_back(store.pointer.kept[0]),
                lambda: store.rewrite(lambda old: snapshot(-old.meta["value"])),
            ]
        )()
        sync(store.folder, copy.as_uri())
        assert contents(copy) == contents(store.folder)
    assert {path.name for path in copy.iterdir() if path.is_file()} == {"current.json", "mirror.id"}


def test_it_works_on_a_store_without_real_folders(store, tmp_path):
    url = f"memory://{tmp_path.name}"
    assert Remote(url).stamp() is None
    for value in (2, 3):
        store.write(snapshot(value))
        sync(store.folder, url)
    pulled = Remote(url).pull()
    assert (pulled.number, pulled.arrays["vectors"][0], set(pulled.arrays)) == (3, 3, set(PUBLISHED))
    assert not MemoryFileSystem().exists(f"{url}/snapshot-000001")


def test_a_copy_cut_off_at_any_file_leaves_the_last_one_and_is_mended(store, copy, monkeypatch):
    sync(store.folder, copy.as_uri())
    real_open, left = LocalFileSystem._open, 0

    def failing(self, path, mode="rb", **keywords):
        nonlocal left
        file = real_open(self, path, mode, **keywords)
        if "w" in mode and (left := left - 1) == 0:
            file.close()
            raise OSError("the link is down")
        return file

    monkeypatch.setattr(LocalFileSystem, "_open", failing)
    for cut in range(1, 9):  # five arrays, the metadata, the manifest and the pointer
        number, left = store.write(snapshot(cut)), cut
        with pytest.raises(SnapshotError, match="the link is down"):
            sync(store.folder, copy.as_uri())
        assert open_snapshot(copy, verify=True).number == number - 1
        sync(store.folder, copy.as_uri())
        assert contents(copy) == contents(store.folder)


def test_a_failure_is_counted_and_tried_again(store, copy, monkeypatch, caplog):
    monkeypatch.setattr(module, "_RETRY_SECONDS", 0.02)
    copy.write_text("a file is in the way")
    with Mirror(store.folder, copy.as_uri()) as mirror:
        mirror.request()
        wait_until(lambda: mirror.failures >= 2)
        assert mirror.behind
        assert "cannot write the mirror" in caplog.text
        copy.unlink()
        wait_until(lambda: not mirror.behind)
        store.write(snapshot(2))
        mirror.request()
    assert contents(copy) == contents(store.folder)


def test_a_fresh_model_cannot_prune_a_mirror_but_a_restored_one_goes_on(store, copy, tmp_path):
    sync(store.folder, copy.as_uri())
    with Store(tmp_path / "fresh") as fresh:
        sync(fresh.folder, copy.as_uri())
        fresh.write(snapshot(9))
    with pytest.raises(SnapshotError, match="holds another model"):
        sync(fresh.folder, copy.as_uri())
    with pytest.raises(SnapshotError, match="own folder"):
        sync(store.folder, str(store.folder))
    assert contents(copy) == contents(store.folder)
    with Store(shutil.copytree(copy, tmp_path / "restored")) as restored:
        restored.write(snapshot(2))
    sync(restored.folder, copy.as_uri())
    assert contents(copy) == contents(restored.folder)


def test_a_corrupt_copy_gives_way_to_the_one_before(store, copy, caplog):
    store.write(snapshot(2))
    sync(store.folder, copy.as_uri())
    np.save(copy / "snapshot-000002/vectors.npy", np.zeros(4, np.float32))
    assert Remote(copy.as_uri()).pull().number == 1
    assert "snapshot-000002" in caplog.text


@pytest.mark.parametrize("form", ["ftp://ann:hunter2@{}/model", "ftp://{}/model?key=a@hunter2"])
def test_errors_hold_no_credentials(store, form):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(SnapshotError, match="ConnectionRefusedError") as error:
            sync(store.folder, form.format(f"127.0.0.1:{deaf.getsockname()[1]}"))
    assert "hunter2" not in str(error.value)


def test_an_unknown_protocol_is_refused_at_start(store):
    with pytest.raises(ConfigError, match="nonsense") as error:
        Mirror(store.folder, "nonsense://ann:hunter2@bucket")
    assert "hunter2" not in str(error.value)
