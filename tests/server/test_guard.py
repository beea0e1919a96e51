import socket

import pytest

from streamw2v.config import load_config
from streamw2v.errors import ConfigError
from tests.server.support import Calm, live, trained
from tests.support import cli

GUARDED = ["/v1/similar?token=t1w1", "/v1/info", "/metrics", "/openapi.json", "/dashboard/activity"]


@pytest.fixture(scope="module")
def model():
    return trained()


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "example.com", "127.0.0.1.example.com"])
def test_an_address_past_loopback_needs_a_token_or_the_opt_out(host):
    with pytest.raises(ConfigError, match=r"http\.token, or http\.allow_anonymous"):
        load_config(None, flags={"http.host": host})
    assert load_config(None, ["http.allow_anonymous=true"], {"http.host": host}).http.host == host
    assert "hunter2" not in repr(load_config(None, ["http.token=hunter2"], {"http.host": host}))


@pytest.mark.parametrize("token", ["''", "hunter2 x", "hunter2é"])
def test_a_token_that_no_client_could_send_is_refused_unquoted(token):
    with pytest.raises(ConfigError, match=r"http\.token") as error:
        load_config(None, [f"http.token={token}"])
    assert "hunter2" not in str(error.value)


def test_without_a_token_only_loopback_names_are_answered(model):
    with live(model) as client:
        for host in ["localhost", "LOCALHOST:80", "127.0.0.1:1", "[::1]", "[::1]:8642"]:
            assert client.get("/v1/info", headers={"host": host}).status_code == 200
        for host in ["example.com", "localhost.example.com:8642", "127.0.0.1.example.com", ""]:
            assert client.get("/v1/info", headers={"host": host}).status_code == 403
    with live(model, allow_anonymous=True) as client:
        assert client.get("/v1/info", headers={"host": "example.com"}).status_code == 200


def test_a_token_guards_all_but_the_probes_and_the_empty_page(model):
    with live(model, token="hunter2") as client:
        for path in GUARDED:
            for wrong in [
                b"",
                b"Bearer",
                b"Bearer hunter",
                b"Bearer hunter22",
                b"Basic hunter2",
                b"Bearer \xe9",
            ]:
                assert client.get(path, headers={"authorization": wrong}).status_code == 401
            response = client.get(path, headers={"authorization": "bearer hunter2", "host": "example.com"})
            assert response.status_code == 200
            assert "hunter2" not in response.text
        for path in ["/", "/static/dashboard.js", "/healthz", "/readyz"]:
            response = client.get(path)
            assert response.status_code == 200
            assert "default-src 'none'" in response.headers["content-security-policy"]


def test_probes_and_metrics(model):
    monitor = Calm()
    monitor.problem = "the source cannot be reached"
    with live(model, monitor) as client:
        ready = client.get("/readyz")
        assert (ready.status_code, ready.text) == (503, "the source cannot be reached\n")
        assert client.head("/healthz").status_code == 200
        client.get("/v1/similar?token=private")
        client.get("/private")
        metrics = client.get("/metrics").text
    assert 'streamw2v_http_requests_total{route="/v1/similar",status="404"} 1.0' in metrics
    assert "private" not in metrics


def test_a_busy_port_is_one_line(model, tmp_path):
    model.save(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli("serve", tmp_path, "--port", taken.getsockname()[1], check=False)
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert "already in use" in line
    assert "http.port" in line
