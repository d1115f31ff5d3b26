"""Logs on stderr: readable lines, or one JSON object a line. `extra={...}` adds fields to either."""

import json
import logging
import sys
from datetime import UTC, datetime
from typing import Any

from streamml.settings.groups import LogSettings

_OUR_LOGGERS = ("streamml", "consumers")
_STANDARD_ATTRIBUTES = {*vars(logging.makeLogRecord({})), "message", "asctime"}


def printable(text: str) -> str:
    """Escape line breaks and control characters, so that text can neither forge a line nor drive a terminal."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def configure_logging(settings: LogSettings) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonLines() if settings.log_format == "json" else _ReadableLines())
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    # Libraries are held to warnings: below that, Kafka clients log their settings and the records they send.
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.captureWarnings(True)
    for name in _OUR_LOGGERS:
        logging.getLogger(name).setLevel(level)


def _extra_fields(record: logging.LogRecord) -> dict[str, Any]:
    return {key: value for key, value in vars(record).items() if key not in _STANDARD_ATTRIBUTES}


class _ReadableLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        origin = "" if record.name.startswith(_OUR_LOGGERS) else f"{record.name}: "
        fields = "".join(f" {key}={value}" for key, value in _extra_fields(record).items())
        message = printable(origin + record.getMessage() + fields)
        line = f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {record.levelname:<7} {message}"
        return f"{line}\n{self.formatException(record.exc_info)}" if record.exc_info else line


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = _extra_fields(record) | {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)
