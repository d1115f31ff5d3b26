"""Writes with kafka-python, a batch at a time.

`KafkaProducer.send` spends seven times as long on a record's locks and future as on encoding it, and refuses headers
that have no value. So batches are built here and put on the producer's queue; sequence numbers, retries and the network
stay the client's. That queue is not public, which is why the client's version is pinned.
"""

import random
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from kafka import KafkaProducer, TopicPartition
from kafka.partitioner.default import murmur2
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.memory_records import MemoryRecordsBuilder

from consumers.kafka.adapter import PRODUCER_TUNING, QUESTION_SECONDS
from consumers.kafka.kafka_python.clients import Clients
from consumers.kafka.port import Headers, Outgoing, Receipt, Unavailable

CONFIG = PRODUCER_TUNING | {
    "enable_idempotence": True,
    "acks": "all",
    "linger_ms": 0,  # nothing is added to a batch once it is queued
    "max_block_ms": QUESTION_SECONDS * 1000,
}
RECORD_FORMAT = 2

Row = tuple[int, bytes | None, bytes | None, Headers]


class KafkaPythonProducer:
    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        self._producer = clients.open(KafkaProducer, CONFIG)
        # Splitting an oversized batch needs a future for each record. Like librdkafka, report it instead.
        self._producer._sender._can_split = lambda batch, error: False

    def send(self, records: Outgoing) -> Receipt:
        with self._clients.translating():
            count = len(self._producer.partitions_for(records.topic))
        if (records.partition or 0) >= count:
            raise Unavailable(f"it has no partition {records.partition}")
        timestamps = records.timestamps or repeat(time.time_ns() // 1_000_000)
        rows = zip(timestamps, records.keys, records.values, records.headers or repeat(()), strict=False)
        shares = _by_key(rows, count) if records.partition is None else {records.partition: rows}
        batches = [
            batch
            for number, share in shares.items()
            for batch in self._batches(TopicPartition(records.topic, number), share)
        ]
        queue = self._producer._accumulator
        for batch in batches:
            queue._incomplete.add(batch)
            with queue._tp_lock(batch.topic_partition):
                queue._batches[batch.topic_partition].append(batch)
        self._producer._sender.wakeup()
        return _Receipt(self._clients, [batch.produce_future for batch in batches])

    def close(self) -> None:
        """`KafkaProducer.close` would wait for what is unsent, or raise and leave its thread running."""
        self._producer._closed = True
        self._producer._sender.force_close()
        self._producer.close()

    def _batches(self, partition: TopicPartition, rows: Iterable[Row]) -> Iterator[ProducerBatch]:
        config = self._producer.config
        builder = None
        for row in rows:
            if builder is None or builder.append(*row) is None:
                if builder is not None:
                    yield ProducerBatch(partition, builder)
                builder = MemoryRecordsBuilder(RECORD_FORMAT, config["compression_attrs"], config["batch_size"])
                builder.append(*row)
        if builder is not None:
            yield ProducerBatch(partition, builder)


def _by_key(rows: Iterable[Row], count: int) -> dict[int, Iterable[Row]]:
    """Hash keys as the Java client does. Records without one stay together."""
    shares, keyless = defaultdict(list), random.randrange(count)
    for row in rows:
        shares[keyless if row[1] is None else (murmur2(row[1]) & 0x7FFFFFFF) % count].append(row)
    return dict(shares)


@dataclass
class _Receipt:
    clients: Clients
    futures: Sequence[Any]

    def done(self) -> bool:
        outcomes = [future.value for future in self.futures if future.is_done]
        for _, _, error_of_record in outcomes:
            if error_of_record:
                raise self.clients.translated(error_of_record(0))
        return len(outcomes) == len(self.futures)
