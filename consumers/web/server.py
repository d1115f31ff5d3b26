"""The HTTP server, on a thread of its own."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError

from consumers.settings import ServeSettings
from consumers.web.access import Access
from consumers.web.gateway import Gateway
from consumers.web.listener import is_loopback, listen, url_of
from consumers.web.routes import Routes
from consumers.web.traffic import Traffic
from consumers.worker.status import Status

log = logging.getLogger(__name__)

_SHUTDOWN_SECONDS = 0.25


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp's account of a malformed request quotes it, and it may hold a token or a document."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | web.RequestPayloadError))


log.addFilter(_is_our_fault)


@contextmanager
def serving(settings: ServeSettings, status: Status) -> Iterator[None]:
    """Answer requests while the block runs. Raises `UserError` if the address cannot be had."""
    with listen(settings) as listener:
        host, port, *_ = listener.getsockname()
        access = Access(settings.http_token, loopback=is_loopback(host))
        status.address = url_of(listener)
        dashboard = "closed until STREAMML_HTTP_TOKEN is set" if access.closed else f"at {status.address}"
        log.info("Listening on %s, port %d; the dashboard is %s", host, port, dashboard)
        stop: Future[None] = Future()
        work = _serve(settings, status, access, listener, stop)
        thread = threading.Thread(target=asyncio.run, args=[work], name="http", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set_result(None)
            thread.join()


async def _serve(
    settings: ServeSettings, status: Status, access: Access, listener: socket.socket, stop: Future[None]
) -> None:
    traffic = Traffic(status)
    with closing(Gateway(status)) as gateway:
        application = Routes(settings, status, access, gateway, traffic).application()
        runner = web.AppRunner(application, logger=log, access_log=None, shutdown_timeout=_SHUTDOWN_SECONDS)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        watching = asyncio.create_task(traffic.watch())
        await asyncio.wrap_future(stop)
        watching.cancel()
        await runner.cleanup()
