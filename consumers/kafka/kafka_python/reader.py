"""Reads assigned partitions with kafka-python."""

from kafka import KafkaConsumer, TopicPartition, errors

from consumers.kafka.adapter import FETCH_WAIT_MS
from consumers.kafka.kafka_python.clients import Clients
from consumers.kafka.port import KafkaError, OutOfRange, Partition, Records

CONFIG = {
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "isolation_level": "read_committed",
    "fetch_max_wait_ms": FETCH_WAIT_MS,
    "fetch_max_bytes": 16 * 2**20,
    "retry_backoff_ms": 20,  # how long a poll sleeps when it has nothing to fetch
}


class KafkaPythonReader:
    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        self._consumer = clients.open(KafkaConsumer, CONFIG)

    def start(self, partition: Partition, offset: int) -> None:
        self._consumer.assign(self._consumer.assignment() | {TopicPartition(*partition)})
        self._consumer.seek(TopicPartition(*partition), offset)

    def stop(self, partition: Partition) -> None:
        self._consumer.assign(self._consumer.assignment() - {TopicPartition(*partition)})

    def poll(self, timeout: float, limit: int) -> list[Records]:
        try:
            fetched = self._consumer.poll(max(timeout, 0) * 1000, limit)
        except errors.OffsetOutOfRangeError as error:
            (partition, offset), *_ = error.args[0].items()
            raise OutOfRange(Partition(*partition), offset) from None
        except errors.LogTruncationError as error:
            partition = Partition(*next(iter(error.divergent_offsets)))
            raise OutOfRange(partition, self.position(partition)) from None
        except errors.CorruptRecordError as error:
            raise KafkaError(f"cannot read a batch of records: {error.args[0]}") from None
        except errors.RetriableError:
            return []
        except errors.KafkaError as error:
            raise self._clients.translated(error, "cannot read") from None
        found = []
        for partition, records in fetched.items():
            _, _, _, offsets, timestamps, _, keys, values, headers, *_ = zip(*records, strict=True)
            columns = list(offsets), list(timestamps), list(keys), list(values), [each or None for each in headers]
            found.append(Records(Partition(*partition), *columns))
        return found

    def position(self, partition: Partition) -> int:
        return self._consumer.position(TopicPartition(*partition), timeout_ms=0)

    def close(self) -> None:
        self._consumer.close(autocommit=False)
