"""The network between clients and brokers: relays on loopback that can be slowed, cut or silenced."""

import asyncio
import socket
import threading
from collections import deque

HOST = "127.0.0.1"


class Network:
    """`delay` is the seconds that are added to each round trip."""

    def __init__(self, delay=0):
        self.delay = delay
        self.requests = 0  # how often a client has sent something
        self._routes, self._servers, self._ends = {}, {}, set()
        self._silent, self._losing_answers = set(), False
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="network", daemon=True)
        self._thread.start()

    def route(self, port, target):
        """Pass connections to `port` on to the port `target`."""
        self._routes[port] = target
        self._run(self._listen())

    def forget(self, port):
        del self._routes[port]
        self._run(self._hang_up([port]))

    def go_down(self):
        """Hang up on every client, and refuse connections."""
        self._run(self._hang_up(list(self._servers)))

    def fall_silent(self, ports=None):
        """Drop all bytes without hanging up, as a pulled cable does."""
        self._silent = set(ports or self._routes)

    def lose_answers(self):
        """Let requests through, and drop what the brokers answer."""
        self._losing_answers = True

    def come_up(self):
        """End every fault. Connections that have lost bytes are reset."""
        self._run(self._mend())

    def close(self):
        self.go_down()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _listen(self):
        for port in self._routes.keys() - self._servers.keys():
            listener = socket.create_server((HOST, port))
            self._servers[port] = await self._loop.create_server(lambda port=port: _End(self, port), sock=listener)

    async def _hang_up(self, ports):
        for port in ports:
            self._servers.pop(port).close()
        for end in [end for end in self._ends if end.port in ports]:
            end.transport.abort()
        await asyncio.sleep(0.01)

    async def _mend(self):
        self._silent, self._losing_answers = set(), False
        for end in [end for end in self._ends if end.broken]:
            end.transport.abort()
        await self._listen()


class _End(asyncio.Protocol):
    """One side of a relayed connection. The client's side is made first, and dials the broker."""

    def __init__(self, network, port, client=None):
        self._network, self.port, self._peer, self._from_broker = network, port, client, client is not None
        self._on_the_way, self.broken = deque(), False

    def connection_made(self, transport):
        self.transport = transport
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._network._ends.add(self)
        if not self._from_broker:
            transport.pause_reading()
            self._dialling = asyncio.ensure_future(self._dial())

    async def _dial(self):
        try:
            _, self._peer = await asyncio.get_running_loop().create_connection(
                lambda: _End(self._network, self.port, self), HOST, self._network._routes[self.port]
            )
        except (OSError, KeyError):
            self.transport.abort()
        else:
            self._peer.transport.abort() if self.transport.is_closing() else self.transport.resume_reading()

    def data_received(self, data):
        network = self._network
        network.requests += not self._from_broker
        self.broken |= self.port in network._silent or (self._from_broker and network._losing_answers)
        if not self.broken:
            self._on_the_way.append(data)
            asyncio.get_running_loop().call_later(network.delay / 2, self._pass_on)

    def _pass_on(self):
        data = self._on_the_way.popleft()
        if not self._peer.transport.is_closing():
            self._peer.transport.write(data)

    def connection_lost(self, error):
        self._network._ends.discard(self)
        if self._peer:
            asyncio.get_running_loop().call_later(self._network.delay / 2, self._peer.transport.close)
