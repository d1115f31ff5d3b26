"""Input as real clusters hold it: from Java producers, in transactions, compacted, and deleted by retention."""

import json
import time
from contextlib import closing

import pytest

from consumers.kafka.connect import connect
from consumers.kafka.port import TOO_LARGE, Bounds, Partition
from consumers.kafka.settings import KafkaSettings
from tests.apache.producers import JavaProducer
from tests.service.brokers import eventually, read_all, send

pytestmark = pytest.mark.kafka


@pytest.fixture(scope="module")
def java(kafka, tmp_path_factory):
    with closing(JavaProducer(kafka, tmp_path_factory.mktemp("java") / "log.txt")) as producer:
        yield producer


@pytest.fixture
def topic(service):
    """Of documents, with one partition."""
    service.cluster.create(service.names["documents_topic"], 1, {})
    return service.names["documents_topic"]


def documents(*ids, text="wheat", **more):
    return [(name, json.dumps({"id": name, "text": text} | more)) for name in ids]


def rows_of(cluster, topic):
    return [row for each in read_all(cluster, topic) for row in zip(each.offsets, each.keys, each.values, strict=True)]


def tagged(service):
    return [prediction["id"] for prediction in service.predictions()]


def test_each_codec(java, cluster, topic):
    sent = []
    for codec in ("none", "gzip", "snappy", "lz4", "zstd"):
        java.open({"compression.type": codec, "batch.size": "500000"})
        java.send(topic, records := [(f"{codec}-{number}", f"麦 {number} " * 500) for number in range(40)])
        sent += records
    assert [(key.decode(), value.decode()) for _, key, value in rows_of(cluster, topic)] == sent


def test_only_committed_records_are_tagged_and_learned(java, service, client, topic):
    java.open({"transactional.id": topic})
    for ids, ending in [("ab", "commit"), ("xy", "abort"), ("c", "commit"), ("z", "abort")]:
        with java.transaction(ending):
            java.send(topic, documents(*ids, labels=[ending]))
    with service.running(client=client) as status:
        status.until(lambda: status.counters.predictions >= 3 and status.lag.documents == 0)
    assert tagged(service) == ["a", "b", "c"]
    assert list(status.served_model.model.labels) == ["commit"]


@pytest.mark.slow
def test_an_open_transaction_is_lag_and_its_feedback_waits(java, service, client, topic):
    java.open({"transactional.id": topic, "transaction.timeout.ms": "300000"})
    with service.running(client=client, join_window="2s") as status:
        with java.transaction():
            java.send(topic, documents("a"))
            service.send("feedback", [{"id": "a", "labels": ["grain"]}])
            status.until(lambda: status.lag.documents == 1)
            time.sleep(10)  # the window, its grace period, and the surveys that would move the join's clock
            assert service.cluster.bounds([Partition(topic, 0)], stable=True) == {(topic, 0): Bounds(0, 0)}
        status.until(lambda: status.counters.matched_feedback + status.counters.unmatched_feedback)
        status.until(lambda: status.lag.documents == 0)
    assert (status.counters.matched_feedback, status.counters.unmatched_feedback) == (1, 0)


@pytest.mark.slow
def test_compacted_input(kafka, java, service, client, topic):
    eager = {"segment.ms": "100", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "0"}
    kafka.configure([topic], {"cleanup.policy": "compact"} | eager)
    java.open({"transactional.id": topic})
    for text, ending in [("first", "commit"), ("dropped", "abort"), ("second", "commit")]:
        with java.transaction(ending):
            java.send(topic, documents(*"abc", text=text))

    def compacted():
        with java.transaction():  # only a segment that has been closed is compacted
            java.send(topic, documents("filler"))
        return not any(b"first" in value for _, _, value in rows_of(service.cluster, topic))

    eventually(compacted, every=0.3)
    with service.running(client=client) as status:
        status.until(lambda: status.counters.predictions >= 4 and status.lag.documents == 0)
    sources = {each["id"]: each["source"]["offset"] for each in service.predictions()}
    assert [name for name in tagged(service) if name != "filler"] == ["a", "b", "c"]
    assert [sources[name] for name in "abc"] == [8, 9, 10]


@pytest.mark.slow
def test_retention_may_delete_what_was_read_but_nothing_else(kafka, service, client, topic):
    def expire():
        kafka.configure([topic], {"retention.ms": "1"})
        eventually(lambda: len(set(service.cluster.bounds([Partition(topic, 0)])[topic, 0])) == 1, every=0.2)
        kafka.configure([topic], {"retention.ms": "-1"})

    def tag(name, **settings):
        service.send("documents", [{"id": name, "text": "wheat"}])
        with service.running(client=client, join_window="0", **settings) as status:
            status.until(lambda: status.counters.predictions)

    tag("read")
    expire()
    tag("next")
    service.send("documents", [{"id": "lost", "text": "wheat"}])
    expire()
    assert "offsets 2 to 2" in service.refusal(client=client, join_window="0")
    tag("last", skip_deleted=True)
    assert tagged(service) == ["read", "next", "last"]


@pytest.mark.slow
def test_a_batch_too_large_to_inflate_does_not_stop_the_stream(broker, cluster, topic):
    properties = {"compression.type": "zstd", "message.max.bytes": "200000000"}
    with closing(connect(KafkaSettings(client="librdkafka", kafka_property=properties, **broker.options()))) as zstd:
        for value in (b"before", b"a" * 150_000_000, b"after"):
            send(zstd, topic, [value])
    assert rows_of(cluster, topic) == [(0, None, b"before"), (1, None, TOO_LARGE), (2, None, b"after")]
