"""A place in a consumer group, kept by a thread that polls a consumer whose partitions are all paused."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from typing import Protocol

from consumers.kafka.port import KafkaError, Unavailable

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.1
CLOSE_SECONDS = 4
RECOMMIT_SECONDS = 2  # the latest offsets are sent again and again, which mends any failure

OnChange = Callable[[Iterable[int]], None]
"""Is told all of a member's partitions whenever they change."""


class Member(Protocol):
    """A client's consumer. `Unavailable` from any call has it replaced."""

    def poll(self) -> None:
        """Take part in the group for a moment."""

    def commit(self, offsets: Mapping[int, int], note: str) -> None:
        """Reports a failure to `commit_failed`."""

    def close(self) -> None: ...


def commit_failed(error: KafkaError) -> None:
    level = logging.DEBUG if isinstance(error, Unavailable) else logging.WARNING
    logger.log(level, "Could not commit, so tools may overstate the group's lag: %s", error)


class BackgroundMembership:
    def __init__(self, new_member: Callable[[OnChange], Member], max_poll_interval: float) -> None:
        self._new_member, self._max_poll_interval = new_member, max_poll_interval
        self._assigned: frozenset[int] = frozenset()
        self._offsets: dict[int, int] = {}
        self._note = ""
        self._commit_at = 0.0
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

    def commit(self, offsets: Mapping[int, int], note: str = "") -> None:
        with self._lock:
            self._offsets.update(offsets)
            self._note = note
            self._commit_at = 0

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
            if time.monotonic() < self._commit_at:
                return
            self._commit_at = time.monotonic() + RECOMMIT_SECONDS
            offsets, note = self._own_offsets(), self._note
        if offsets:
            member.commit(offsets, note)

    def _assign(self, partitions: Iterable[int]) -> None:
        with self._lock:
            self._assigned = frozenset(partitions)
            if self._assigned:  # or else a rebalance has begun, which may give the same ones back
                self._offsets = self._own_offsets()

    def _own_offsets(self) -> dict[int, int]:
        return {number: offset for number, offset in self._offsets.items() if number in self._assigned}

    def _is_stuck(self) -> bool:
        return time.monotonic() - self._asked_at > self._max_poll_interval
