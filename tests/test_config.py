import pytest

from streamw2v import StreamingWord2Vec
from streamw2v.config import load_config
from streamw2v.errors import ConfigError
from tests.support import cli

CLEAN = (
    "model_dir: m\nmodel:\n  sample: 1e-3\n  max_vocab_size: 2e6\n  half_life: off\nsnapshot:\n  every: 5m\n"
)


def load(tmp_path, content, *overrides):
    path = tmp_path / "config.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config(path, overrides)


@pytest.mark.parametrize("saved", [CLEAN, "\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN + "graph:\n"])
def test_yaml_as_people_save_it(tmp_path, saved):
    config = load(tmp_path, saved)
    assert (config.model.sample, config.model.max_vocab_size, config.model.half_life) == (
        0.001,
        2_000_000,
        "off",
    )
    assert config.snapshot.every == 300


def test_overrides_and_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("WINDOW", "7")
    config = load(
        tmp_path, "model: {window: '${WINDOW}', seed: 3}", "model.seed=4", "source.files.paths=[a, b]"
    )
    assert (config.model.window, config.model.seed, config.source.files.paths) == (7, 4, ["a", "b"])


def test_the_environment_inside_a_flow_mapping(tmp_path, monkeypatch):
    monkeypatch.setenv("FIELD", "a: b, #c")
    assert load(tmp_path, "input: {field: ${FIELD}, format: jsonl}").input.field == "a: b, #c"


def test_names_that_yaml_takes_for_other_things_stay_names(tmp_path):
    config = load(tmp_path, "source: {kafka: {bootstrap_servers: h, topics: [no, 007, 1.10, 2024-01-02]}}")
    assert config.source.kafka.topics == ["no", "007", "1.10", "2024-01-02"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("model: {negative: 0}", "model.negative: should be greater"),
        ("model: {window: 0}", "model.window: should be greater"),
        ("model: {window: true}", "model.window: should be"),
        ("model: {sample: .nan}", "model.sample: should be"),
        ("model: {windw: 3}", "model.windw: did you mean model.window"),
        ("input: null", "input is a group of settings: .* input.format"),
        ("source: {files: logs}", "source.files is a group of settings: .* source.files.paths"),
        ("workers: 3", "did you mean model.workers"),
        ("source: {files: {path: a}}", "did you mean source.files.paths"),
        ("source: {files: {follow: true}}", "source.files.paths"),
        ("snapshot: {every: soon}", "snapshot.every: give a duration"),
        ("model: {seed: 1}\nmodel: {window: 2}", "line 2.*model is given twice"),
        ("model_dir: ${NOT_SET_ANYWHERE}", "NOT_SET_ANYWHERE"),
        ("model:\n\twindow: 3", "line 2 is not valid YAML"),
        ("model: {}".encode("utf-16"), "UTF-8"),
        ("- a list", "key: value"),
    ],
)
def test_a_mistake_is_named(tmp_path, content, message):
    with pytest.raises(ConfigError, match=message):
        load(tmp_path, content)


def test_keywords_go_through_the_same_schema():
    with pytest.raises(ConfigError, match="did you mean vector_size"):
        StreamingWord2Vec(vectorsize=10)
    with pytest.raises(ConfigError, match="always skip-gram"):
        StreamingWord2Vec(sg=1)
    with pytest.raises(ConfigError, match="negative"):
        StreamingWord2Vec(negative=0)


def test_a_mistake_gets_one_line_without_the_secret_beside_it(tmp_path):
    (tmp_path / "config.yaml").write_text("source: {kafka: {client: {sasl_plain_password: hunter2]}}\n")
    done = cli("run", tmp_path / "config.yaml", check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "hunter2" not in done.stderr


def test_a_model_folder_may_start_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert load(tmp_path, "model_dir: ~/news").model_dir == tmp_path / "news"
