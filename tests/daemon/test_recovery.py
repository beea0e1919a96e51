import shutil

from benchmarks.recovery import STEPS, killed, survive_kills
from streamw2v import load_vectors
from streamw2v.snapshots.folder import kept_snapshots
from tests.daemon.harness import command, train


def test_kills_in_every_step_of_a_snapshot_change_nothing(tmp_path):
    kills, compared = survive_kills(tmp_path, kills=10, seed=1)
    assert set(kills) == {*STEPS, "timer"} and compared >= 1


def test_a_killed_forget_has_changed_every_snapshot_or_none(tmp_path):
    original, model = tmp_path / "original", tmp_path / "model"
    for day in range(3):
        (tmp_path / f"{day}.txt").write_text(f"alice met zebedee on day {day}\n")
        train(original, tmp_path / f"{day}.txt")
    for step, occurrence, held in ("renaming", 3, True), ("published", 1, False):
        shutil.copytree(original, model)
        assert killed(["forget", model, "zebedee"], step, occurrence)
        assert ["zebedee" in load_vectors(path) for path in kept_snapshots(model)] == [held] * 3
        command("rollback", model)
        assert ("zebedee" in load_vectors(model)) == held
        command("forget", model, "zebedee")
        assert not any(b"zebedee" in path.read_bytes() for path in model.rglob("*.*"))
        shutil.rmtree(model)
