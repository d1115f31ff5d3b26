"""Writes with librdkafka."""

from contextlib import suppress
from itertools import repeat
from typing import Any

from confluent_kafka import KafkaError as Code
from confluent_kafka import KafkaException, Producer

from consumers.kafka.adapter import LARGEST_RECORD, PRODUCER_TUNING, needs_write
from consumers.kafka.librdkafka.clients import Clients
from consumers.kafka.port import KafkaError, Outgoing, Receipt

CONFIG = PRODUCER_TUNING | {
    "enable.idempotence": True,
    "acks": "all",
    "partitioner": "murmur2_random",  # as the Java client and kafka-python
    "message.max.bytes": LARGEST_RECORD,
    "queue.buffering.max.messages": 0,  # the caller's limit decides
}
BY_KEY = -1
MOST_IN_FLIGHT = 5


class LibrdkafkaProducer:
    """The client counts a partition's records, not its requests, against the five that may be in flight. While it
    holds more back, its thread spins on a whole core. So a send waits here until the client can take it.
    """

    def __init__(self, clients: Clients) -> None:
        self.clients = clients
        self._producer = clients.open(Producer, CONFIG)
        self._unanswered: dict[tuple[str, int | None], list[_Send]] = {}  # by topic and partition

    def send(self, records: Outgoing) -> Receipt:
        place, send = (records.topic, records.partition), _Send(self, records)
        self.collect_reports(send.needs)
        self._unanswered.setdefault(place, []).append(send)
        self._advance(place)
        return send

    def is_holding(self) -> bool:
        with suppress(KafkaError):  # a broken client fails its receipts and its next send too
            self.collect_reports("")
        return not all(sends[-1].begun for sends in self._unanswered.values())

    def collect_reports(self, needs: str) -> None:
        with self.clients.translating(needs=needs):
            if self._producer is not None and self._producer.poll(0):
                for place in list(self._unanswered):
                    self._advance(place)

    def close(self) -> None:
        producer, self._producer = self._producer, None
        producer.purge(blocking=False)

    def _advance(self, place: tuple[str, int | None]) -> None:
        sends = [send for send in self._unanswered.pop(place) if send.awaited and send.error is None]
        if sum(send.awaited for send in sends if send.begun) < MOST_IN_FLIGHT:
            for send in sends:
                send.begin(self._producer)
        if sends:
            self._unanswered[place] = sends


class _Send:
    def __init__(self, producer: LibrdkafkaProducer, records: Outgoing) -> None:
        self._producer, self._records, self.needs = producer, records, needs_write(records.topic)
        self.awaited, self.begun = len(records.values), False
        self.error: Code | None = None

    def begin(self, client: Any) -> None:
        if self.begun:
            return
        self.begun, records = True, self._records
        produce, topic, report = client.produce, records.topic, self._report
        partition = BY_KEY if records.partition is None else records.partition
        try:
            if records.headers is None and records.timestamps is None:  # keywords would double the cost
                for key, value in zip(records.keys, records.values, strict=True):
                    produce(topic, value, key, partition, report)
                return
            extras = records.timestamps or repeat(0), records.headers or repeat(None)
            for key, value, timestamp, headers in zip(records.keys, records.values, *extras, strict=False):
                produce(topic, value, key, partition, report, timestamp=timestamp, headers=headers and list(headers))
        except BufferError:
            self.error = Code(Code._QUEUE_FULL)
        except KafkaException as error:
            self.error = error.args[0]

    def done(self) -> bool:
        if self.awaited and self.error is None:
            self._producer.collect_reports(self.needs)
        if self.error is not None:
            raise self._producer.clients.translated(self.error, needs=self.needs)
        return not self.awaited

    def _report(self, error: Code | None, message: Any) -> None:
        if error is None:
            self.awaited -= 1
        elif self.error is None:
            self.error = error
