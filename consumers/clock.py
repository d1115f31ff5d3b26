"""The time, as the worker's core is told it."""

from typing import Protocol


class Clock(Protocol):
    """The `time` module is one."""

    def time(self) -> float: ...

    def monotonic(self) -> float: ...


def milliseconds(clock: Clock) -> int:
    """Since the epoch, as Kafka stamps records."""
    return int(1000 * clock.time())
