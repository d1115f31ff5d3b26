"""Each bug that `repairs` mends, shown in kafka-python as it comes, and gone with the repair."""

import gc
import socket
import threading
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest
from kafka import ConsumerRebalanceListener, KafkaConsumer, KafkaProducer, TopicPartition, errors
from kafka.consumer.fetcher import CompletedFetch, Fetcher
from kafka.protocol.consumer import FetchResponse, IsolationLevel
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.structs import OffsetAndMetadata

from consumers.kafka.kafka_python import repairs
from consumers.kafka.port import TOO_LARGE
from tests.service.brokers import eventually, only_embedded, send

pytestmark = pytest.mark.parametrize("repaired", [False, True], ids=["as it comes", "repaired"])
TRANSACTIONAL, CONTROL = 0x10, 0x20
PartitionData = FetchResponse.FetchableTopicResponse.PartitionData


@pytest.fixture
def client():
    """Of the `cluster` fixture, which only prepares topics here."""
    return "librdkafka"


@pytest.fixture
def failures():
    return []


@pytest.fixture
def make(repaired, failures):
    with ExitStack() as stack:

        def opened(kind, **config):
            made = repairs.open_client(kind, config, failures.append) if repaired else kind(**config)
            return stack.enter_context(closing(made))

        yield opened


@pytest.fixture
def topic(broker, cluster):
    cluster.create(broker.name("topic"), 2, {})
    return broker.name("topic")


def batch(first, values, attributes=0, codec=0, headers=()):
    class Builder(DefaultRecordBatchBuilder):
        def _get_attributes(self, include_compression_type=True):
            return super()._get_attributes(include_compression_type) | attributes

    builder = Builder(2, codec, False, 7, 0, 0, 2**20)
    for offset, value in enumerate(values):
        builder.append(offset, 1, None, value, headers)
    return first.to_bytes(8) + builder.build()[8:]


def decoded(repaired, fetched):
    """The records of one answer, or the error that stops the client at them for good."""
    kind = (repairs._Fetcher if repaired else Fetcher).PartitionRecords
    records = kind(0, TopicPartition("topic", 0), MemoryRecords(fetched), isolation_level=IsolationLevel.READ_COMMITTED)
    try:
        return records.take(100)
    except Exception as error:
        return error


def test_a_marker_that_compaction_has_emptied(repaired):
    found = decoded(repaired, batch(0, [], TRANSACTIONAL | CONTROL) + batch(1, [b"kept"]))
    assert [each.value for each in found] == [b"kept"] if repaired else isinstance(found, RuntimeError)


class Latin1(str):
    def encode(self, *_):
        return super().encode("latin-1")


def test_a_header_name_that_is_not_utf8(repaired):
    found = decoded(repaired, batch(0, [b"value"], headers=[(Latin1("caf\xe9"), b"1")]))
    assert found[0].headers == [("caf\ufffd", b"1")] if repaired else isinstance(found, errors.CorruptRecordError)


@pytest.mark.parametrize("codec", [1, 2, 3, 4], ids=["gzip", "snappy", "lz4", "zstd"])
def test_batches_inflate_without_limit(repaired, codec, monkeypatch):
    monkeypatch.setattr(repairs, "LARGEST_BATCH", 10_000)
    fetched = b"".join(batch(at, [b"a" * size], codec=codec) for at, size in enumerate([500, 20_000, 500]))
    values = [each.value for each in decoded(repaired, fetched)]
    assert values == ([b"a" * 500, TOO_LARGE] if repaired else [b"a" * 500, b"a" * 20_000, b"a" * 500])


@only_embedded
def test_an_empty_answer_erases_the_leader_epoch(repaired, make, broker, topic):
    consumer, partition = make(KafkaConsumer, bootstrap_servers=broker.address), TopicPartition(topic, 0)
    consumer.assign([partition])
    state = consumer._subscription.assignment[partition]
    state.seek(OffsetAndMetadata(0, "", leader_epoch=3))
    empty = PartitionData(partition_index=0, error_code=0, high_watermark=0, records=b"", preferred_read_replica=-1)
    consumer._fetcher._completed_fetches.append(CompletedFetch(partition, 0, 12, empty, None))
    consumer._fetcher.fetched_records()
    assert state.position.leader_epoch == (3 if repaired else -1)


@only_embedded
def test_a_fetch_goes_out_without_the_partition_that_has_just_been_answered(repaired, make, broker, cluster, topic):
    send(cluster, topic, [b"busy"])
    consumer = make(KafkaConsumer, bootstrap_servers=broker.address)
    consumer.assign(partitions := [TopicPartition(topic, 0), TopicPartition(topic, 1)])
    for partition in partitions:
        consumer.seek(partition, 0)
    fetcher = consumer._fetcher
    eventually(fetcher.send_fetches)
    eventually(lambda: fetcher._completed_fetches and not fetcher._nodes_with_pending_fetch_requests)
    fetcher._completed_fetches.remove(next(each for each in fetcher._completed_fetches if each[0].partition == 1))
    assert len(fetcher.send_fetches()) == (0 if repaired else 1)


@only_embedded
def test_looking_for_a_topic_makes_it(repaired, make, broker, cluster):
    config = {"allow_auto_create_topics": False, "max_block_ms": 1000}
    with suppress(errors.KafkaTimeoutError):
        make(KafkaProducer, bootstrap_servers=broker.address, **config).partitions_for("absent")
    assert (cluster.partitions("absent") is None) == repaired


@only_embedded
def test_closing_at_once_leaves_the_producer_running(repaired, make, broker, topic):
    producer = make(KafkaProducer, bootstrap_servers=broker.address)
    producer.send(topic, b"sent").get(60)
    broker.faults.go_down()
    unsent = producer.send(topic, b"unsent")
    if not repaired:
        with pytest.raises(errors.KafkaTimeoutError):
            producer.close(timeout=0)
        assert not unsent.is_done
    repairs.abandon(producer)
    eventually(unsent.failed)
    broker.faults.come_up()


@pytest.fixture
def refusing():
    """An address where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_a_failed_start_leaves_its_thread_and_does_not_say_why(repaired, make, failures, refusing):
    before = set(threading.enumerate())
    with pytest.raises(errors.KafkaTimeoutError) as caught:
        make(KafkaConsumer, bootstrap_servers=refusing, bootstrap_timeout_ms=300)
    left = [thread for thread in set(threading.enumerate()) - before if thread.name.startswith("kafka-io")]
    assert "ECONNREFUSED" not in str(caught.value)
    assert ("ECONNREFUSED" in str(failures), bool(left)) == (repaired, not repaired)
    for thread in left:
        thread._target.__self__.close()


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="counts open files as Linux shows them")
def test_failed_connections_keep_their_sockets(repaired, make, refusing):
    quick = {"reconnect_backoff_ms": 1, "reconnect_backoff_max_ms": 1, "bootstrap_timeout_ms": 1000}
    gc.collect()
    gc.disable()
    try:
        before = len(list(Path("/proc/self/fd").iterdir()))
        with pytest.raises(errors.KafkaTimeoutError):
            make(KafkaProducer, bootstrap_servers=refusing, **quick)
        left = len(list(Path("/proc/self/fd").iterdir())) - before
    finally:
        gc.enable()
    assert (left < 8) == repaired


@pytest.mark.slow
def test_a_join_for_added_partitions_is_forgotten(repaired, make, kafka, broker, cluster, topic):
    owned = []

    class Listener(ConsumerRebalanceListener):
        def on_partitions_assigned(self, assigned):
            owned.append(len(assigned))

        def on_partitions_revoked(self, revoked):
            owned.append(0)
            if repaired:
                repairs.finish_rejoin(consumer)

    def poll_until(condition, timeout_ms):
        eventually(lambda: not consumer.poll(timeout_ms) and condition(), every=0)

    consumer = make(KafkaConsumer, bootstrap_servers=broker.address, group_id=topic, metadata_max_age_ms=500)
    consumer.subscribe([topic], listener=Listener())
    poll_until(lambda: owned[-1:] == [2], 1000)
    kafka.network.delay = 0.3  # longer than a poll
    try:
        cluster.create(topic, 3, {})
        poll_until(lambda: owned[-1] == 0, 100)
        deadline = time.monotonic() + 8
        poll_until(lambda: owned[-1] or time.monotonic() > deadline, 100)
    finally:
        kafka.network.delay = 0
    assert owned[-1] == (3 if repaired else 0)
