"""kafka-python's connections, with three repairs.

It retries a refused certificate or login until it times out, and then forgets why. It reads 4 kB at a time, giving up
the interpreter's lock for each. And it leaves the socket of a failed connection to the garbage collector, which in a
long outage may not come before the process is out of files.
"""

import traceback
from collections.abc import Callable
from functools import cache
from typing import Any

from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

_READ_BYTES = 2**16


class _Connections(KafkaConnectionManager):
    on_failure: Callable[[Exception], None]

    async def _connect(self, node: Any, connection: Any, **options: Any) -> None:
        connection.init_future.add_errback(self.on_failure)
        await super()._connect(node, connection, **options)

    async def _build_transport(self, node: Any, **options: Any) -> Any:
        try:
            transport = await super()._build_transport(node, **options)
        except Exception as error:
            _release_sockets(error)
            raise
        transport._sock.__class__ = _with_large_reads(transport._sock.__class__)
        return transport


def _release_sockets(error: BaseException | None) -> None:
    """Only the frames that an error has passed through still hold them."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


@cache
def _with_large_reads(kind: Any) -> type:
    return type(kind.__name__, (kind,), {"__slots__": (), "recv": lambda self, _: kind.recv(self, _READ_BYTES)})


def network(on_failure: Callable[[Exception], None], **config: Any) -> KafkaNetClient:
    """`on_failure` is told why a connection could not be set up."""
    selector = NetworkSelector(**config)
    connections = _Connections(selector, **config)
    connections.on_failure = on_failure
    return KafkaNetClient(selector, connections)
