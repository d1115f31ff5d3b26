"""Records on their way out: sent again until they are acknowledged."""

import logging
import math
from collections.abc import Iterator, Sequence

from orjson import dumps

from consumers.errors import Halt
from consumers.kafka.port import KafkaError, Outgoing, Receipt, Unavailable, Writer
from consumers.topics.parsing import Reject
from consumers.worker.throttle import Throttle

log = logging.getLogger(__name__)
log.addFilter(Throttle())

RETRY_SECONDS = 0.5
_LARGE_LETTER = 1 << 19
_TRUNCATED_LETTER = 1 << 16


class Delivery:
    """One send. A failed one may have landed, so sending it again may repeat records."""

    def __init__(
        self, writer: Writer, records: Outgoing, fallback: Outgoing | None = None, *, held: bool = False
    ) -> None:
        """One that is `held` is not sent until it is released."""
        self._writer, self._records, self._fallback = writer, records, fallback
        self._receipt: Receipt | None = None if held else writer.send(records)
        self._retry_at = math.inf if held else 0.0

    def release(self) -> None:
        if self._retry_at == math.inf:
            self._receipt = self._writer.send(self._records)
            self._retry_at = 0.0

    def delivered(self, now: float) -> bool:
        """Whether it is acknowledged. Asking is what sends it again."""
        if self._receipt is None:
            if now >= self._retry_at:
                self._receipt = self._writer.send(self._records)
            return False
        try:
            return self._receipt.done()
        except Unavailable as error:
            log.warning("Could not write to %s, and will try again: %s", self._records.topic, error)
        except KafkaError as error:
            if self._fallback is None:
                raise Halt(f"cannot write to the topic {self._records.topic}: {error}") from None
            self._records, self._fallback = self._fallback, None
        self._receipt, self._retry_at = None, now + RETRY_SECONDS
        return False


def dead_letters(writer: Writer, topic: str, partition: int, rejects: Sequence[Reject]) -> Iterator[Delivery]:
    """Send records as they came. One that the broker finds too large is truncated, rather than stop the stream."""

    def outgoing(letters: Sequence[Reject], limit: int | None = None) -> Outgoing:
        keys = [letter.key and letter.key[:limit] for letter in letters]
        values = [letter.value[:limit] for letter in letters]
        return Outgoing(topic, partition, keys, values, [_headers(letter, limit is not None) for letter in letters])

    small = []
    for reject in rejects:
        if len(reject.value) + len(reject.key or b"") > _LARGE_LETTER:
            yield Delivery(writer, outgoing([reject]), fallback=outgoing([reject], _TRUNCATED_LETTER))
        else:
            small.append(reject)
    if small:
        yield Delivery(writer, outgoing(small))


def _headers(reject: Reject, truncated: bool) -> list[tuple[str, bytes | None]]:
    source = {"topic": reject.partition.topic, "partition": reject.partition.number, "offset": reject.offset}
    headers: list[tuple[str, bytes | None]] = [("reason", reject.reason.encode()), ("source", dumps(source))]
    return [*headers, ("truncated", b"true")] if truncated else headers
