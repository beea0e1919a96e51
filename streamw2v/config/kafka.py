from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

from streamw2v.config.base import Names, Section

_EXACTLY_ONCE = "snapshots hold the position, so that each committed message is learned exactly once"
_REFUSED = {
    "auto_offset_reset": "to go on after losing messages, set source.kafka.skip_lost",
    "bootstrap_servers": "set it one level up",
    "group_id": "source.kafka.group names the group that offsets are reported to",
    **dict.fromkeys(["enable_auto_commit", "group_instance_id", "isolation_level"], _EXACTLY_ONCE),
    **dict.fromkeys(["key_deserializer", "value_deserializer"], "input.format says how messages are read"),
    **dict.fromkeys(["allow_auto_create_topics", "check_crcs", "kafka_client"], "streamw2v sets it"),
    **dict.fromkeys(["ssl_ciphers", "ssl_crlfile"], "kafka-python does not honour it"),
}


def _typed(key: str, value: Any, default: Any) -> Any:
    """A value as kafka-python wants it. `${VAR}` gives strings for numbers, and YAML numbers for strings."""
    if isinstance(default, bool | int | float) or key.endswith("_bytes"):
        kind = bool if isinstance(default, bool) else int
        try:
            return TypeAdapter(kind).validate_python(value)
        except ValidationError:
            raise ValueError(
                f"{key} should be {'true or false' if kind is bool else 'a whole number'}"
            ) from None
    if key == "api_version" and value is not None:
        return tuple(map(int, value if isinstance(value, list | tuple) else str(value).split(".")))
    return str(value) if isinstance(value, int | float) else value


def _client(given: dict[str, Any]) -> dict[str, Any]:
    if not given:
        return given
    from kafka import KafkaConsumer

    defaults = KafkaConsumer.DEFAULT_CONFIG
    protocol = given.get("security_protocol", "PLAINTEXT")
    if protocol not in ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"):
        raise ValueError("security_protocol should be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
    for key in given:
        if key in _REFUSED:
            raise ValueError(f"remove {key}: {_REFUSED[key]}")
        if key not in defaults:
            nearest = get_close_matches(key, defaults.keys() - _REFUSED.keys(), n=1, cutoff=0)[0]
            raise ValueError(f"unknown key {key}: did you mean {nearest}?")
        if (layer := key.partition("_")[0].upper()) in ("SSL", "SASL") and layer not in protocol:
            raise ValueError(f"{key} does nothing over {protocol}: set a security_protocol with {layer}")
        if key.endswith("file") and given[key] and not Path(str(given[key])).is_file():
            raise ValueError(f"{key}: there is no file {given[key]}")
    mechanism = given.get("sasl_mechanism")
    if "SASL" in protocol and not mechanism:
        raise ValueError(f"{protocol} needs a sasl_mechanism, such as PLAIN or SCRAM-SHA-512")
    credentials = given.get("sasl_plain_username"), given.get("sasl_plain_password")
    if str(mechanism).startswith(("PLAIN", "SCRAM")) and not all(credentials):
        raise ValueError(f"{mechanism} needs sasl_plain_username and sasl_plain_password")
    return {key: _typed(key, value, defaults[key]) for key, value in given.items()}


def _servers(given: list[str]) -> list[str]:
    return [server.strip() for entry in given for server in entry.split(",")]


Client = Annotated[dict[str, Any], AfterValidator(_client)]
Servers = Annotated[Names, AfterValidator(_servers)]


class KafkaConfig(Section):
    bootstrap_servers: Servers
    """Brokers to contact first, as `host:port`."""
    topics: Names
    """Topics to read, with all of their partitions. A new model starts at their oldest messages."""
    group: str | None = None
    """The group that each snapshot's offsets are committed to, for lag dashboards; `null` for none.
    Unset, it is `streamw2v-` and the model folder's name."""
    skip_lost: bool = False
    """Go on, with a warning, when a stored position is gone: it aged out, or its topic was recreated."""
    client: Client = Field(default_factory=dict, repr=False)
    """Further keywords for kafka-python, such as those for TLS and SASL."""


class FeedConfig(Section):
    topic: str
    """The compacted topic that receives vectors that have moved. It is created if it is missing."""
    threshold: float = Field(0.1, ge=0, lt=1)
    """A vector is sent again once it is further from the one last sent than this share of its length."""
    bootstrap_servers: Servers | None = None
    """The feed's brokers. Unset, the feed uses the brokers and the `client` of `source.kafka`."""
    client: Client = Field(default_factory=dict, repr=False)
    """Further keywords for kafka-python, such as those for TLS and SASL."""
