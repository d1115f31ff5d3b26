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
class _Generation:
    producer: Producer
    failed: bool = False
    closed: bool = False


class RenewingWriter:
    def __init__(self, new_producer: Callable[[], Producer]) -> None:
        self._new_producer = new_producer
        self._generation: _Generation | None = None
        self._resting: tuple[float, KafkaError] | None = None  # until when, and why

    def send(self, records: Outgoing) -> Receipt:
        if self._resting and time.monotonic() < self._resting[0]:
            return _Failed(self._resting[1])
        try:
            if self._generation is None or self._generation.failed:
                self.close()
                self._generation = _Generation(self._new_producer())
            return _Watched(self._generation.producer.send(records), self._generation)
        except KafkaError as error:
            if self._generation:
                self._generation.failed = True
            else:
                self._resting = time.monotonic() + _REST_SECONDS, error
            return _Failed(error)

    def close(self) -> None:
        generation, self._generation = self._generation, None
        if generation:
            generation.closed = True
            generation.producer.close()


@dataclass
class _Failed:
    error: KafkaError

    def done(self) -> bool:
        raise self.error.with_traceback(None)


@dataclass
class _Watched:
    receipt: Receipt
    generation: _Generation

    def done(self) -> bool:
        try:
            done = self.receipt.done()
        except KafkaError:
            self.generation.failed = True
            raise
        if not done and self.generation.closed:
            raise Unavailable("a write was abandoned with its producer")
        return done
