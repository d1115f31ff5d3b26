"""The broker's socket: frames in, frames out, and the faults that tests ask for."""

import asyncio
import logging
import socket
import struct
import tempfile
import threading
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Literal, NamedTuple, Self

from kafka.protocol import admin, consumer, metadata, producer

from consumers.kafka.broker.codes import Code
from consumers.kafka.broker.groups import Groups
from consumers.kafka.broker.records import Records
from consumers.kafka.broker.topics import Topics

logger = logging.getLogger(__name__)

HOST = "127.0.0.1"  # anyone who can connect can read and write everything
LARGEST_REQUEST = 100 * 2**20
FAULTY_REQUESTS = {"produce": producer.ProduceRequest.API_KEY, "commit": consumer.OffsetCommitRequest.API_KEY}


class Api(NamedTuple):
    request: Any
    newest: int
    handle: Callable[..., Awaitable[Any]]


class EmbeddedBroker:
    """Serves on a loopback port from a thread of its own, until it is closed.

    Port 0 picks a free one. Topics that appear on first use get `partitions`. `advertised_port` is where clients are
    sent, when a proxy stands in front.
    """

    def __init__(self, port: int = 0, partitions: int = 4, advertised_port: int | None = None) -> None:
        listener = socket.create_server((HOST, port))
        self.port: int = listener.getsockname()[1]
        self.address = f"{HOST}:{self.port}"
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._apis = self._route(Topics(self._file, partitions, (HOST, advertised_port or self.port)))
        self._faults: defaultdict[int, deque[int | None]] = defaultdict(deque)
        self._connections: set[asyncio.Task[None]] = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="broker", daemon=True)
        self._thread.start()
        self._run(self._listen(listener))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Hang up on every client and discard the records."""
        self.go_down()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._file.close()

    def go_down(self) -> None:
        """Hang up on every client and refuse connections, keeping the records."""
        self._run(self._hang_up())

    def come_up(self) -> None:
        self._run(self._listen(socket.create_server((HOST, self.port))))

    def fail(self, request: Literal["produce", "commit"], code: int | None, times: int = 1) -> None:
        """Refuse the next requests of a kind with an error code. With None, carry them out and then hang up."""
        self._faults[FAULTY_REQUESTS[request]].extend([code] * times)

    def _route(self, topics: Topics) -> dict[int, Api]:
        records, groups = Records(topics), Groups()
        apis = [
            Api(metadata.ApiVersionsRequest, 3, self._versions),
            Api(metadata.MetadataRequest, 8, topics.metadata),
            Api(metadata.FindCoordinatorRequest, 2, topics.find_coordinator),
            Api(admin.CreateTopicsRequest, 4, topics.create),
            Api(admin.CreatePartitionsRequest, 1, topics.add_partitions),
            Api(admin.DeleteTopicsRequest, 3, topics.delete),
            Api(admin.DeleteRecordsRequest, 1, topics.delete_records),
            Api(admin.DescribeConfigsRequest, 2, topics.describe_configs),
            Api(producer.InitProducerIdRequest, 1, records.init_producer),
            Api(producer.ProduceRequest, 8, records.produce),
            Api(consumer.FetchRequest, 11, records.fetch),
            Api(consumer.ListOffsetsRequest, 5, records.list_offsets),
            Api(consumer.JoinGroupRequest, 5, groups.join),
            Api(consumer.SyncGroupRequest, 3, groups.sync),
            Api(consumer.HeartbeatRequest, 3, groups.heartbeat),
            Api(consumer.LeaveGroupRequest, 2, groups.leave),
            Api(consumer.OffsetCommitRequest, 7, groups.commit),
            Api(consumer.OffsetFetchRequest, 5, groups.committed),
        ]
        return {api.request.API_KEY: api for api in apis}

    async def _versions(self, request: Any, code: int = Code.NONE) -> Any:
        Response = metadata.ApiVersionsResponse
        keys = [Response.ApiVersion(api_key=key, max_version=api.newest) for key, api in self._apis.items()]
        return Response(error_code=code, api_keys=keys)

    def _run(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _listen(self, listener: socket.socket) -> None:
        self._server = await asyncio.start_server(self._accept, sock=listener, limit=2**21)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if not self._server.is_serving():
            writer.transport.abort()
            return
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        task = asyncio.create_task(self._converse(reader, writer))
        self._connections.add(task)
        task.add_done_callback(lambda _: writer.transport.abort())
        task.add_done_callback(self._connections.discard)

    async def _hang_up(self) -> None:
        self._server.close()
        for task in self._connections:
            task.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Answer one connection's requests in order, as Kafka does."""
        try:
            while True:
                size = int.from_bytes(await reader.readexactly(4))
                if size > LARGEST_REQUEST:
                    raise ValueError("it does not speak Kafka's protocol in plain text")
                writer.write(await self._answer(await reader.readexactly(size)))
                await writer.drain()
        except (OSError, asyncio.IncompleteReadError):
            pass
        except Exception as error:
            logger.warning("The broker hung up on a client: %s", error)

    async def _answer(self, frame: bytes) -> bytes:
        key, version, correlation = struct.unpack_from(">hhi", frame)
        api = self._apis.get(key)
        if api and 0 <= version <= api.newest:
            response = await self._carry_out(api, api.request.decode(frame, version=version, header=True))
        elif key == metadata.ApiVersionsRequest.API_KEY:
            response, version = await self._versions(None, Code.UNSUPPORTED_VERSION), 0
        else:
            raise ValueError(f"request {key} version {version} is not supported")
        if response is None:
            return b""
        response.API_VERSION = version
        response.with_header(correlation)
        return response.encode(header=True, framed=True)

    async def _carry_out(self, api: Api, request: Any) -> Any:
        faults = self._faults[request.API_KEY]
        if not faults:
            return await api.handle(request)
        if code := faults.popleft():
            return await api.handle(request, code)
        await api.handle(request)
        raise ConnectionAbortedError
