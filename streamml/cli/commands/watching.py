"""Reads a pipe that may never end: shows results while it waits, and takes an interrupt for the end of the input."""

import signal
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from threading import Timer

from streamml.data.batch import Batch

SHOW_SECONDS = 5.0


class _Ended(BaseException):
    pass


class Watch:
    """`show` is called only while the next batch is awaited, when every row so far has been dealt with."""

    def __init__(self, show: Callable[[], None]) -> None:
        self._show = show
        self._show_at = time.monotonic() + SHOW_SECONDS
        self._waiting = self._interrupted = False

    def batches(self, source: Iterable[Batch]) -> Iterator[Batch]:
        rest = iter(source)
        while (batch := self._next(rest)) is not None:
            yield batch

    @contextmanager
    def catching_interrupts(self) -> Iterator[None]:
        before = {number: signal.signal(number, self._interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _next(self, rest: Iterator[Batch]) -> Batch | None:
        timer = Timer(self._show_at - time.monotonic(), self._show_now)
        timer.start()
        try:
            self._waiting = True
            batch = None if self._interrupted else next(rest, None)
            self._waiting = False
        except _Ended:
            return None
        finally:
            timer.cancel()
            timer.join()
        return batch

    def _show_now(self) -> None:
        self._show()
        self._show_at = time.monotonic() + SHOW_SECONDS

    def _interrupt(self, *_: object) -> None:
        """A batch that is under way is finished first, so that all models end on the same row."""
        self._interrupted, waiting, self._waiting = True, self._waiting, False
        if waiting:
            raise _Ended
