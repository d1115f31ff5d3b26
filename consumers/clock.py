"""The time, as the worker's core is told it."""

import logging
from collections import deque
from typing import Protocol

log = logging.getLogger(__name__)

_MEMORY_SECONDS = 3600
_JUMP_SECONDS = 5


class Clock(Protocol):
    """The `time` module is one."""

    def time(self) -> float: ...

    def monotonic(self) -> float: ...


def milliseconds(clock: Clock) -> int:
    """Since the epoch, as Kafka stamps records."""
    return int(1000 * clock.time())


class CautiousClock:
    """The wall clock, which can be wrong for a while, as a range that the true time is likely to be in.

    The monotonic clock never jumps. So each setting that the wall clock has had in the last hour gives a time now.
    """

    def __init__(self, clock: Clock, trust_after: float) -> None:
        """For `trust_after` seconds, or an hour at most, the clock may still be as wrong as it was at the start."""
        self._clock = clock
        self._trusted_at = clock.monotonic() + min(trust_after, _MEMORY_SECONDS)
        self._settings: deque[tuple[float, float]] = deque()  # when it was last seen, and its lead on the monotonic

    def earliest_ms(self) -> int | None:
        """A time that has surely come. None while there is no knowing."""
        return min(self._times()) if self._clock.monotonic() >= self._trusted_at else None

    def latest_ms(self) -> int:
        return max(self._times())

    def _times(self) -> list[int]:
        now, settings = self._clock.monotonic(), self._settings
        lead = self._clock.time() - now
        if settings and abs(jump := lead - settings[-1][1]) > _JUMP_SECONDS:
            log.warning("The clock jumped by %+.0f s. For an hour, nothing expires on that account", jump)
        elif settings:
            settings.pop()
        settings.append((now, lead))
        while settings[0][0] < now - _MEMORY_SECONDS:
            settings.popleft()
        return [int(1000 * (now + lead)) for _, lead in settings]
