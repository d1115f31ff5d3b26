"""Our decoding of batches against kafka-python's own, on what the embedded broker never sends."""

import struct

from hypothesis import given
from hypothesis import strategies as st
from kafka import TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.protocol.consumer import FetchResponse, IsolationLevel
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.legacy_records import LegacyRecordBatchBuilder

from consumers.kafka.kafka_python.decoding import FetchedRows

Aborted = FetchResponse.FetchableTopicResponse.PartitionData.AbortedTransaction
APPEND_TIME, TRANSACTIONAL, CONTROL = 0x08, 0x10, 0x20

data = st.none() | st.binary(max_size=200)
headers = st.lists(st.tuples(st.text(max_size=5), data), max_size=2)
gaps, timestamps = st.integers(1, 300), st.integers(1, 2**42)
kinds = st.sampled_from(["plain", "gzip", "append time", "committed", "aborted", "legacy"])
logs = st.lists(st.tuples(kinds, st.lists(st.tuples(gaps, timestamps, data, data, headers), min_size=1, max_size=5)))


def batch(first, records, attributes=0, codec=0):
    class Builder(DefaultRecordBatchBuilder):
        def _get_attributes(self, include_compression_type=True):
            return super()._get_attributes(include_compression_type) | attributes

    builder = Builder(2, codec, False, 7, 0, 0, 2**20)
    for offset, *record in records:
        builder.append(offset - first, *record)
    return first.to_bytes(8) + builder.build()[8:]


def encoded(log):
    """The bytes of a fetch, and its aborted transactions."""
    parts, aborted, offset = [], [], 0
    for kind, rows in log:
        first = offset + 1
        records = [(offset := offset + gap, *row) for gap, *row in rows]
        if kind == "legacy":
            builder = LegacyRecordBatchBuilder(1, 0, 2**20)
            for record in records:
                builder.append(*record[:4])
            parts.append(bytes(builder.build()))
        elif kind in ("committed", "aborted"):
            marker = offset = offset + 1
            parts.append(batch(first, records, TRANSACTIONAL))
            control = [(marker, 1, struct.pack(">hh", 0, kind == "committed"), bytes(6), [])]
            parts.append(batch(marker, control, TRANSACTIONAL | CONTROL))
            aborted += [Aborted(producer_id=7, first_offset=first)] * (kind == "aborted")
        else:
            parts.append(batch(first, records, APPEND_TIME * (kind == "append time"), int(kind == "gzip")))
    return b"".join(parts), aborted


@given(logs, st.integers(0, 500), st.integers(1, 7))
def test_rows_and_positions_are_the_clients_own(log, start, limit):
    fetched, aborted = encoded(log)
    options = {"isolation_level": IsolationLevel.READ_COMMITTED, "aborted_transactions": aborted}
    ours, theirs = (
        kind(start, TopicPartition("topic", 0), MemoryRecords(fetched), **options)
        for kind in (FetchedRows, Fetcher.PartitionRecords)
    )
    while theirs:
        expected = [(r.offset, r.timestamp, r.key, r.value, r.headers or None) for r in theirs.take(limit)]
        assert ours.take(limit) == expected
        assert (ours.next_fetch_offset, bool(ours)) == (theirs.next_fetch_offset, bool(theirs))


def test_batches_that_compaction_has_emptied():
    emptied = batch(0, [], TRANSACTIONAL) + batch(1, [], TRANSACTIONAL | CONTROL)
    fetched = MemoryRecords(emptied + batch(2, [(2, 1, None, b"kept", [])]))
    rows = FetchedRows(0, TopicPartition("topic", 0), fetched, isolation_level=IsolationLevel.READ_COMMITTED)
    assert rows.take(10) == [(2, 1, None, b"kept", None)]
