import json

import pytest

from streamw2v import load_vectors
from streamw2v.errors import ConfigError, InputError, SnapshotError
from streamw2v.snapshots.folder import kept_snapshots
from tests.daemon.harness import command, dead_letters, meta, train
from tests.support import cli, topical, write_lines


@pytest.fixture
def model(tmp_path):
    """Three snapshots, each of one more day of a growing log, with a mirror."""
    for day in range(3):
        with (tmp_path / "log").open("ab") as log:
            log.write(f"Alice met Zebedee on day{day}\n".encode() * 10 + b"Zebedee \xff\nBob \xff\n")
        train(tmp_path / "model", tmp_path / "log", "--workers=1", "--set=model.replay=1", mirror(tmp_path))
    return tmp_path / "model"


def mirror(folder):
    return f"--set=snapshot.mirror={folder / 'mirror'}"


def test_a_corrupt_snapshot_is_found_passed_over_loudly_and_replaced(model, tmp_path):
    assert command("verify", model).stdout.count("is sound") == 3
    with (model / "snapshot-000003/vectors.npy").open("r+b") as file:
        file.seek(200)
        file.write(b"oops")
    failed = cli("verify", model, check=False)
    assert failed.returncode == 1 and "vectors.npy fails its checksum" in failed.stdout
    assert json.loads(command("info", model, "--json").stdout)["snapshot"] == 3  # it reads no array
    assert "day2" not in load_vectors(model)
    with pytest.raises(SnapshotError, match=r"corrupt.* Give --to"):
        command("rollback", model, "--to=3")
    assert "corrupt" in train(model, tmp_path / "log").stderr
    assert meta(model)["records"] == 30 and len(dead_letters(model)) == 6
    assert command("verify", model).exit_code == 0


@pytest.mark.parametrize(("name", "cut"), [("meta.json", 0), ("vectors.npy", 1)])
def test_info_passes_over_a_snapshot_with_changed_facts_or_a_short_file(model, name, cut):
    content = (path := model / "snapshot-000003" / name).read_bytes()
    path.write_bytes(content[:-1] if cut else content.replace(b'"records": 30', b'"records": 31'))
    shown = command("info", model, "--json")
    assert json.loads(shown.stdout)["snapshot"] == 2 and "corrupt" in shown.stderr


def test_rollback_takes_the_positions_back_too(model, tmp_path):
    before = load_vectors(model)["alice"].copy()
    command("rollback", model, mirror(tmp_path))
    assert meta(model)["records"] == meta(tmp_path / "mirror")["records"] == 20
    train(model, tmp_path / "log", "--workers=1")
    assert meta(model)["records"] == 30 and (load_vectors(model)["alice"] == before).all()
    assert len(dead_letters(model)) == 6
    with pytest.raises(SnapshotError, match="choose one of 1, 2, 4"):
        command("rollback", model, "--to=3")
    command("rollback", model, "--to=1")
    with pytest.raises(SnapshotError, match="no snapshot before 1"):
        command("rollback", model)


def test_forget_leaves_no_trace_and_survives_rollback(model, tmp_path):
    alice = load_vectors(model)["alice"].copy()
    said = command("forget", model, "Zebedee", "nobody", mirror(tmp_path)).stdout
    assert "'Zebedee' is erased" in said and "'nobody' was not in the model" in said
    files = [*model.rglob("*.*"), *(tmp_path / "mirror").rglob("*.*")]
    assert not [path for path in files if b"zebedee" in path.read_bytes().lower()]
    assert [entry["record"] for entry in dead_letters(model)] == [None, "Bob \\xff"] * 3
    assert [meta(path)["records"] for path in kept_snapshots(model)] == [10, 20, 30]
    assert (load_vectors(model)["alice"] == alice).all()
    command("rollback", model)
    train(model, tmp_path / "log")
    assert "day2" in load_vectors(model) and "zebedee" not in load_vectors(model)
    assert [entry["record"] for entry in dead_letters(model)] == [None, "Bob \\xff"] * 3


def test_forget_does_not_claim_to_erase_what_was_learned_in_pieces(model):
    with pytest.raises(InputError, match="the tokens alice zebedee, which are still there"):
        command("forget", model, "Alice@Zebedee")
    assert command("forget", model, "Alice@Zebedee", "zebedee").exit_code == 0


def test_forget_says_when_it_cannot_reach_the_mirror(model):
    assert "mirror" in command("forget", model, "zebedee").stderr


@pytest.mark.parametrize("arguments", [["info"], ["verify"], ["rollback"], ["forget", "x"]])
def test_a_mistyped_folder_is_not_created(tmp_path, arguments):
    with pytest.raises(SnapshotError, match="does not exist"):
        command(arguments[0], tmp_path / "typo", *arguments[1:])
    assert not (tmp_path / "typo").exists()


@pytest.mark.parametrize("arguments", [["info"], ["verify"], ["rollback"], ["forget", "x"]])
def test_a_folder_with_nothing_but_a_damaged_pointer_is_no_model(tmp_path, arguments):
    (tmp_path / "current.json").touch()
    with pytest.raises(SnapshotError, match=r"damaged\. No sound snapshot"):
        command(arguments[0], tmp_path, *arguments[1:])


def test_slips_on_the_command_line_are_named(tmp_path):
    (tmp_path / "config.yaml").write_text("model_dir: model\n")
    with pytest.raises(ConfigError, match="--model"):
        command("train", "-")
    with pytest.raises(ConfigError, match="its own snapshots"):
        command("train", tmp_path, "--model", tmp_path / "model")
    with pytest.raises(ConfigError, match="nothing to read"):
        command("train", "--config", tmp_path / "config.yaml")
    with pytest.raises(ConfigError, match="names no source"):
        command("run", tmp_path / "config.yaml")


def test_senses_splits_a_context_with_the_models_tokenizer_only_if_it_is_named_again(tmp_path):
    named = "--set=input.tokenizer=shlex:split"
    train(tmp_path / "model", write_lines(tmp_path / "text", topical(300)), named, "--set=model.senses=2")
    arguments = "senses", tmp_path / "model", "t1w1", "--context=t1w2 t1w3", "--json"
    with pytest.raises(ConfigError, match=r"input\.tokenizer"):
        command(*arguments)
    assert len(json.loads(command(*arguments, named).stdout)) == 1
