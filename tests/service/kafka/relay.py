"""A proxy that sees each Kafka request and its answer."""

import socket
import struct
import threading
from contextlib import suppress

from kafka.protocol.metadata import ApiVersionsRequest

API_VERSIONS = ApiVersionsRequest.API_KEY


def read_frame(stream):
    size = int.from_bytes(stream.read(4))
    if not 0 < size < 2**27 or len(frame := stream.read(size)) < size:
        raise ConnectionResetError
    return frame


def header_of(request):
    """The request's kind, version and correlation id."""
    return struct.unpack_from(">hhi", request)


def decoded(kind, request):
    return kind.decode(request, version=header_of(request)[1], header=True)


def reply_to(request, response, version=None):
    response.API_VERSION = header_of(request)[1] if version is None else version
    response.with_header(header_of(request)[2])
    return response.encode(header=True)


class Relay:
    """Listens on loopback and passes requests on to `self.target`, a port. Subclasses override `answerer`."""

    def __init__(self):
        self.port, self.target = 0, None
        self._connections = set()
        self.come_up()
        self.address = f"127.0.0.1:{self.port}"

    def come_up(self):
        self._listener = socket.create_server(("127.0.0.1", self.port))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, args=(self._listener,), daemon=True).start()

    def go_down(self):
        for connection in [self._listener, *self._connections]:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def close(self):
        self.go_down()

    def secured(self, connection):
        return connection

    def answerer(self, forward):
        """The function that answers one connection's requests."""
        return forward

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(listener.accept()[0],), daemon=True).start()

    def _serve(self, plain):
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError), plain, self.secured(plain) as client:
            self._connections.add(client)
            try:
                self._converse(client)
            finally:
                self._connections.discard(client)

    def _converse(self, client):
        broker = socket.create_connection(("127.0.0.1", self.target))
        with broker, client.makefile("rb") as requests, broker.makefile("rb") as responses:
            broker.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

            def forward(request):
                broker.sendall(len(request).to_bytes(4) + request)
                return read_frame(responses)

            answer = self.answerer(forward)
            while True:
                response = answer(read_frame(requests))
                client.sendall(len(response).to_bytes(4) + response)
