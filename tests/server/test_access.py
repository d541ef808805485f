"""Addresses, tokens, TLS and ports. Nothing here binds any address but loopback."""

import shutil
import socket
import subprocess

import grpc
import pytest
import requests
from click.testing import CliRunner

from tests.server.harness import PROTOBUF, as_protobuf, conversation, ids, stored_ids
from tollgraph.cli.main import main
from tollgraph.model.errors import TollgraphError
from tollgraph.server.access import Access
from tollgraph.server.receiver import Receiver

BODY = as_protobuf(conversation(0))


def refusal(*options):
    result = CliRunner().invoke(main, ["serve", "--port", "0", *map(str, options)])
    assert (result.exit_code, result.stdout) == (2, "")
    return result.stderr


@pytest.mark.parametrize("host", ["127.0.0.1", "127.8.0.1", "::1", "[::1]", "LocalHost"])
def test_loopback_needs_no_token(host):
    assert Access(host).url(1) in ("http://127.0.0.1:1", "http://127.8.0.1:1", "http://[::1]:1")


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "0", "192.0.2.7", "127.0.0.1.example"])
def test_any_other_address_needs_a_token_or_the_opt_out(host):
    with pytest.raises(TollgraphError, match="needs a token"):
        Access(host)
    assert Access(host, token="t").host == Access(host, allow_anonymous=True).host == host


@pytest.mark.parametrize("options, cause", [([], "--allow-anonymous"), (["--token", " "], "not empty")])
def test_the_command_refuses_before_it_listens(monkeypatch, options, cause):
    monkeypatch.setattr(Receiver, "run", lambda *_: pytest.fail("it would have listened"))
    monkeypatch.setenv("TOLLGRAPH_TOKEN", "")

    assert cause in refusal("--host", "0.0.0.0", *options)


def test_the_token_guards_everything_but_health(serve, store):
    receiver = serve(TOLLGRAPH_TOKEN="s3cret\n")

    for wrong in ["", "Bearer", "Bearer s3cre", "Bearer s3crets", "s3cret", "Basic s3cret"]:
        assert receiver.post(BODY, headers={"Authorization": wrong}).status == 401
        assert receiver.call(BODY, metadata=[("authorization", wrong)])[0] == grpc.StatusCode.UNAUTHENTICATED
    assert receiver.post(BODY, headers={"Authorization": "Bearer sécret"}).status == 401
    assert receiver.call(b"", "logs.v1.LogsService")[0] == grpc.StatusCode.UNAUTHENTICATED
    assert [receiver.ask("GET", path).status for path in ("/", "/metrics", "/healthz")] == [401, 401, 200]
    assert stored_ids(store) == []

    assert receiver.post(BODY, headers={"Authorization": "bearer s3cret"}).status == 200
    assert receiver.call(BODY, metadata=[("authorization", "Bearer s3cret")])[0] == grpc.StatusCode.OK
    assert stored_ids(store) == ids(conversation(0) * 2)
    assert "s3cre" not in receiver.output.read_text()


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_tls_covers_both_ports(serve, store, tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    receiver = serve("--tls-cert", certificate, "--tls-key", key)

    url = f"https://127.0.0.1:{receiver.http_port}"
    requests.post(
        f"{url}/v1/traces", BODY, headers={"Content-Type": PROTOBUF}, verify=certificate, timeout=60
    )
    credentials = grpc.ssl_channel_credentials(certificate.read_bytes())
    with grpc.secure_channel(f"127.0.0.1:{receiver.grpc_port}", credentials) as channel:
        channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")(BODY, timeout=60)

    assert receiver.call(BODY)[0] == grpc.StatusCode.UNAVAILABLE
    with pytest.raises(ConnectionError):
        receiver.post(BODY)
    assert stored_ids(store) == ids(conversation(0) * 2)
    assert url in receiver.output.read_text()


def test_bad_tls_files_are_named(tmp_path):
    (tmp_path / "notes.pem").write_text("not a certificate")

    assert "Cannot read missing.pem" in refusal("--tls-cert", "missing.pem")
    assert "must be a PEM certificate" in refusal("--tls-cert", "notes.pem")
    assert "Add --tls-cert" in refusal("--tls-key", "notes.pem")


@pytest.mark.parametrize("option", ["--port", "--grpc-port"])
def test_a_busy_port_names_its_option(option):
    # A Collector's gRPC port is open to sharing, and must be refused all the same.
    with socket.create_server(("127.0.0.1", 0), reuse_port=hasattr(socket, "SO_REUSEPORT")) as busy:
        port = busy.getsockname()[1]
        message = refusal(option, port)

    assert f"Port {port} on 127.0.0.1 is in use" in message
    assert f"Choose another with {option}" in message


def test_an_unwritable_store_is_refused_at_the_start(store):
    store.mkdir()
    (store / "spans").touch()

    assert f"Cannot write to the store {store}" in refusal("--store", store)
