"""Reads assigned partitions with kafka-python."""

import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from kafka import KafkaConsumer, TopicPartition, errors
from kafka.consumer.fetcher import ConsumerRecord

from consumers.kafka.adapter import FETCH_WAIT_MS
from consumers.kafka.kafka_python.clients import Clients
from consumers.kafka.port import KafkaError, OutOfRange, Partition, Records, Truncated, Unavailable

CONFIG = {
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "isolation_level": "read_committed",
    "fetch_max_wait_ms": FETCH_WAIT_MS,
    "fetch_max_bytes": 4 * 2**20,
    "retry_backoff_ms": 20,  # how long a poll sleeps when it has nothing to fetch
}


class KafkaPythonReader:
    """Takes all that the client has fetched: a partition with records left there would miss the next fetch."""

    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        self._consumer = clients.open(KafkaConsumer, CONFIG)
        self._fetched: dict[Partition, deque[ConsumerRecord]] = {}
        self._positions: dict[Partition, int] = {}
        self._error: KafkaError | None = None  # raised once the records before it are returned

    def start(self, partition: Partition, offset: int) -> None:
        self._forget(partition)
        self._positions[partition] = offset
        self._assign()
        self._consumer.seek(TopicPartition(*partition), offset)

    def stop(self, partition: Partition) -> None:
        self._forget(partition)
        self._assign()

    def poll(self, timeout: float, limit: int) -> list[Records]:
        if not self._fetched and not self._error:
            self._fetch(timeout)
            if self._fetched and not self._error:
                self._fetch(0)  # sends the next fetch, which then travels while these records are worked on
        if not self._fetched and (error := self._error):
            self._error = None
            raise error
        found = []
        for partition, waiting in list(self._fetched.items()):
            if taken := [waiting.popleft() for _ in range(min(limit, len(waiting)))]:
                found.append(_by_column(partition, taken))
                self._positions[partition] = taken[-1].offset + 1
                limit -= len(taken)
            if not waiting:
                del self._fetched[partition]
        return found

    def position(self, partition: Partition) -> int:
        if partition not in self._fetched and not self._error:
            with self._keeping_errors():
                self._positions[partition] = self._consumer.position(TopicPartition(*partition), timeout_ms=0)
        return self._positions[partition]

    def close(self) -> None:
        self._consumer.close(autocommit=False)

    def _assign(self) -> None:
        self._consumer.assign([TopicPartition(*partition) for partition in self._positions])

    def _forget(self, partition: Partition) -> None:
        self._fetched.pop(partition, None)
        self._positions.pop(partition, None)
        if isinstance(self._error, OutOfRange) and self._error.partition == partition:
            self._error = None

    def _fetch(self, timeout: float) -> None:
        with self._keeping_errors():
            for place, records in self._consumer.poll(max(timeout, 0) * 1000, sys.maxsize).items():
                self._fetched.setdefault(Partition(*place), deque()).extend(records)

    @contextmanager
    def _keeping_errors(self) -> Iterator[None]:
        try:
            yield
        except errors.LogTruncationError as error:
            if cut := [Partition(*each) for each in error.divergent_offsets if each in self._positions]:
                self._error = Truncated(cut[0], self._positions[cut[0]])
        except errors.OffsetOutOfRangeError as error:
            (partition, offset), *_ = error.args[0].items()
            self._error = OutOfRange(Partition(*partition), offset)
        except errors.CorruptRecordError as error:
            self._error = KafkaError(f"cannot read a batch of records: {error.args[0]}")
        except errors.TopicAuthorizationFailedError as error:
            self._error = self._clients.translated(error, needs=f"Read on the topic {min(error.args[0])}")
        except errors.KafkaError as error:
            if not isinstance(failure := self._clients.translated(error, "cannot read"), Unavailable):
                self._error = failure


def _by_column(partition: Partition, records: Sequence[ConsumerRecord]) -> Records:
    return Records(
        partition,
        [record.offset for record in records],
        [-1 if record.timestamp is None else record.timestamp for record in records],
        [record.key for record in records],
        [record.value for record in records],
        [record.headers or None for record in records],
    )
