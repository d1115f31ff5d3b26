"""Writes with kafka-python."""

from collections import deque
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from kafka import KafkaProducer, errors

from consumers.kafka.adapter import LARGEST_RECORD, PRODUCER_TUNING, QUESTION_SECONDS, needs_write
from consumers.kafka.kafka_python import repairs
from consumers.kafka.kafka_python.clients import Clients
from consumers.kafka.port import Outgoing, Receipt, Unavailable, Writer

CONFIG = PRODUCER_TUNING | {
    "enable_idempotence": True,
    "acks": "all",
    "max_block_ms": QUESTION_SECONDS * 1000,
    "max_request_size": LARGEST_RECORD,
    "request_timeout_ms": 10_000,  # so long does a partition wait for a leader that has fallen silent
}


class KafkaPythonProducer(Writer):
    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        self._producer = clients.open(KafkaProducer, CONFIG)

    def send(self, records: Outgoing) -> Receipt:
        send, topic, partition = self._producer.send, records.topic, records.partition
        columns = records.keys, records.values, records.headers or repeat(None), records.timestamps or repeat(None)
        futures: deque[Any] = deque()
        try:
            if (partition or 0) >= len(self._producer.partitions_for(topic)):
                raise Unavailable(f"it has no partition {partition}")
            for key, value, headers, timestamp in zip(*columns, strict=False):
                # This client takes no header without a value.
                filled = [(name, data or b"") for name, data in headers] if headers else None
                futures.append(send(topic, value, key, filled, partition, timestamp))
        except errors.KafkaError as error:
            raise self._clients.translated(error, needs=needs_write(topic)) from None
        except ValueError as error:  # its own thread has just learned that the topic is gone
            raise Unavailable(str(error)) from None
        return _Receipt(self._clients, topic, futures)

    def close(self) -> None:
        repairs.abandon(self._producer)


@dataclass
class _Receipt:
    clients: Clients
    topic: str
    awaited: deque[Any]

    def done(self) -> bool:
        while self.awaited and self.awaited[0].is_done:
            if error := self.awaited[0].exception:
                raise self.clients.translated(error, needs=needs_write(self.topic))
            self.awaited.popleft()
        return not self.awaited
