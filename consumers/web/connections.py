"""Accepts connections, and keeps so few that the worker always has files left for Kafka and its state."""

import asyncio
import resource
import socket
import time
from collections.abc import Callable
from contextlib import suppress

MOST_CONNECTIONS = 512
IDLE_SECONDS = 75.0  # longer than the minute for which proxies usually keep a connection
_SHARE_OF_FILES = 4  # at most one in four of the files that the process may open


class Connections:
    """When it is full, the connection that has been quiet for longest makes way, so a health check always gets in."""

    def __init__(self) -> None:
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._most = min(MOST_CONNECTIONS, files // _SHARE_OF_FILES) if files > 0 else MOST_CONNECTIONS
        self._last_used: dict[asyncio.Transport, float] = {}  # oldest first
        self._busy: set[asyncio.Transport] = set()

    async def accept(self, listener: socket.socket, protocol: Callable[[], asyncio.Protocol]) -> None:
        loop = asyncio.get_running_loop()
        listener.setblocking(False)
        while True:
            try:
                connection, _ = await loop.sock_accept(listener)
            except OSError:  # the client has gone already, or the process is out of files
                await asyncio.sleep(0.05)
                continue
            self._make_room()
            with suppress(OSError):
                transport, _ = await loop.connect_accepted_socket(protocol, connection)
                self._last_used.setdefault(transport, time.monotonic())

    async def close_idle(self) -> None:
        """This also ends a request whose headers never finish, and a client that never reads its answer."""
        while True:
            await asyncio.sleep(IDLE_SECONDS / 10)
            for transport, used in list(self._last_used.items()):
                if time.monotonic() - used > IDLE_SECONDS:
                    self._close(transport)

    def begin_request(self, transport: asyncio.Transport) -> None:
        self._busy.add(transport)
        self._last_used.pop(transport, None)
        self._last_used[transport] = time.monotonic()

    def end_request(self, transport: asyncio.Transport) -> None:
        self._busy.discard(transport)

    def _make_room(self) -> None:
        if len(self._last_used) < self._most:
            return
        closed = [each for each in self._last_used if each.is_closing() and not each.get_write_buffer_size()]
        idle = (transport for transport in self._last_used if transport not in self._busy)
        for transport in closed or [next(idle, next(iter(self._last_used)))]:
            self._close(transport)

    def _close(self, transport: asyncio.Transport) -> None:
        del self._last_used[transport]
        transport.abort()
