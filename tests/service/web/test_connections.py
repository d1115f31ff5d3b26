"""Clients that connect and then do nothing, as those of a leaking pool or a broken network do."""

import socket
from contextlib import ExitStack, suppress

import pytest

from consumers.web import bodies, connections
from tests.waiting import eventually

HEAD = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000\r\n\r\n"


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def connect(site, sent=b""):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", site.settings.http_port), 20))
            connection.sendall(sent)
            return connection

        yield connect


def is_closed(connection):
    with suppress(ConnectionError):
        return not connection.recv(1)
    return True


def test_the_quietest_connections_make_way(start, connect, monkeypatch):
    monkeypatch.setattr(connections.resource, "getrlimit", lambda _: (80, 80))
    site = start().ready()
    idle = [connect(site) for _ in range(100)]
    assert site.ask("/healthz").status == 200
    assert all(map(is_closed, idle[:81]))
    idle[-1].sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert idle[-1].recv(15) == b"HTTP/1.1 200 OK"


@pytest.mark.parametrize("sent", [b"", b"GET /healthz HTTP/1.1\r\nHo"])
def test_a_silent_connection_is_closed(start, connect, monkeypatch, sent):
    monkeypatch.setattr(connections, "IDLE_SECONDS", 0.2)
    assert is_closed(connect(start(), sent))


def test_stalled_bodies_block_nobody(site, connect, monkeypatch):
    monkeypatch.setattr(bodies, "_ROOM_BYTES", 1_000_000)
    large = b'{"text": "wheat"}'.ljust(300_000)
    stalled = [connect(site, HEAD + b"{") for _ in range(40)]
    assert site.ask("/predict", large).status == 200
    stalled.append(connect(site, HEAD + b" " * 900_000))
    eventually(
        lambda: site.ask("/predict", large).status == 503 or stalled.append(connect(site, HEAD + b" " * 900_000))
    )
    assert site.ask("/predict", {"text": "wheat"}).status == 200
    for connection in stalled:
        connection.close()
    eventually(lambda: site.ask("/predict", large).status == 200)


def test_a_body_that_never_comes_is_given_up(site, connect, monkeypatch):
    monkeypatch.setattr(bodies, "BODY_SECONDS", 0.1)
    assert connect(site, HEAD).recv(12) == b"HTTP/1.1 408"
