"""The way from requests to the model, which the stream holds for a batch at a time. The stream comes first."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import orjson

from consumers.replica.served_model import ServedModel
from consumers.worker.status import Status

T = TypeVar("T")

_BACKLOG = 500  # records: more than a steady stream has in flight
_PREDICT_SHARE = 0.05  # of the time, while there is a backlog
_LONGEST_REST = 10.0  # seconds, so that one huge document does not time out the next caller
_REPORT_SHARE = 0.005
_REPORT_SECONDS = 1.0  # the least time between reports, and the longest wait for one


class Report(NamedTuple):
    figures: dict[str, Any]  # `ServedModel.report()`
    json: bytes  # the same


class Gateway:
    """Make and use it in the event loop."""

    def __init__(self, status: Status) -> None:
        self._status = status
        self._thread = ThreadPoolExecutor(1, "http-model")
        self._turn = asyncio.Lock()
        self._predict_at = self._report_at = 0.0
        self._report: Report | None = None
        self._reporting: asyncio.Task[None] | None = None

    def ask_at_once(self, served_model: ServedModel, job: Callable[[], T]) -> T | None:
        """Run a short job here, which saves two changes of thread. None if it would have to wait for its turn."""
        if self._has_backlog() or self._turn.locked() or not served_model.lock.acquire(blocking=False):
            return None
        try:
            return job()
        finally:
            served_model.lock.release()

    async def ask(self, job: Callable[[], T]) -> T:
        """Run a job that uses the model. While records wait, such jobs get only a small share of the time."""
        async with self._turn:
            while self._has_backlog() and (rest := self._predict_at - time.monotonic()) > 0:
                await asyncio.sleep(min(rest, 0.1))
            result, cost = await self._timed(job)
            self._predict_at = time.monotonic() + min(cost / _PREDICT_SHARE, _LONGEST_REST)
            return result

    async def report(self) -> Report | None:
        """One report serves all who ask. When the worker will not let go of the model, it is an older one."""
        served_model = self._status.served_model
        if served_model and time.monotonic() >= self._report_at and not self._reporting:
            self._reporting = asyncio.create_task(self._renew_report(served_model))
        if self._reporting:
            await asyncio.wait([self._reporting], timeout=_REPORT_SECONDS)
        return self._report

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _has_backlog(self) -> bool:
        return sum(self._status.lag) > _BACKLOG

    async def _renew_report(self, served_model: ServedModel) -> None:
        try:
            self._report, cost = await self._timed(
                lambda: Report(figures := served_model.report(), orjson.dumps(figures))
            )
            self._report_at = time.monotonic() + max(_REPORT_SECONDS, cost / _REPORT_SHARE)
        finally:
            self._reporting = None

    async def _timed(self, job: Callable[[], T]) -> tuple[T, float]:
        """With the CPU time that it took."""

        def run() -> tuple[T, float]:
            began = time.thread_time()
            return job(), time.thread_time() - began

        return await asyncio.get_running_loop().run_in_executor(self._thread, run)
