"""Reads assigned partitions with kafka-python."""

import time

from kafka import KafkaConsumer, TopicPartition, errors

from consumers.kafka.adapter import FETCH_WAIT_MS
from consumers.kafka.kafka_python.clients import Clients
from consumers.kafka.kafka_python.decoding import FetchedRows, Row
from consumers.kafka.port import KafkaError, OutOfRange, Partition, Records

CONFIG = {
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "isolation_level": "read_committed",
    "fetch_max_wait_ms": FETCH_WAIT_MS,
    "fetch_max_bytes": 16 * 2**20,
    "retry_backoff_ms": 20,  # how long a poll sleeps when it has nothing to fetch
}
IDLE_SECONDS, IDLE_FETCH_WAIT_MS = 5, 100  # an empty fetch costs this client a third of a millisecond
CATCH_UP_SECONDS = 0.005


class KafkaPythonReader:
    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        self._consumer = clients.open(KafkaConsumer, CONFIG)
        self._consumer._fetcher.PartitionRecords = FetchedRows
        self._busy_at = time.monotonic()
        self._error: KafkaError | None = None  # raised once the records before it are returned

    def start(self, partition: Partition, offset: int) -> None:
        self._forget_error(partition)
        self._consumer.assign(self._consumer.assignment() | {TopicPartition(*partition)})
        self._consumer.seek(TopicPartition(*partition), offset)
        self._busy_at = time.monotonic()

    def stop(self, partition: Partition) -> None:
        self._forget_error(partition)
        self._consumer.assign(self._consumer.assignment() - {TopicPartition(*partition)})

    def poll(self, timeout: float, limit: int) -> list[Records]:
        error, self._error = self._error, None
        if error:
            raise error
        self._pace_fetches()
        if not (fetched := self._fetch(timeout, limit)):
            return []
        # This client fetches only while it is polled, and the embedded broker gives one batch a fetch.
        self._busy_at = time.monotonic()
        try:
            while (room := limit - sum(map(len, fetched.values()))) and any(map(self._is_behind, fetched)):
                if (patience := self._busy_at + CATCH_UP_SECONDS - time.monotonic()) <= 0:
                    break
                for place, rows in self._fetch(patience, room).items():
                    fetched.setdefault(place, []).extend(rows)
        except KafkaError as failure:
            self._error = failure
        return [_by_column(Partition(*place), rows) for place, rows in fetched.items()]

    def position(self, partition: Partition) -> int:
        return self._consumer._subscription.assignment[partition].position.offset

    def close(self) -> None:
        self._consumer.close(autocommit=False)

    def _fetch(self, timeout: float, limit: int) -> dict[TopicPartition, list[Row]]:
        try:
            return self._consumer.poll(max(timeout, 0) * 1000, limit)
        except errors.OffsetOutOfRangeError as error:
            (partition, offset), *_ = error.args[0].items()
            raise OutOfRange(Partition(*partition), offset) from None
        except errors.LogTruncationError as error:
            partition = Partition(*next(iter(error.divergent_offsets)))
            raise OutOfRange(partition, self.position(partition)) from None
        except errors.CorruptRecordError as error:
            raise KafkaError(f"cannot read a batch of records: {error.args[0]}") from None
        except errors.RetriableError:
            return {}
        except errors.KafkaError as error:
            raise self._clients.translated(error, "cannot read") from None

    def _forget_error(self, partition: Partition) -> None:
        if isinstance(self._error, OutOfRange) and self._error.partition == partition:
            self._error = None

    def _is_behind(self, place: TopicPartition) -> bool:
        return self.position(place) < (self._consumer.highwater(place) or 0)

    def _pace_fetches(self) -> None:
        """The broker ends the wait when a record comes, so a longer one delays only a partition that is started."""
        wait = self._consumer.config["fetch_max_wait_ms"]
        idle = time.monotonic() - self._busy_at > IDLE_SECONDS
        self._consumer._fetcher.config["fetch_max_wait_ms"] = max(wait, IDLE_FETCH_WAIT_MS) if idle else wait


def _by_column(partition: Partition, rows: list[Row]) -> Records:
    offsets, timestamps, keys, values, headers = zip(*rows, strict=True)
    return Records(partition, list(offsets), list(timestamps), list(keys), list(values), list(headers))
