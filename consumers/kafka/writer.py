"""A writer that outlives its producers. After a failure neither client's producer can be trusted to recover."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from consumers.kafka.port import KafkaError, Outgoing, Receipt, Unavailable, Writer

_REST_SECONDS = 3  # after waiting in vain for a new producer, so that not every send of an outage waits


class RenewingWriter:
    def __init__(self, new_producer: Callable[[], Writer]) -> None:
        """A client's own producer may also raise from `send`, and need not work afterwards."""
        self._new_producer = new_producer
        self.producer: Writer | None = None
        self.failed = False  # the present producer
        self._resting: tuple[float, KafkaError] | None = None  # until when, and why

    def send(self, records: Outgoing) -> Receipt:
        if self._resting and time.monotonic() < self._resting[0]:
            return _Failed(self._resting[1])
        try:
            if self.producer is None or self.failed:
                self.close()
                self.producer, self.failed = self._new_producer(), False
            return _Watched(self.producer.send(records), self.producer, self)
        except KafkaError as error:
            self.failed = True
            if self.producer is None:
                self._resting = time.monotonic() + _REST_SECONDS, error
            return _Failed(error)

    def is_holding(self) -> bool:
        return self.producer is not None and self.producer.is_holding()

    def close(self) -> None:
        producer, self.producer = self.producer, None
        if producer:
            producer.close()


@dataclass
class _Failed:
    error: KafkaError

    def done(self) -> bool:
        raise self.error.with_traceback(None)


@dataclass
class _Watched:
    receipt: Receipt
    producer: Writer
    writer: RenewingWriter

    def done(self) -> bool:
        is_present = self.producer is self.writer.producer
        try:
            done = self.receipt.done()
        except KafkaError:
            self.writer.failed |= is_present
            raise
        if not done and not is_present:
            raise Unavailable("a write was abandoned with its producer")
        return done
