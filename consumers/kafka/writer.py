"""A writer that outlives its producers. After a failure neither client's producer can be trusted to recover."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from consumers.kafka.port import KafkaError, Outgoing, Receipt, Unavailable

_REST_SECONDS = 3  # after waiting in vain for a new producer, so that not every send of an outage waits


class Producer(Protocol):
    """A client's producer. Unlike a `Writer`, it may raise from `send`, and need not work afterwards."""

    def send(self, records: Outgoing) -> Receipt: ...

    def close(self) -> None: ...


@dataclass
class _Life:
    producer: Producer
    failed: bool = False
    closed: bool = False


class RenewingWriter:
    def __init__(self, new_producer: Callable[[], Producer]) -> None:
        self._new_producer = new_producer
        self._life: _Life | None = None
        self._resting: tuple[float, KafkaError] | None = None  # until when, and why

    def send(self, records: Outgoing) -> Receipt:
        if self._resting and time.monotonic() < self._resting[0]:
            return _Failed(self._resting[1])
        try:
            if self._life is None or self._life.failed:
                self.close()
                self._life = _Life(self._new_producer())
            return _Watched(self._life.producer.send(records), self._life)
        except KafkaError as error:
            if self._life:
                self._life.failed = True
            else:
                self._resting = time.monotonic() + _REST_SECONDS, error
            return _Failed(error)

    def close(self) -> None:
        life, self._life = self._life, None
        if life:
            life.closed = True
            life.producer.close()


@dataclass
class _Failed:
    error: KafkaError

    def done(self) -> bool:
        raise self.error.with_traceback(None)


@dataclass
class _Watched:
    receipt: Receipt
    life: _Life

    def done(self) -> bool:
        try:
            done = self.receipt.done()
        except KafkaError:
            self.life.failed = True
            raise
        if not done and self.life.closed:
            raise Unavailable("a write was abandoned with its producer")
        return done
