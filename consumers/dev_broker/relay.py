"""A proxy on loopback that sees each Kafka request and its answer."""

import logging
import os
import select
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from io import BufferedIOBase
from typing import Any

from streamml.errors import UserError

logger = logging.getLogger(__name__)

HOST = "127.0.0.1"  # whoever can connect can read and write everything
_LARGEST_FRAME = 100 * 2**20


@dataclass
class Request:
    """A request's bytes. `kind` and the responses are kafka-python's message classes."""

    frame: bytes

    def __post_init__(self) -> None:
        self.key, self.version, self.correlation = struct.unpack_from(">hhi", self.frame)

    def read(self, kind: Any) -> Any:
        return kind.decode(self.frame, version=self.version, header=True)

    def read_answer(self, kind: Any, frame: bytes) -> Any:
        return kind.decode(frame, version=self.version, header=True)

    def answer(self, response: Any, version: int | None = None) -> bytes:
        if response.API_VERSION is None:
            response.API_VERSION = self.version if version is None else version
        response.with_header(self.correlation)
        return response.encode(header=True)


Forward = Callable[[Request], bytes]
"""Passes a request on to the broker, and gives its answer."""


class Relay:
    """Listens at once, and serves from `start`. Like Kafka, it takes a connection's requests one at a time."""

    def __init__(self, port: int) -> None:
        try:
            self._listener = socket.create_server((HOST, port))
        except OSError as error:
            raise UserError(
                f"cannot listen on port {port}: {os.strerror(error.errno or 0)}; choose another --port"
            ) from None
        self.port: int = self._listener.getsockname()[1]
        self.address = f"{HOST}:{self.port}"
        self._open: dict[threading.Thread, list[socket.socket]] = {}
        self._down = threading.Event()

    def start(self, broker_port: int) -> None:
        self._broker_port = broker_port
        self._acceptor = threading.Thread(target=self._accept, name="broker", daemon=True)
        self._acceptor.start()

    def go_down(self) -> None:
        """Hang up on every client, and refuse connections."""
        self._down.set()
        self._acceptor.join()
        self._listener.close()
        for thread, connections in self._open.copy().items():
            for connection in connections:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
            thread.join()

    def _answer(self, request: Request, forward: Forward) -> bytes | None:
        """None sends nothing. An `OSError` hangs up."""
        return forward(request)

    def _accept(self) -> None:
        while not self._down.is_set():
            with suppress(OSError):
                if select.select([self._listener], [], [], 0.05)[0]:
                    client = self._listener.accept()[0]
                    broker = socket.create_connection((HOST, self._broker_port))
                    thread = threading.Thread(target=self._serve, args=(client, broker), name="broker", daemon=True)
                    self._open[thread] = [client, broker]
                    thread.start()

    def _serve(self, client: socket.socket, broker: socket.socket) -> None:
        def forward(request: Request) -> bytes:
            _write(broker, request.frame)
            return _read(answers)

        try:
            with suppress(OSError), client, broker, client.makefile("rb") as requests, broker.makefile("rb") as answers:
                for connection in (client, broker):
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while True:
                    if (answer := self._answer(Request(_read(requests)), forward)) is not None:
                        _write(client, answer)
        except (ValueError, LookupError, struct.error) as error:
            logger.warning("Hung up on a client that does not speak Kafka's protocol in plain text: %s", error)
        finally:
            del self._open[threading.current_thread()]


def _read(stream: BufferedIOBase) -> bytes:
    if (size := int.from_bytes(stream.read(4))) > _LARGEST_FRAME:
        raise ValueError(f"a message of {size:,} bytes")
    if not size or len(frame := stream.read(size)) < size:
        raise ConnectionResetError
    return frame


def _write(connection: socket.socket, frame: bytes) -> None:
    connection.sendall(len(frame).to_bytes(4) + frame)
