"""Decodes fetched batches straight to rows.

kafka-python builds two objects for each record, and stops for good at a header whose name is not UTF-8. So its fetcher
is shown each batch as a single record: it still checks checksums, skips aborted transactions and keeps positions.
"""

from collections.abc import Iterator
from typing import Any

from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch
from kafka.record.util import decode_varint

from consumers.kafka.port import Headers

Row = tuple[int, int, bytes | None, bytes | None, Headers]
"""Offset, timestamp, key, value and headers."""


class FetchedRows(Fetcher.PartitionRecords):
    """Stands in for the fetcher's own class, so that a poll gives a `Row` for each record."""

    def take(self, n: int | None = None) -> list[Row]:
        rows = super().take(n)
        if rows and self:  # there is more, so the position is not yet the batch's end
            self.next_fetch_offset = rows[-1][0] + 1
        return rows

    def _maybe_skip_record(self, row: Row) -> bool:
        return row[0] < self.fetch_offset

    def _unpack_records(self, partition: Any, batches: Any, *deserializers: None) -> Iterator[Row]:
        for record in super()._unpack_records(partition, _WholeBatches(batches), *deserializers):
            if isinstance(record.value, list):
                yield from record.value
            else:  # in a format from before Kafka 0.11
                yield record.offset, record.timestamp or -1, record.key, record.value, None


class _WholeBatches:
    def __init__(self, batches: Any) -> None:
        self._batches = batches

    def next_batch(self) -> Any:
        batch = self._batches.next_batch()
        if isinstance(batch, DefaultRecordBatch):
            batch.__class__ = _WholeBatch
        return batch


class _WholeBatch(DefaultRecordBatch):
    __slots__ = ()

    def __iter__(self) -> Iterator[DefaultRecord]:
        self._maybe_uncompress()
        try:
            rows = self._rows(bytes(self._buffer), self._pos)
        except (IndexError, ValueError):
            raise CorruptRecordError(f"the batch at offset {self.base_offset} is malformed") from None
        yield DefaultRecord(self.size_in_bytes, self.last_offset, None, None, None, rows, [])

    def __next__(self) -> Any:
        """Asked only of a transaction's marker. Compaction leaves some empty, which would crash the fetcher."""
        return super().__next__() if self.records_count else None

    def _rows(self, data: bytes, at: int) -> list[Row]:
        first_offset, first_timestamp = self.base_offset, self.first_timestamp
        appended = self.max_timestamp if self.timestamp_type == self.LOG_APPEND_TIME else None
        rows: list[Row] = []
        for _ in range(self.records_count):
            _, at = decode_varint(data, at)  # its length, and then a byte of attributes that nothing uses
            delay, at = decode_varint(data, at + 1)
            offset, at = decode_varint(data, at)
            key, at = _bytes(data, at)
            value, at = _bytes(data, at)
            headers, at = _headers(data, at) if data[at] else (None, at + 1)
            rows.append((first_offset + offset, appended or first_timestamp + delay, key, value, headers))
        if at != len(data):
            raise ValueError
        return rows


def _bytes(data: bytes, at: int) -> tuple[bytes | None, int]:
    size, at = decode_varint(data, at)
    return (None, at) if size < 0 else (data[at : at + size], at + size)


def _headers(data: bytes, at: int) -> tuple[Headers, int]:
    count, at = decode_varint(data, at)
    headers = []
    for _ in range(count):
        name, at = _bytes(data, at)
        value, at = _bytes(data, at)
        headers.append(((name or b"").decode(errors="replace"), value))
    return headers, at
