"""Keeps a warning that can come with every batch from flooding the log."""

import logging

_QUIET_SECONDS = 5


class Throttle(logging.Filter):
    """Lets each kind of message through once in a few seconds."""

    def __init__(self) -> None:
        super().__init__()
        self._last: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if 0 <= record.created - self._last.get(record.msg, 0) < _QUIET_SECONDS:
            return False
        self._last[record.msg] = record.created
        return True
