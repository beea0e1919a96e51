"""One typed schema for YAML files, `--set` and the library's keywords."""

import os
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import AfterValidator, Field, ValidationError, model_validator

from streamw2v.config.base import Section
from streamw2v.config.cluster import ClusterConfig as ClusterConfig
from streamw2v.config.daemon import LogConfig as LogConfig
from streamw2v.config.daemon import RejectsConfig as RejectsConfig
from streamw2v.config.daemon import SnapshotConfig as SnapshotConfig
from streamw2v.config.graph import GRAPH_MODEL_DEFAULTS
from streamw2v.config.graph import GraphConfig as GraphConfig
from streamw2v.config.http import HttpConfig as HttpConfig
from streamw2v.config.input import FilesConfig as FilesConfig
from streamw2v.config.input import InputConfig as InputConfig
from streamw2v.config.kafka import FeedConfig as FeedConfig
from streamw2v.config.kafka import KafkaConfig as KafkaConfig
from streamw2v.config.model import ModelConfig as ModelConfig
from streamw2v.config.sessions import SESSION_MODEL_DEFAULTS
from streamw2v.config.sessions import SessionsConfig as SessionsConfig
from streamw2v.errors import ConfigError

Kind = Literal["words", "graph", "sessions"]

_KINDS: dict[str | None, Kind] = {"edges": "graph", "events": "sessions"}
_GENSIM_ONLY = {
    **dict.fromkeys(["sg", "hs", "cbow_mean"], "this is always skip-gram with negative sampling"),
    **dict.fromkeys(["sentences", "corpus_file", "epochs"], "give records and epochs to `update`"),
}


def _from_home(path: Path) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own can raise)


class SourceConfig(Section):
    kafka: KafkaConfig | None = None
    files: FilesConfig | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.kafka is None) == (self.files is None):
            raise ValueError("give exactly one of kafka and files")
        return self


class Settings(Section):
    """What a model is and how it reads records. Snapshots keep these, so they hold no secret."""

    input: InputConfig = Field(default_factory=InputConfig)
    model: ModelConfig = Field(default_factory=ModelConfig)
    graph: GraphConfig = Field(default_factory=GraphConfig)
    sessions: SessionsConfig = Field(default_factory=SessionsConfig)

    @property
    def kind(self) -> Kind:
        return _KINDS.get(self.input.format, "words")

    def stored(self) -> dict[str, Any]:
        """All values as JSON, but for those that belong to the machine or to the files at hand."""
        return self.model_dump(
            mode="json",
            include=set(Settings.model_fields),
            exclude={"model": {"workers"}, "input": {"encoding"}},
        )

    def resolved(self, stored: Mapping[str, Any] | None = None) -> "Settings":
        """Fill in what the user left unset: from the model being continued, or the format's defaults."""
        defaults = {"graph": GRAPH_MODEL_DEFAULTS, "sessions": SESSION_MODEL_DEFAULTS}.get(self.kind, {})
        given = self.model_dump(include=set(Settings.model_fields), exclude_unset=True)
        return validate(Settings, _merge(stored or {"model": defaults}, given))


class Config(Settings):
    """A whole config file."""

    model_dir: Annotated[Path, AfterValidator(_from_home)] | None = None
    """The folder that holds the model's snapshots."""
    source: SourceConfig | None = None
    snapshot: SnapshotConfig = Field(default_factory=SnapshotConfig)
    http: HttpConfig | None = None
    feed: FeedConfig | None = None
    cluster: ClusterConfig = Field(default_factory=ClusterConfig)
    rejects: RejectsConfig = Field(default_factory=RejectsConfig)
    log: LogConfig = Field(default_factory=LogConfig)


def load_config(path: Path | None, overrides: Iterable[str] = (), flags: Mapping[str, Any] = {}) -> Config:
    """Read a YAML file, then lay `KEY=VALUE` overrides and dotted `flags` that are not None over it."""
    tree = _parse_yaml(path.read_bytes(), str(path)) or {} if path else {}
    if not isinstance(tree, dict):
        raise ConfigError(f"{path} must hold settings as `key: value` lines")
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise ConfigError(f"--set {key} lacks a value: write --set {key}=VALUE")
        tree = _merge(tree, _nest(key.strip(), _parse_yaml(os.fsencode(text), f"--set {key}")))
    for key, value in flags.items():
        if value is not None:
            tree = _merge(tree, _nest(key, value))
    config = validate(Config, tree)
    if config.source and config.source.kafka and config.model_dir:  # each model reports to its own group
        own_group = _nest("source.kafka.group", f"streamw2v-{config.model_dir.resolve().name}")
        return validate(Config, _merge(own_group, tree))
    return config


def settings_from_keywords(keywords: Mapping[str, Any], *sections: str) -> Settings:
    """Sort the library's flat keywords into the first of `sections` that knows each."""
    keys = [key.partition(".") for key in _keys(Settings)]
    known = {name: f"{s}.{name}" for s in reversed(sections) for head, _, name in keys if head == s and name}
    tree: dict[str, Any] = {}
    for name, value in keywords.items():
        if name in _GENSIM_ONLY:
            raise ConfigError(f"remove {name}: {_GENSIM_ONLY[name]}")
        if name not in known:
            raise ConfigError(_unknown(name, known))
        tree = _merge(tree, _nest(known[name], value))
    return validate(Settings, tree)


S = TypeVar("S", bound=Section)


def validate(schema: type[S], tree: Mapping[str, Any]) -> S:
    try:
        return schema.model_validate(tree)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one, and the misspelling is the cause.
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        key = ".".join(map(str, problem["loc"]))
        keys = _keys(schema)
        if problem["type"] == "extra_forbidden":
            raise ConfigError(_unknown(key, keys)) from None
        key = max((k for k in keys if f"{key}.".startswith(f"{k}.")), key=len, default=key)
        if problem["type"] == "model_type":
            inner = next(k for k in keys if k.startswith(f"{key}."))
            raise ConfigError(f"{key} is a group of settings: set those in it, such as {inner}") from None
        reasons = [p["msg"] for p in error.errors() if ".".join(map(str, p["loc"])).startswith(key)]
        reason = ", or ".join(
            r.removeprefix("Value error, ").replace("Input should", "should") for r in reasons
        )
        raise ConfigError(f"{key}: {reason}") from None


def _keys(schema: type[Section]) -> list[str]:
    """The dotted names of all sections and settings."""
    keys = []
    for name, field in schema.model_fields.items():
        keys.append(name)
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Section):
                keys += [f"{name}.{key}" for key in _keys(kind)]
    return keys


def _unknown(key: str, known: Iterable[str]) -> str:
    known = list(known)
    misplaced = [name for name in known if name.rpartition(".")[2] == key.rpartition(".")[2]]
    nearest = misplaced or get_close_matches(key, known, n=1, cutoff=0)
    return f"unknown setting {key}: did you mean {nearest[0]}?"


def _parse_yaml(content: bytes, origin: str) -> Any:
    from streamw2v.config.yaml_text import parse  # only a config file or an override pays for PyYAML

    return parse(content, origin)


def _nest(key: str, value: Any) -> dict[str, Any]:
    head, _, rest = key.partition(".")
    return {head: _nest(rest, value) if rest else value}


def _merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merge(merged[key], value) if both else value
    return merged
