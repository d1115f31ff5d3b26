"""Reads the bodies of requests within limits of time and memory. A stalled one holds only what it has sent."""

import asyncio

from aiohttp import web

from consumers.web.access import Refusal
from streamml.wire.documents import MAX_BYTES

BODY_SECONDS = 20.0
SMALL_BYTES = 1 << 16  # the cap on connections bounds these, so they never wait for room
_ROOM_BYTES = 16 * MAX_BYTES


class Bodies:
    def __init__(self) -> None:
        self._held: dict[asyncio.Task | None, int] = {}  # bytes, by the task that answers the request

    async def read(self, request: web.BaseRequest) -> bytes:
        """A large body counts against the room until `release`. Raises `Refusal`."""
        content = request.content
        try:
            if content.is_eof() and content.total_bytes <= SMALL_BYTES:
                return content.read_nowait()
            async with asyncio.timeout(BODY_SECONDS):
                return await self._gather(request)
        except TimeoutError:
            raise Refusal(408, f"the body did not arrive within {BODY_SECONDS:g} s") from None
        except (web.RequestPayloadError, ConnectionError):
            raise Refusal(400, "the body is cut short, or is not encoded as its headers say") from None

    def release(self, request: web.BaseRequest) -> None:
        self._held.pop(request.task, None)

    async def _gather(self, request: web.BaseRequest) -> bytes:
        body = bytearray()
        while part := await request.content.readany():
            body += part
            if len(body) > MAX_BYTES:
                raise Refusal(413, f"too large: the limit is {MAX_BYTES:,} bytes")
            if len(body) > SMALL_BYTES:
                self._held[request.task] = len(body)
                if sum(self._held.values()) > _ROOM_BYTES:
                    raise Refusal(503, "too many large requests are under way")
        return bytes(body)
