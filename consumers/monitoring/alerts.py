"""Changes that deserve a person's look, each with the time at which it began."""

import logging
import time
from datetime import UTC, datetime
from typing import Any, Literal

from msgspec import Struct, field

log = logging.getLogger(__name__)

Kind = Literal["accuracy", "labels", "predictions"]
_KEPT = 100


def moment(timestamp: int) -> str:
    """A record's timestamp as `rebuild --without-from` takes it."""
    seconds, milliseconds = divmod(min(max(timestamp, 0), 253_402_300_799_000), 1000)  # producers set any time at all
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}.{milliseconds:03d}Z"


class Alert(Struct):
    kind: Kind
    source: str  # what raised it; each source has one active alert at most
    finding: str
    began: int  # milliseconds, by the records' timestamps
    raised: float = field(default_factory=time.time)  # by the worker's clock
    ended: int | None = None
    active: bool = True
    quiet_at: int | None = None  # the timestamp by which its end was seen
    cause: int | None = None  # when the spell of unusual labels began that explains it

    @property
    def message(self) -> str:
        began, ended = moment(self.began), self.ended and moment(self.ended)
        message = f"{self.finding} It began at {began}" + (f" and ended at {ended}." if ended else ".")
        if self.kind == "predictions":
            return message
        if self.cause is not None:  # the labels that the model now disagrees with may well be the right ones
            return f"{message} The unusual labels that began at {moment(self.cause)} are the likely cause."
        flags = f"--without-from {began}" + (f" --without-until {ended}" if ended else "")
        return f"{message} If those labels are wrong, leave them out with: streamml rebuild {flags}"


class Alerts(Struct):
    counts: dict[str, int] = {}  # by kind
    latest: list[Alert] = []

    def begin(self, alert: Alert) -> None:
        self.end(alert.source)
        if alert.kind == "accuracy":
            spells = (each for each in reversed(self.latest) if each.kind == "labels" and each.began < alert.began)
            causes = (each.began for each in spells if each.active or alert.began <= (each.quiet_at or 0))
            alert.cause = next(causes, None)
        self.latest = [*self.latest, alert][-_KEPT:]
        self.counts[alert.kind] = self.counts.get(alert.kind, 0) + 1
        log.warning("%s", alert.message)

    def backdate(self, source: str, began: int) -> None:
        if alert := self._active(source):
            alert.began = min(alert.began, began)

    def end(self, source: str, ended: int | None = None, quiet_at: int | None = None) -> None:
        """Without a time, what changed has not changed back, and now counts as usual."""
        if alert := self._active(source):
            alert.active, alert.ended = False, ended and max(ended, alert.began + 1)
            alert.quiet_at = quiet_at
            if ended:
                log.warning("This is over: %s", alert.message)

    def report(self) -> list[dict[str, Any]]:
        return [
            {
                "kind": alert.kind,
                "message": alert.message,
                "raised": alert.raised,
                "began": moment(alert.began),
                "began_seconds": alert.began / 1000,
                "ended": alert.ended and moment(alert.ended),
                "active": alert.active,
            }
            for alert in reversed(self.latest)
        ]

    def _active(self, source: str) -> Alert | None:
        return next((alert for alert in self.latest if alert.active and alert.source == source), None)
