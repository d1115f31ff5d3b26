"""Sends a stream of records, at a chosen pace and with little in flight."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from consumers.kafka.port import KafkaError, Outgoing, Receipt, Writer

log = logging.getLogger(__name__)

_BYTES_IN_FLIGHT = 2 * 2**20
_SENDS_A_SECOND = 10  # when paced; the embedded broker needs a fetch for each
_LONG_WAIT_SECONDS = 5


class _Send(NamedTuple):
    topic: str
    receipt: Receipt
    records: int
    size: int


class Sender:
    """Raises `KafkaError` when a send has failed. `idle` is called whenever there is something to wait for."""

    def __init__(self, writer: Writer, idle: Callable[[], None] = lambda: time.sleep(0.002)) -> None:
        self.acknowledged: Counter[str] = Counter()  # records, by topic
        self._writer, self._idle = writer, idle
        self._sends: deque[_Send] = deque()
        self._due = 0.0
        self._warned = False

    def send(
        self, topic: str, keys: Sequence[bytes | None], values: Sequence[bytes], rate: float | None = None
    ) -> None:
        step = max(1, int(rate / _SENDS_A_SECOND) if rate else len(values))
        for start in range(0, len(values), step):
            part = values[start : start + step]
            if rate:
                self._keep_pace(len(part) / rate)
            receipt = self._writer.send(Outgoing(topic, None, keys[start : start + step], part))
            self._sends.append(_Send(topic, receipt, len(part), sum(map(len, part))))
            self.wait(leaving=_BYTES_IN_FLIGHT)

    def wait(self, leaving: int = -1) -> None:
        """Count what is acknowledged, and wait until no more than `leaving` bytes are not, and all have left."""
        since = time.monotonic()
        while self._sends:
            topic, receipt, records, _ = self._sends[0]
            try:
                done = receipt.done()
            except KafkaError as error:
                raise KafkaError(f"cannot write to {topic}: {error}") from None
            if done:
                self.acknowledged[topic] += records
                self._sends.popleft()
            elif sum(each.size for each in self._sends) <= leaving and not self._writer.is_holding():
                return
            else:
                self._idle()
                if time.monotonic() - since > _LONG_WAIT_SECONDS and not self._warned:
                    self._warned = True
                    log.warning(
                        "Waiting for the broker to take more for %s. If it is `streamml broker`, a partition is full "
                        "until a consumer reads it",
                        topic,
                    )

    def _keep_pace(self, seconds: float) -> None:
        self._due = max(self._due, time.monotonic() - 0.1)  # a pause is not made up for with a burst
        while time.monotonic() < self._due:
            self._idle()
        self._due += seconds
