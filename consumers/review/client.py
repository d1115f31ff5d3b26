"""The review page's own connection to Kafka: it follows the review topic, and writes notes and answers."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import Any, TypeVar

from consumers.clock import milliseconds
from consumers.kafka.connect import connect
from consumers.kafka.port import KafkaError, Outgoing, Partition, Reader, Unavailable, Writer
from consumers.review.queue import ReviewQueue
from consumers.review.records import PARTITION, Note, note_records, read_records
from consumers.settings import ServeSettings
from consumers.worker.throttle import Throttle

log = logging.getLogger(__name__)
log.addFilter(Throttle())

T = TypeVar("T")

RECORDS_READ_BACK = 50_000  # at the start; older documents would not fit in the queue anyway
WRITE_SECONDS = 10.0
_POLL_SECONDS, _POLL_RECORDS = 0.02, 500
_EXPIRE_SECONDS = 1.0


class ReviewClient:
    """Make and use it in the event loop. It reads on one thread and writes on another, so no write waits for a poll."""

    def __init__(self, settings: ServeSettings) -> None:
        assert settings.review_topic
        self._settings, self._partition = settings, Partition(settings.review_topic, PARTITION)
        self._reading, self._writing = ThreadPoolExecutor(1, "review-reading"), ThreadPoolExecutor(1, "review-writing")
        self._clients = ExitStack()
        self._writer: Writer | None = None
        self.queue = ReviewQueue(settings.join_window_ms)
        self.problem: str | None = "the review queue is being read"  # why the queue cannot be used

    async def follow(self) -> None:
        """Keep the queue equal to the topic, until cancelled. The worker makes the topic."""
        while True:
            try:
                await self._read(*await _call(self._reading, self._open))
            except KafkaError as error:
                self.problem = f"cannot read the topic {self._partition.topic}: {error}"
                log.warning("The review page %s", self.problem)
                await asyncio.sleep(1)

    async def write(self, records: Outgoing) -> None:
        """Returns once Kafka has them. Raises `KafkaError`, after which they may still land."""
        if not (writer := self._writer):
            raise Unavailable(self.problem)
        try:
            async with asyncio.timeout(WRITE_SECONDS):
                receipt = await _call(self._writing, writer.send, records)
                while not await _call(self._writing, receipt.done):
                    await asyncio.sleep(0.002)
        except TimeoutError:
            raise Unavailable(f"no answer to a write to {records.topic} within {WRITE_SECONDS:g} s") from None

    async def write_notes(self, notes: list[Note]) -> None:
        if notes:
            await self.write(note_records(self._partition.topic, notes))

    def close(self) -> None:
        self._reading.submit(self._clients.close)
        self._reading.shutdown()
        self._writing.shutdown()

    def _open(self) -> tuple[Reader, int]:
        """A reader near the topic's end, and that end."""
        self._writer = None
        self._clients.close()
        cluster = self._clients.enter_context(closing(connect(self._settings)))
        start, end = cluster.bounds([self._partition])[self._partition]
        reader = self._clients.enter_context(closing(cluster.reader()))
        reader.start(self._partition, max(start, end - RECORDS_READ_BACK))
        self._writer = cluster.writer()
        self._clients.callback(self._writing.submit, self._writer.close)
        return reader, end

    async def _read(self, reader: Reader, end: int) -> None:
        self.queue, expire_at = ReviewQueue(self._settings.join_window_ms), 0.0
        while True:
            for records in await _call(self._reading, reader.poll, _POLL_SECONDS, _POLL_RECORDS):
                for timestamp, record in read_records(records):
                    self.queue.apply(timestamp, record)
            if self.problem and await _call(self._reading, reader.position, self._partition) >= end:
                self.problem, expire_at = None, 0.0
            if time.monotonic() >= expire_at:
                self.queue.expire(milliseconds(time))
                expire_at = time.monotonic() + _EXPIRE_SECONDS


async def _call(thread: ThreadPoolExecutor, function: Callable[..., T], *arguments: Any) -> T:
    return await asyncio.get_running_loop().run_in_executor(thread, function, *arguments)
