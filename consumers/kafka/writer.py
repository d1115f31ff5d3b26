"""A writer that outlives its producers. After a failure neither client's producer can be trusted to recover."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from consumers.kafka.port import KafkaError, Outgoing, Receipt, Unavailable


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

    def send(self, records: Outgoing) -> Receipt:
        try:
            if self._life is None or self._life.failed:
                self.close()
                self._life = _Life(self._new_producer())
            return _Watched(self._life.producer.send(records), self._life)
        except KafkaError as error:
            if self._life:
                self._life.failed = True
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
        raise self.error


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
