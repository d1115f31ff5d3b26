"""The HTTP server, on a thread of its own."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import AsyncExitStack, closing, contextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError

from consumers.settings import ServeSettings
from consumers.web.access import Access
from consumers.web.connections import Connections
from consumers.web.gateway import Gateway
from consumers.web.listener import is_loopback, listen, url_of
from consumers.web.review import Review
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
        if settings.review_topic and not access.closed:
            log.info("The review page is at %s/review", status.address)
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
    traffic, connections = Traffic(status), Connections()
    async with AsyncExitStack() as stack:
        gateway = stack.enter_context(closing(Gateway(status)))
        review = stack.enter_context(closing(Review(settings, status, gateway))) if settings.review_topic else None
        application = Routes(settings, status, access, connections, gateway, traffic, review).application()
        runner = web.AppRunner(application, logger=log, access_log=None, shutdown_timeout=_SHUTDOWN_SECONDS)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        assert runner.server
        jobs = [connections.accept(listener, runner.server), connections.close_idle(), traffic.watch()]
        for job in [*jobs, review.follow()] if review else jobs:
            stack.callback(asyncio.create_task(job).cancel)
        await asyncio.wrap_future(stop)
