import errno
import fcntl
import json
import mmap
import os
import shutil
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from streamw2v.errors import ConfigError, DivergedError, SnapshotError
from streamw2v.snapshots import PUBLISHED, Blocks, Snapshot, Store, has_snapshot, open_snapshot
from streamw2v.snapshots.disk import wait_for_space
from tests.daemon.harness import file_size_limit


def sample(value, rows=50, **arrays):
    return Snapshot({"value": value}, {"vectors": np.full((rows, 8), value, np.float32), **arrays})


def write(folder, *values, keep=3):
    with Store(folder, keep) as store:
        store.resume()
        return [store.write(sample(value, state=np.arange(9))) for value in values]


def current(folder, verify=True):
    snapshot = open_snapshot(folder, verify=verify)
    assert (snapshot.arrays["vectors"] == snapshot.meta["value"]).all()
    return snapshot.meta["value"]


def names(folder):
    return sorted(path.name for path in folder.glob("snapshot*"))


def flip(path, index=-2):
    content = bytearray(path.read_bytes())
    content[index] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("refused", ["never", "at once", "on writing"])
def test_arrays_come_back_exactly_and_numpy_opens_them(tmp_path, monkeypatch, refused):
    def refusing(*arguments):
        raise OSError(errno.EINVAL, "Invalid argument")

    if refused == "at once":
        monkeypatch.setattr(fcntl, "fcntl", refusing)
    elif refused == "on writing":  # as where blocks are larger than pages
        monkeypatch.setattr(mmap, "PAGESIZE", 1)
    noise = np.random.default_rng(0).integers(256, size=9 << 20, dtype=np.uint8)
    header = 128
    arrays = {f"part.{n}": noise[1 : n + 1] for n in (0, 1, 4 << 20, (8 << 20) - header, (8 << 20) + 4097)}
    arrays |= {
        "scalar": np.array(2**40),
        "strided": noise[:60].reshape(6, 10).T[::2],
        "records": np.array([(1, 2.5)], [("count", "i8"), ("weight", "f4")]),
    }
    with Store(tmp_path) as store:
        store.write(sample("1", rows=0, **arrays))
    snapshot = open_snapshot(tmp_path, verify=True)
    for name, array in arrays.items():
        assert np.array_equal(snapshot.arrays[name], array) and not snapshot.arrays[name].flags.writeable
        assert np.array_equal(np.load(snapshot.path / f"{name}.npy"), array)


def test_keeps_the_newest_and_each_opens_by_its_own_folder(tmp_path):
    assert write(tmp_path, 1, 2, 3, keep=2) == [1, 2, 3]
    assert names(tmp_path) == ["snapshot-000002", "snapshot-000003"]
    assert current(tmp_path) == 3
    assert current(tmp_path / "snapshot-000002") == 2


@pytest.mark.parametrize("like_nfs", [False, True])
def test_pruning_leaves_no_file_open(tmp_path, monkeypatch, caplog, like_nfs):
    def open_here():
        return [
            link for link in Path("/proc/self/fd").iterdir() if f"{tmp_path}/snap" in os.path.realpath(link)
        ]

    def refusing(path, **keywords):
        if open_here():
            raise OSError(errno.ENOTEMPTY, "Directory not empty")
        real(path, **keywords)

    real = os.rmdir
    if like_nfs:
        monkeypatch.setattr(os, "rmdir", refusing)
    write(tmp_path, 1, 2, 3, keep=1)
    assert names(tmp_path) == ["snapshot-000003"] and not caplog.records
    wait_for_space()
    assert not open_here()


def test_readers_survive_pruning(tmp_path, caplog):
    write(tmp_path, 0)
    early = open_snapshot(tmp_path, verify=False)
    writer = threading.Thread(target=write, args=(tmp_path, *range(1, 30)), kwargs={"keep": 1})
    writer.start()
    seen = []
    while writer.is_alive():
        seen.append(current(tmp_path))
    assert seen == sorted(seen) and current(tmp_path) == 29
    assert not early.path.exists() and (early.arrays["vectors"] == 0).all()
    assert not caplog.records


@pytest.mark.parametrize("name", ["vectors.npy", "state.npy", "meta.json", "manifest.json"])
@pytest.mark.parametrize("damage", [flip, os.unlink, lambda path: os.truncate(path, 10)])
def test_the_one_before_stands_in_for_a_corrupt_snapshot(tmp_path, caplog, name, damage):
    write(tmp_path, 1, 2)
    damage(tmp_path / "snapshot-000002" / name)
    assert current(tmp_path) == 1
    assert "snapshot-000002 is corrupt" in caplog.text and name in caplog.text
    assert write(tmp_path, 3) == [3]
    assert names(tmp_path) == ["snapshot-000001", "snapshot-000003"]


def test_no_flipped_bit_changes_what_is_read(tmp_path):
    write(tmp_path, 1, 2)
    rng = np.random.default_rng(1)
    for path in (tmp_path / "snapshot-000002").iterdir():
        for index in rng.integers(path.stat().st_size, size=20):
            flip(path, index)
            snapshot = open_snapshot(tmp_path, verify=True)
            assert snapshot.number == snapshot.meta["value"] == current(tmp_path)
            assert set(snapshot.arrays) == {"vectors", "state"}
            flip(path, index)


def test_an_unverified_array_with_a_broken_header_is_corrupt_too(tmp_path):
    write(tmp_path, 1, 2)
    for index in range(128):
        flip(tmp_path / "snapshot-000002/state.npy", index)
        assert current(tmp_path, PUBLISHED) in (1, 2)
        flip(tmp_path / "snapshot-000002/state.npy", index)


def test_a_bad_sector_is_corruption_and_a_lack_of_rights_is_not(tmp_path, monkeypatch):
    def failing(path, *arguments, **keywords):
        if path == tmp_path / "snapshot-000002/state.npy":
            raise OSError(code, os.strerror(code))
        return real(path, *arguments, **keywords)

    write(tmp_path, 1, 2)
    real, code = Path.open, errno.EIO
    monkeypatch.setattr(Path, "open", failing)
    assert current(tmp_path) == 1
    code = errno.EACCES
    with pytest.raises(PermissionError):
        current(tmp_path)


def test_a_reader_can_check_the_published_arrays_alone(tmp_path):
    write(tmp_path, 1, 2)
    flip(tmp_path / "snapshot-000002/state.npy")
    assert current(tmp_path, PUBLISHED) == 2
    flip(tmp_path / "snapshot-000002/vectors.npy")
    assert current(tmp_path, PUBLISHED) == 1


def test_a_model_with_no_sound_snapshot_is_never_started_afresh(tmp_path):
    write(tmp_path, 1)
    flip(tmp_path / "snapshot-000001/vectors.npy")
    with pytest.raises(SnapshotError, match="No sound snapshot is left"):
        write(tmp_path, 2)
    assert names(tmp_path) == ["snapshot-000001"]


@pytest.mark.parametrize(
    "content", [None, "", "[]", '{"current": "2", "kept": ["2"]}', '{"current": 7, "kept": [1, 2]}']
)
def test_a_damaged_pointer_loses_nothing(tmp_path, caplog, content):
    write(tmp_path, 1, 2)
    pointer = tmp_path / "current.json"
    pointer.unlink() if content is None else pointer.write_text(content)
    assert current(tmp_path) == 2 and "current.json" in caplog.text
    write(tmp_path, 3)
    assert len(names(tmp_path)) == 3


def test_a_failed_write_leaves_the_last_snapshot_and_no_litter(tmp_path):
    write(tmp_path, 1)
    with Store(tmp_path, keep=1) as store:
        with file_size_limit(5 << 20), pytest.raises(SnapshotError, match="File too large"):
            store.write(sample(2, rows=300_000))
        assert current(tmp_path) == 1 and names(tmp_path) == ["snapshot-000001"]
        store.write(sample(3))
    assert current(tmp_path) == 3


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_vectors_that_are_not_finite_are_never_published(tmp_path, value):
    write(tmp_path, 1)
    broken = sample(2)
    broken.arrays["vectors"][7, 3] = value
    with Store(tmp_path) as store, pytest.raises(DivergedError):
        store.write(broken)
    assert current(tmp_path) == 1


def test_one_writer(tmp_path):
    with Store(tmp_path) as first:
        with pytest.raises(SnapshotError, match="another process is writing"):
            write(tmp_path, 1)
        first.write(sample(1))
    write(tmp_path, 2)


def test_a_writer_that_cannot_start_gives_up_the_lock(tmp_path):
    (tmp_path / "current.json").write_text("[]")
    with pytest.raises(SnapshotError, match="is damaged"), (failed := Store(tmp_path)):
        pass
    (failed.folder / "current.json").unlink()
    assert write(tmp_path, 1) == [1]


@pytest.mark.parametrize("keep", [0, -1])
def test_at_least_one_snapshot_is_kept(tmp_path, keep):
    with pytest.raises(ConfigError, match="at least 1"):
        write(tmp_path, 1, keep=keep)


def test_blocks_make_one_array_and_a_failure_among_them_publishes_nothing(tmp_path):
    def in_blocks(rows):
        return lambda: [("vectors", Blocks(rows.shape, rows.dtype, np.array_split(rows, 7)))]

    rows = np.random.default_rng(0).random((300_001, 8), np.float32)
    with Store(tmp_path) as store:
        store.write(Snapshot({}, {}, in_blocks(rows)))
        with pytest.raises(DivergedError):
            store.write(Snapshot({}, {}, in_blocks(np.where(rows == rows[-1, -1], np.nan, rows))))
    assert names(tmp_path) == ["snapshot-000001"]
    assert np.array_equal(open_snapshot(tmp_path, verify=True).arrays["vectors"], rows)


def test_a_writer_leaves_alone_a_folder_that_has_replaced_its_own(tmp_path):
    model = tmp_path / "model"
    with Store(model, keep=1) as first:
        model.rename(tmp_path / "aside")
        write(model, 7)
        with pytest.raises(SnapshotError, match="moved or deleted"):
            first.write(sample(1))
        assert current(model) == 7
        shutil.rmtree(model)
        (tmp_path / "aside").rename(model)
        first.write(sample(1))


def test_rollback_can_be_undone_until_the_next_write_and_reuses_no_number(tmp_path):
    write(tmp_path, 1, 2, 3)
    with Store(tmp_path) as store:
        for number in (1, 3, 2):
            store.roll_back(number)
            assert current(tmp_path) == number
    assert write(tmp_path, 9) == [4]
    assert names(tmp_path) == ["snapshot-000001", "snapshot-000002", "snapshot-000004"]


def test_a_rewrite_is_all_or_nothing(tmp_path):
    def negate(old):
        return sample(-old.meta["value"])

    def fail_on_last(old):
        return negate(old) if old.number < 3 else replace(old, arrays={"vectors": np.array([np.nan])})

    write(tmp_path, 1, 2, 3)
    with Store(tmp_path) as store:
        store.roll_back(2)
        with pytest.raises(DivergedError):
            store.rewrite(fail_on_last)
        assert [current(tmp_path / name) for name in names(tmp_path)] == [1, 2, 3]
        store.rewrite(negate)
    assert [current(tmp_path / name) for name in names(tmp_path)] == [-1, -2, -3]
    assert current(tmp_path) == -2


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    write(tmp_path, 1, 2)
    (tmp_path / "snapshot-000002/manifest.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(SnapshotError, match="upgrade streamw2v"):
        write(tmp_path, 3)
    assert len(names(tmp_path)) == 2


def test_wrong_folders_are_named(tmp_path):
    with pytest.raises(SnapshotError, match="does not exist"):
        current(tmp_path / "absent")
    (tmp_path / "thesis.tex").touch()
    assert not has_snapshot(tmp_path)
    write(tmp_path / "model", 1)
    for folder, message in {
        tmp_path: "holds other things",
        tmp_path / "thesis.tex": "is a file",
        tmp_path / "model/snapshot-000001": "single snapshot",
    }.items():
        with pytest.raises(SnapshotError, match=message):
            write(folder, 1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "thesis.tex"]
