"""Connections that do nothing, and more of them than there is room for."""

import os
import socket
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import grpc
import pytest

from tests.server.harness import PROTOBUF, as_protobuf, conversation, eventually, ids, stored_ids
from tollgraph.server import connections, otlp_http
from tollgraph.store.store import Store

BODY = as_protobuf(conversation(0))
POST = b"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
# HTTP/2's greeting, empty settings, and the acknowledgement of the server's.
GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes.fromhex("000000040000000000 000000040100000000")


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connections, "IDLE_TIMEOUT_S", 0.3)


@pytest.fixture
def connect():
    with ExitStack() as stack:
        yield lambda port: stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=15))


def read_until_closed(connection):
    """Raises TimeoutError if it stays open."""
    received = b""
    with suppress(ConnectionError):
        while piece := connection.recv(1 << 16):
            received += piece
    return received


@pytest.mark.parametrize(
    "sent, answer",
    [
        (b"", b""),
        (POST, b""),
        (POST + b"Content-Length: 9\r\n\r\n{", b"503"),
        (POST + b"Content-Length: 2\r\n\r\n{}", b"200"),
    ],
    ids=["silent", "stalled in the headers", "stalled in the body", "kept alive"],
)
def test_an_idle_http_connection_is_closed(impatient, listen, connect, monkeypatch, caplog, sent, answer):
    monkeypatch.setattr(otlp_http, "UPLOAD_TIMEOUT_S", 0.1)
    connection = connect(listen().http_port)
    connection.sendall(sent)

    assert read_until_closed(connection)[9:12] == answer
    assert "Traceback" not in caplog.text


@pytest.mark.parametrize(
    "sent",
    [b"", GREETING[:9], GREETING, GREETING + bytes.fromhex("000001010000000001 83")],
    ids=["silent", "stalled in the greeting", "no call", "stalled in the headers"],
)
def test_an_idle_grpc_connection_is_closed(impatient, listen, connect, sent):
    client = listen()
    connection = connect(client.grpc_port)
    connection.sendall(sent)

    read_until_closed(connection)
    assert client.call(BODY)[0] == grpc.StatusCode.OK


def test_an_idle_grpc_channel_is_let_go_and_can_send_again(impatient, listen):
    states = []
    with grpc.insecure_channel(f"127.0.0.1:{listen().grpc_port}", [("grpc.enable_http_proxy", 0)]) as channel:
        export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        export(BODY, timeout=60)
        channel.subscribe(states.append)
        eventually(lambda: grpc.ChannelConnectivity.IDLE in states)
        channel.unsubscribe(states.append)

        assert export(BODY, timeout=60) == b""


def test_a_request_that_waits_for_the_disk_is_not_idle(impatient, listen, store):
    class SlowStore(Store):
        def add(self, spans):
            time.sleep(0.8)
            return super().add(spans)

    client = listen(SlowStore(store))

    assert client.post(BODY, PROTOBUF).status == 200
    assert client.call(BODY)[0] == grpc.StatusCode.OK


def test_a_full_http_port_gives_up_its_idlest_connection(listen, connect, store, monkeypatch, caplog):
    monkeypatch.setattr(connections, "most_per_port", lambda: 5)
    monkeypatch.setattr(connections, "_GRACE_S", 0.3)
    client = listen()
    held = [connect(client.http_port) for _ in range(12)]

    assert client.post(BODY).status == 200
    assert stored_ids(store) == ids(conversation(0))
    assert read_until_closed(held[0]) == b""
    assert caplog.text.count("ulimit -n") == len(caplog.records) == 1


def test_a_full_grpc_port_serves_again_once_there_is_room(listen, connect, monkeypatch):
    monkeypatch.setattr(connections, "most_per_port", lambda: 5)
    client = listen()
    held = [connect(client.grpc_port) for _ in range(12)]

    assert client.call(BODY)[0] == grpc.StatusCode.UNAVAILABLE
    for connection in held:
        connection.close()
    eventually(lambda: client.call(BODY)[0] == grpc.StatusCode.OK)


def test_at_the_file_limit_it_warns_once_and_recovers(serve, connect):
    resource = pytest.importorskip("resource")
    if not hasattr(resource, "prlimit"):
        pytest.skip("needs Linux")
    receiver = serve()
    # Answered before the limit falls, or gRPC could take the last files and leave HTTP nothing to give up.
    idlest = connect(receiver.http_port)
    idlest.sendall(POST + b"Content-Length: 2\r\n\r\n{}")
    assert idlest.recv(12)[9:] == b"200"
    before = resource.prlimit(receiver.pid, resource.RLIMIT_NOFILE)
    in_use = len(os.listdir(Path("/proc", str(receiver.pid), "fd")))
    resource.prlimit(receiver.pid, resource.RLIMIT_NOFILE, (in_use + 3, before[1]))

    held = [connect(port) for port in (receiver.http_port, receiver.grpc_port) for _ in range(20)]
    read_until_closed(idlest)
    for connection in held:
        connection.close()
    resource.prlimit(receiver.pid, resource.RLIMIT_NOFILE, before)

    assert receiver.post(BODY).status == 200
    assert receiver.call(BODY)[0] == grpc.StatusCode.OK
    log = receiver.output.read_text()
    assert log.count("Too many open files") == 1
    assert len(log.splitlines()) < 10
