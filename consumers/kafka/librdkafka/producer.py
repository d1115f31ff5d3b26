"""Writes with librdkafka."""

from itertools import repeat
from typing import Any

from confluent_kafka import KafkaError as Code
from confluent_kafka import Producer

from consumers.kafka.adapter import LARGEST_RECORD, PRODUCER_TUNING, needs_write
from consumers.kafka.librdkafka.clients import Clients
from consumers.kafka.port import Outgoing, Receipt, Unavailable

CONFIG = PRODUCER_TUNING | {
    "enable.idempotence": True,
    "acks": "all",
    "partitioner": "murmur2_random",  # as the Java client and kafka-python
    "message.max.bytes": LARGEST_RECORD,
    "queue.buffering.max.messages": 0,  # the caller's limit decides
}
BY_KEY = -1


class LibrdkafkaProducer:
    def __init__(self, clients: Clients) -> None:
        self.clients = clients
        self._producer = clients.open(Producer, CONFIG)

    def send(self, records: Outgoing) -> Receipt:
        receipt = _Receipt(self, len(records.values), needs := needs_write(records.topic))
        produce, topic, report = self._producer.produce, records.topic, receipt.report
        partition = BY_KEY if records.partition is None else records.partition
        try:
            with self.clients.translating(needs=needs):
                if records.headers is None and records.timestamps is None:  # keywords would double the cost
                    for key, value in zip(records.keys, records.values, strict=True):
                        produce(topic, value, key, partition, report)
                    return receipt
                extras = records.timestamps or repeat(0), records.headers or repeat(None)
                for key, value, timestamp, headers in zip(records.keys, records.values, *extras, strict=False):
                    produce(
                        topic, value, key, partition, report, timestamp=timestamp, headers=headers and list(headers)
                    )
                return receipt
        except BufferError:
            raise Unavailable("the producer's queue is full") from None

    def collect_reports(self, needs: str) -> None:
        if self._producer is not None:
            with self.clients.translating(needs=needs):
                self._producer.poll(0)

    def close(self) -> None:
        producer, self._producer = self._producer, None
        producer.purge(blocking=False)


class _Receipt:
    def __init__(self, producer: LibrdkafkaProducer, count: int, needs: str) -> None:
        self._producer, self._awaited, self._needs = producer, count, needs
        self._error: Code | None = None

    def report(self, error: Code | None, message: Any) -> None:
        if error is None:
            self._awaited -= 1
        elif self._error is None:
            self._error = error

    def done(self) -> bool:
        if self._awaited and self._error is None:
            self._producer.collect_reports(self._needs)
        if self._error is not None:
            raise self._producer.clients.translated(self._error, needs=self._needs)
        return not self._awaited
