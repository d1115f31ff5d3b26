"""Repairs of kafka-python's bugs: the only use of parts of that client that are not public.

`tests/service/kafka/test_repairs.py` shows each bug in the client as it comes. When one of those tests fails on a new
version, the bug is gone and its repair can be deleted.
"""

import gzip
import io
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import lz4.frame
import zstandard
from kafka import KafkaConsumer, KafkaProducer
from kafka.codec import snappy_decode
from kafka.consumer.fetcher import Fetcher
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch

from consumers.kafka.port import LARGEST_BATCH, TOO_LARGE

_INFLATERS: dict[int, Callable[[io.BytesIO], Any]] = {
    DefaultRecordBatch.CODEC_GZIP: gzip.open,
    DefaultRecordBatch.CODEC_SNAPPY: lambda file: io.BytesIO(snappy_decode(file.read())),  # grows 22 times at most
    DefaultRecordBatch.CODEC_LZ4: lz4.frame.open,
    DefaultRecordBatch.CODEC_ZSTD: lambda file: zstandard.ZstdDecompressor().stream_reader(
        file, read_across_frames=True
    ),
}


def open_client(kind: Any, config: dict[str, Any], on_failure: Callable[[Exception], None]) -> Any:
    """Make a consumer, producer or admin client. `on_failure` is told why a connection could not be set up."""
    networks = []

    def network(**options: Any) -> KafkaNetClient:
        selector = NetworkSelector(**options)
        connections = _Connections(selector, **options)
        connections.on_failure = on_failure
        # The client drops this setting, so that looking for a deleted topic makes it anew.
        connections.cluster.config["allow_auto_create_topics"] = options.get("allow_auto_create_topics", False)
        networks.append(KafkaNetClient(selector, connections))
        return networks[-1]

    try:
        client = kind(**config | {"kafka_client": network})
    except Exception:
        for each in networks:  # a constructor that fails leaves its thread and sockets behind
            each.close()
        raise
    if kind is KafkaConsumer:
        client._fetcher.__class__ = _Fetcher
    return client


def abandon(producer: KafkaProducer) -> None:
    """With records unsent, `close(timeout=0)` raises and leaves the producer's thread sending them."""
    producer._closed = True
    producer._sender.force_close()
    producer.close()


def finish_rejoin(consumer: KafkaConsumer) -> None:
    """A join for added partitions is forgotten half-way if a poll times out during it."""
    consumer._coordinator.request_rejoin()


class _Connections(KafkaConnectionManager):
    on_failure: Callable[[Exception], None]

    async def _connect(self, node: Any, connection: Any, **options: Any) -> None:
        """A refused certificate or login is retried until a timeout, which then does not say why."""
        connection.init_future.add_errback(self.on_failure)
        await super()._connect(node, connection, **options)

    async def _build_transport(self, node: Any, **options: Any) -> Any:
        """A failed connection's socket is left to the garbage collector, so a long outage can use up all files."""
        try:
            return await super()._build_transport(node, **options)
        except Exception as failure:
            error: BaseException | None = failure
            while error:
                traceback.clear_frames(error.__traceback__)  # only these still hold the socket
                error = error.__context__
            raise


class _Fetcher(Fetcher):
    async def _send_fetches_async(self) -> Any:
        """A partition whose answer has just come is left out of the next fetch, and then waits for the idle ones."""
        return [] if self._completed_fetches else await super()._send_fetches_async()

    def _parse_fetched_data(self, fetch: Any) -> Any:
        """An empty answer erases the position's leader epoch, without which a truncated log goes unnoticed."""
        if (records := super()._parse_fetched_data(fetch)) is not None:
            records.leader_epoch = self._subscriptions.assignment[fetch.topic_partition].position.leader_epoch
        return records

    class PartitionRecords(Fetcher.PartitionRecords):
        def _unpack_records(self, partition: Any, batches: Any, *deserializers: None) -> Any:
            return super()._unpack_records(partition, _Batches(batches), *deserializers)

        def _contains_abort_marker(self, batch: Any) -> bool:
            """Compaction leaves some markers empty, which stops the client for good."""
            return batch.records_count > 0 and super()._contains_abort_marker(batch)


class _Batches:
    """Those of one answer. Once they have inflated to the limit, the rest are left for the next fetch."""

    def __init__(self, batches: Any) -> None:
        self._batches, self._inflated = batches, 0
        self._last: Any = None

    def next_batch(self) -> Any:
        self._inflated += len(self._last._buffer) if self._last else 0
        self._last = self._batches.next_batch() if self._inflated < LARGEST_BATCH else None
        if isinstance(self._last, DefaultRecordBatch):
            self._last.__class__ = _Batch
        return self._last


class _Batch(DefaultRecordBatch):
    __slots__ = ()

    def __iter__(self: Any) -> Iterator[DefaultRecord]:
        """The client inflates without limit, so that one small batch can take all memory."""
        if self.compression_type in _INFLATERS:
            stream = _INFLATERS[self.compression_type](io.BytesIO(self._buffer[self._pos :]))
            self._buffer, self._pos, self._decompressed = bytearray(), 0, True
            while piece := stream.read(2**18):
                self._buffer += piece
                if len(self._buffer) > LARGEST_BATCH:
                    offsets = range(self.base_offset, self.next_offset)
                    return (DefaultRecord(0, offset, -1, 0, None, TOO_LARGE, []) for offset in offsets)
        return super().__iter__()

    def _read_msg(self: Any) -> DefaultRecord:
        """A header whose name is not UTF-8 stops the client for good."""
        try:
            return super()._read_msg()
        except UnicodeDecodeError:
            self._buffer = _Lenient(self._buffer)
            return super()._read_msg()


class _Lenient(bytearray):
    def __getitem__(self, place: Any) -> Any:
        found = super().__getitem__(place)
        return _Lenient(found) if isinstance(place, slice) else found

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)
