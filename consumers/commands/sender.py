"""Sends a stream to one topic, at a chosen pace and with little in flight."""

import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from consumers.kafka.port import KafkaError, Outgoing, Receipt, Writer

log = logging.getLogger(__name__)

_BYTES_IN_FLIGHT = 2 * 2**20
_SENDS_A_SECOND = 10  # when paced; the embedded broker needs a fetch for each
_LONG_WAIT_SECONDS = 5


class _Flight(NamedTuple):
    receipt: Receipt
    records: int
    size: int


def _nap() -> None:
    time.sleep(0.002)


class Sender:
    """Raises `KafkaError` when a send has failed. `idle` is called whenever there is something to wait for."""

    def __init__(
        self,
        writer: Writer,
        topic: str,
        rate: float | None = None,
        idle: Callable[[], None] = _nap,
    ) -> None:
        self.acknowledged = 0
        self._writer, self._topic, self._rate, self._idle = writer, topic, rate, idle
        self._flights: deque[_Flight] = deque()
        self._due = 0.0
        self._warned = False

    def send(self, keys: Sequence[bytes | None], values: Sequence[bytes]) -> None:
        step = max(1, int(self._rate / _SENDS_A_SECOND) if self._rate else len(values))
        for start in range(0, len(values), step):
            part = values[start : start + step]
            self._keep_pace(len(part))
            receipt = self._writer.send(Outgoing(self._topic, None, keys[start : start + step], part))
            self._flights.append(_Flight(receipt, len(part), sum(map(len, part))))
            self._land(leaving=_BYTES_IN_FLIGHT)

    def flush(self) -> None:
        self._land(leaving=-1)

    def _keep_pace(self, count: int) -> None:
        if self._rate:
            self._due = max(self._due, time.monotonic() - 0.1)  # a pause is not made up for with a burst
            while time.monotonic() < self._due:
                self._idle()
            self._due += count / self._rate

    def _has_landed(self, flight: _Flight) -> bool:
        try:
            return flight.receipt.done()
        except KafkaError as error:
            raise KafkaError(f"cannot write to {self._topic}: {error}") from None

    def _land(self, leaving: int) -> None:
        """Count what is acknowledged, and wait until no more than `leaving` bytes are not."""
        since = time.monotonic()
        while self._flights:
            if self._has_landed(self._flights[0]):
                self.acknowledged += self._flights.popleft().records
            elif sum(flight.size for flight in self._flights) <= leaving:
                return
            else:
                self._idle()
                if time.monotonic() - since > _LONG_WAIT_SECONDS and not self._warned:
                    self._warned = True
                    log.warning(
                        "Waiting for the broker to take more for %s. If it is `streamml broker`, a partition is full "
                        "until a consumer reads it",
                        self._topic,
                    )
