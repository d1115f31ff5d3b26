"""A place in a consumer group, kept by a thread that polls a consumer whose partitions are all paused."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from typing import Protocol

from consumers.kafka.port import Unavailable

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.1
CLOSE_SECONDS = 4

OnChange = Callable[[Iterable[int]], None]
"""Is told all of a member's partitions whenever they change."""


class Member(Protocol):
    """A client's consumer. `Unavailable` from any call has it replaced."""

    def poll(self) -> None:
        """Take part in the group for a moment."""

    def commit(self, offsets: Mapping[int, int]) -> None:
        """Reports a failure to `commit_failed`."""

    def close(self) -> None: ...


def commit_failed(reason: object) -> None:
    logger.warning("Could not commit the group's offsets, so tools may overstate its lag: %s", reason)


class BackgroundMembership:
    def __init__(self, new_member: Callable[[OnChange], Member], max_poll_interval: float) -> None:
        self._new_member, self._max_poll_interval = new_member, max_poll_interval
        self._assigned: frozenset[int] = frozenset()
        self._uncommitted: dict[int, int] = {}
        self._error: Exception | None = None
        self._asked_at = time.monotonic()
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="membership", daemon=True)
        self._thread.start()

    def assignment(self) -> frozenset[int]:
        if self._error:
            raise self._error
        self._asked_at = time.monotonic()
        return self._assigned

    def commit(self, offsets: Mapping[int, int]) -> None:
        with self._lock:
            self._uncommitted.update({number: offsets[number] for number in self._assigned.intersection(offsets)})

    def close(self) -> None:
        self._closing.set()
        self._thread.join(CLOSE_SECONDS)

    def _run(self) -> None:
        while not self._closing.is_set():
            try:
                if not self._is_stuck():
                    self._take_part()
            except Unavailable as error:
                logger.debug("Joining the group again: %s", error)
            except Exception as error:  # raised in the worker's thread, by `assignment`
                self._error = error
                return
            self._closing.wait(POLL_SECONDS)

    def _take_part(self) -> None:
        with closing(self._new_member(self._assign)) as member:
            try:
                while not self._closing.is_set():
                    if self._is_stuck():
                        logger.warning("Leaving the group: this worker has been stuck past --max-poll-interval-ms")
                        return
                    member.poll()
                    self._commit_through(member)
                self._commit_through(member)
            finally:
                self._assign(())

    def _commit_through(self, member: Member) -> None:
        with self._lock:
            offsets, self._uncommitted = self._uncommitted, {}
        if offsets:
            member.commit(offsets)

    def _assign(self, partitions: Iterable[int]) -> None:
        with self._lock:
            self._assigned, self._uncommitted = frozenset(partitions), {}

    def _is_stuck(self) -> bool:
        return time.monotonic() - self._asked_at > self._max_poll_interval
