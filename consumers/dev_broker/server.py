"""The mock cluster on a port of the user's choice, mended for kafka-python and kept from dropping unread records."""

import time
from collections.abc import Collection

from kafka.errors import UnsupportedVersionError
from kafka.protocol import consumer, metadata, producer
from kafka.record.default_records import DefaultRecordBatch

from consumers.dev_broker.mock import MockCluster
from consumers.dev_broker.relay import HOST, Forward, Relay, Request
from consumers.dev_broker.unread import UnreadRecords
from consumers.kafka.port import Partition

# Newer versions name topics by id, or get answers from the mock that kafka-python cannot read.
_NEWEST_VERSIONS = {
    metadata.MetadataRequest: 8,
    producer.ProduceRequest: 8,
    consumer.FetchRequest: 11,
    consumer.JoinGroupRequest: 5,
    consumer.SyncGroupRequest: 3,
    consumer.HeartbeatRequest: 3,
    consumer.LeaveGroupRequest: 2,
    consumer.OffsetCommitRequest: 7,
    consumer.OffsetFetchRequest: 5,
}
_LONGEST_FETCH_SECONDS = 0.5  # closing waits for it


class EmbeddedBroker(Relay):
    """Serves from threads of its own until it is closed.

    Port 0 picks a free one. Each topic gets `partitions` when it is first used. The records of the topics in `inputs`
    are kept until they are committed, not only fetched.
    """

    def __init__(self, port: int = 0, partitions: int = 4, inputs: Collection[str] = ()) -> None:
        super().__init__(port)
        self.unread = UnreadRecords(inputs)
        self.mock = MockCluster((HOST, self.port))
        self._partitions = partitions
        self._handlers = {
            metadata.ApiVersionsRequest.API_KEY: self._versions,
            metadata.MetadataRequest.API_KEY: self._metadata,
            producer.ProduceRequest.API_KEY: self._produce,
            consumer.FetchRequest.API_KEY: self._fetch,
            consumer.OffsetCommitRequest.API_KEY: self._commit,
            consumer.SyncGroupRequest.API_KEY: self._sync,
        }
        for kind, newest in _NEWEST_VERSIONS.items():
            self.mock.limit_version(kind.API_KEY, newest)
        self.start(self.mock.port)

    def close(self) -> None:
        """Hang up on every client and discard the records."""
        self.go_down()
        self.mock.close()

    def _answer(self, request: Request, forward: Forward) -> bytes | None:
        return self._handlers.get(request.key, super()._answer)(request, forward)

    def _versions(self, request: Request, forward: Forward) -> bytes | None:
        """The mock's own refusal of a newer version is malformed."""
        if request.version <= 2:
            return forward(request)
        known = [metadata.ApiVersionsResponse.ApiVersion(api_key=request.key, max_version=2)]
        return request.answer(metadata.ApiVersionsResponse(error_code=UnsupportedVersionError.errno, api_keys=known), 0)

    def _sync(self, request: Request, forward: Forward) -> bytes | None:
        """The mock rejects a follower that comes after the leader."""
        if len(request.read(consumer.SyncGroupRequest).assignments) > 1:
            time.sleep(0.15)
        return forward(request)

    def _metadata(self, request: Request, forward: Forward) -> bytes | None:
        asked = request.read(metadata.MetadataRequest)
        for topic in (asked.allow_auto_topic_creation and asked.topics) or ():
            self.mock.create_topic(topic.name, self._partitions)
        return forward(request)

    def _fetch(self, request: Request, forward: Forward) -> bytes | None:
        """The mock waits its full time even if a record comes, so the waiting is done here."""
        asked = request.read(consumer.FetchRequest)
        positions = {Partition(t.topic, p.partition): p.fetch_offset for t in asked.topics for p in t.partitions}
        if self.unread.fetch(positions, min(asked.max_wait_ms / 1000, _LONGEST_FETCH_SECONDS)):
            return forward(request)
        asked.max_wait_ms = 0
        return forward(Request(asked.encode(header=True)))

    def _commit(self, request: Request, forward: Forward) -> bytes | None:
        topics = request.read(consumer.OffsetCommitRequest).topics
        self.unread.committed(
            (Partition(t.name, p.partition_index), p.committed_offset) for t in topics for p in t.partitions
        )
        return forward(request)

    def _produce(self, request: Request, forward: Forward) -> bytes | None:
        """A write that finds no room is hung up on. Its client sends it again, and all that followed it, in order."""
        write = request.read(producer.ProduceRequest)
        batches = {Partition(t.name, p.index): p.records or b"" for t in write.topic_data for p in t.partition_data}
        if not (wants_answer := write.acks):
            write.acks = 1
            request = Request(write.encode(header=True))
        answer = b""

        def append() -> dict[Partition, int]:
            nonlocal answer
            answer = forward(request)
            topics = request.read_answer(producer.ProduceResponse, answer).responses
            starts = {Partition(t.name, p.index): p for t in topics for p in t.partition_responses if not p.error_code}
            return {at: p.base_offset + DefaultRecordBatch(batches[at]).records_count for at, p in starts.items()}

        self.unread.admit({partition: len(batch) for partition, batch in batches.items()}, append)
        return answer if wants_answer else None
