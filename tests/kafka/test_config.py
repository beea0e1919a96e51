import pytest

from streamw2v.config import load_config
from streamw2v.errors import ConfigError

SASL = "security_protocol: SASL_SSL, sasl_mechanism: PLAIN, sasl_plain_username: me"


def configured(client):
    return load_config(
        None, [f"source.kafka={{bootstrap_servers: 'a:1, b:2', topics: news, client: {{{client}}}}}"]
    )


@pytest.mark.parametrize(
    ("client", "message"),
    [
        ("group_id: g", "remove group_id: source.kafka.group"),
        ("auto_offset_reset: latest", "skip_lost"),
        ("isolation_level: read_uncommitted", "exactly once"),
        ("enable_auto_commit: true", "exactly once"),
        ("security.protocol: SSL", "did you mean security_protocol"),
        ("security_protocol: TLS", "should be PLAINTEXT"),
        ("sasl_plain_password: hunter2", "does nothing over PLAINTEXT"),
        ("security_protocol: SASL_SSL", "needs a sasl_mechanism"),
        (SASL, "needs sasl_plain_username and sasl_plain_password"),
        ("security_protocol: SSL, ssl_cafile: missing.pem", "no file missing.pem"),
        ("request_timeout_ms: hunter2", "request_timeout_ms should be a whole number"),
    ],
)
def test_bad_client_keys_are_refused_by_name(client, message):
    with pytest.raises(ConfigError, match=f"source.kafka.client: .*{message}") as refusal:
        configured(client)
    assert "hunter2" not in str(refusal.value)


def test_values_get_the_types_that_the_client_wants_and_secrets_do_not_print(monkeypatch):
    monkeypatch.setenv("CHECK", "false")
    monkeypatch.setenv("WAIT", "20000")
    numbers = "ssl_check_hostname: '${CHECK}', request_timeout_ms: '${WAIT}', api_version: 2.3"
    config = configured(f"{SASL}, sasl_plain_password: 987654, {numbers}")
    kafka = config.source.kafka
    assert kafka.bootstrap_servers == ["a:1", "b:2"]
    assert kafka.client["sasl_plain_password"] == "987654"
    assert kafka.client["ssl_check_hostname"] is False
    assert kafka.client["request_timeout_ms"] == 20000
    assert kafka.client["api_version"] == (2, 3)
    assert "987654" not in repr(config)


@pytest.mark.parametrize(
    ("group", "chosen"), [("", "streamw2v-blogs"), ("group: g", "g"), ("group: null", None)]
)
def test_each_model_has_a_group_of_its_own(group, chosen):
    overrides = [
        "model_dir=models/blogs/",
        f"source.kafka={{bootstrap_servers: 'a:1', topics: news, {group}}}",
    ]
    assert load_config(None, overrides).source.kafka.group == chosen
