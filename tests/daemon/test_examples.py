import configparser
import re
import shlex
from pathlib import Path

import yaml

from streamw2v.cli.run import run
from streamw2v.config import load_config

DEPLOY = Path(__file__).parents[2] / "examples/deploy"


def test_the_compose_file_and_its_config_agree(monkeypatch):
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    for name in services["daemon"]["environment"]:
        monkeypatch.setenv(name, "secret")
    config = load_config(DEPLOY / "config.yaml")
    assert services["daemon"]["ports"] == [f"127.0.0.1:8642:{config.http.port}"] and config.http.token
    assert (
        config.source.kafka.bootstrap_servers[0]
        in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    )
    for sources in re.findall(r"^COPY (.*) \S+$", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE):
        assert all(
            (DEPLOY / services["daemon"]["build"]["context"] / name).exists() for name in sources.split()
        )


def test_the_systemd_unit_gives_valid_arguments():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(DEPLOY / "streamw2v.service")
    arguments = shlex.split(unit["Service"]["ExecStart"].replace("%S", "/var/lib"))[2:]
    overrides = run.make_context("run", arguments).params["overrides"]
    assert load_config(None, overrides).model_dir == Path("/var/lib", unit["Service"]["StateDirectory"])
