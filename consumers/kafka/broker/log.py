"""The records of one partition, kept in the batches in which they came."""

import io
import logging
from array import array
from bisect import bisect_right
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from kafka.record.default_records import DefaultRecordBatch

from consumers.kafka.broker.codes import Code, Refusal

logger = logging.getLogger(__name__)

OFFSET_BYTES = 8  # a batch begins with its first offset, which its checksum leaves out
SEQUENCES = 2**31


class Written(NamedTuple):
    sequence: int
    records: int
    offset: int


@dataclass
class Producer:
    """What recognises an idempotent producer's repeats. It has at most five batches in flight."""

    epoch: int
    recent: deque[Written] = field(default_factory=lambda: deque(maxlen=5))

    @property
    def next_sequence(self) -> int:
        return (self.recent[-1].sequence + self.recent[-1].records) % SEQUENCES if self.recent else 0


class Log:
    """An index into a file that all partitions append to."""

    def __init__(self, file: io.RawIOBase) -> None:
        self.start = 0
        self._file = file
        self._ends, self._places, self._sizes, self._latest = (array("q") for _ in range(4))  # one entry a batch
        self._producers: dict[int, Producer] = {}

    @property
    def end(self) -> int:
        return self._ends[-1] if self._ends else 0

    def append(self, data: bytes) -> int:
        """Store a batch unless it is a repeat, and give its first offset."""
        batch = _checked(data)
        if not batch.has_producer_id():
            return self._store(data, batch)
        producer = self._producers.get(batch.producer_id)
        if producer is None or batch.producer_epoch > producer.epoch:
            producer = self._producers[batch.producer_id] = Producer(batch.producer_epoch)
        if batch.producer_epoch < producer.epoch:
            raise Refusal(Code.INVALID_PRODUCER_EPOCH)
        for written in producer.recent:
            if (written.sequence, written.records) == (batch.base_sequence, batch.records_count):
                return written.offset
        if batch.base_sequence != producer.next_sequence:
            raise Refusal(Code.OUT_OF_ORDER_SEQUENCE_NUMBER)
        offset = self._store(data, batch)
        producer.recent.append(Written(batch.base_sequence, batch.records_count, offset))
        return offset

    def read(self, offset: int, limit: int) -> bytes:
        """Whole batches from the one that holds an offset: `limit` bytes at most, but at least one batch."""
        if not self.start <= offset <= self.end:
            raise Refusal(Code.OFFSET_OUT_OF_RANGE)
        batches: list[bytes] = []
        for index in range(bisect_right(self._ends, offset), len(self._ends)):
            limit -= self._sizes[index]
            if limit < 0 and batches:
                break
            batches.append(self._batch(index))
        return b"".join(batches)

    def first_at(self, timestamp: int) -> tuple[int, int]:
        """The offset and timestamp of the first record that is no older; -1 for both if there is none."""
        for index in range(bisect_right(self._ends, self.start), len(self._ends)):
            if self._latest[index] >= timestamp:
                for record in DefaultRecordBatch(self._batch(index)):
                    if record.timestamp >= timestamp and record.offset >= self.start:
                        return record.offset, record.timestamp
        return -1, -1

    def delete_before(self, offset: int) -> None:
        if not 0 <= offset <= self.end:
            raise Refusal(Code.OFFSET_OUT_OF_RANGE)
        self.start = max(self.start, offset)

    def _store(self, data: bytes, batch: DefaultRecordBatch) -> int:
        offset, place = self.end, self._file.seek(0, io.SEEK_END)
        unwritten = memoryview(offset.to_bytes(OFFSET_BYTES) + data[OFFSET_BYTES:])
        try:
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
        except OSError as error:
            logger.error("The broker refuses records that it cannot store: %s", error.strerror)
            raise Refusal(Code.KAFKA_STORAGE_ERROR) from None
        self._ends.append(offset + batch.last_offset_delta + 1)
        self._places.append(place)
        self._sizes.append(len(data))
        self._latest.append(batch.max_timestamp)
        return offset

    def _batch(self, index: int) -> bytes:
        self._file.seek(self._places[index])
        return self._file.read(self._sizes[index])


def _checked(data: bytes) -> DefaultRecordBatch:
    if len(data) < DefaultRecordBatch.HEADER_STRUCT.size or (batch := DefaultRecordBatch(data)).magic != 2:
        raise Refusal(Code.UNSUPPORTED_FOR_MESSAGE_FORMAT)
    if batch.size_in_bytes != len(data) or batch.last_offset_delta < 0 or not batch.validate_crc():
        raise Refusal(Code.CORRUPT_MESSAGE)
    return batch
