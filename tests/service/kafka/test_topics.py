"""The topics that a first start makes, and those that nothing may make by accident."""

import time
from contextlib import closing, suppress

import pytest

from consumers.errors import Halt
from consumers.journal.topic import patiently
from consumers.kafka.connect import connect
from consumers.kafka.port import KafkaError, Outgoing, Partition, Retention, Unavailable
from consumers.kafka.settings import KafkaSettings
from consumers.settings import ServeSettings
from consumers.topics.setup import prepare
from tests.apache.cluster import ApacheKafka
from tests.service.brokers import TOPICS, eventually


class Hosted:
    """A cluster whose policy refuses large messages and any setting of `min.insync.replicas`."""

    def __init__(self):
        self.made = {}

    def partitions(self, topic):
        return 1 if topic in self.made else None

    def create(self, topic, partitions, config, replicas=None):
        if int(config.get("max.message.bytes", 0)) > 2**21 or "min.insync.replicas" in config:
            raise KafkaError("POLICY_VIOLATION: not on this plan")
        self.made[topic] = config, replicas
        return True

    def retention(self, topic):
        return Retention(None, None, False)


def test_a_refused_setting_is_done_without_and_the_reason_is_shown(caplog):
    prepare(cluster := Hosted(), settings := ServeSettings())
    assert cluster.made["dead-letters"] == ({}, None)
    config, replicas = cluster.made[settings.journal]
    assert (config["retention.ms"], replicas) == ("-1", 3)
    assert caplog.text.count("not on this plan") == 2


def test_an_input_must_outlast_the_window_and_its_grace_period(monkeypatch):
    cluster, settings = Hosted(), ServeSettings(join_window="1h")
    monkeypatch.setattr(cluster, "retention", lambda topic: Retention(3_700_000, None, False))
    with pytest.raises(Halt, match="above 3900000"):
        prepare(cluster, settings)


@pytest.mark.kafka
def test_a_first_start_on_one_broker(kafka, broker, cluster, caplog):
    """It would make any topic on first use, with seven days of retention."""
    prepare(cluster, ServeSettings(**broker.names()))
    assert broker.topics() == sorted(broker.name(topic) for topic in TOPICS)
    assert cluster.retention(broker.name("journal")) == Retention(None, None, False)
    assert "a lost disk loses the model" in caplog.text and "only 1 broker(s) are registered" in caplog.text


@pytest.mark.slow
def test_a_journal_has_three_replicas_whatever_the_default(kafka_version, client, tmp_path):
    defaults = {"default.replication.factor": 1, "min.insync.replicas": 1}
    with (
        closing(ApacheKafka(tmp_path, kafka_version, 3, defaults)) as kafka,
        closing(connect(KafkaSettings(client=client, bootstrap_servers=kafka.address))) as cluster,
    ):
        journal = patiently(lambda: prepare(cluster, ServeSettings())).journal[0].topic
        assert len(eventually(lambda: kafka.metadata().topics.get(journal)).partitions[0].replicas) == 3
        assert kafka.settings_of(journal)["min.insync.replicas"].value == "2"


@pytest.mark.slow
def test_a_deleted_topic_does_not_come_back(kafka, broker, cluster):
    cluster.create(topic := broker.name("topic"), 1, {})
    with (
        closing(cluster.reader()) as reader,
        closing(cluster.writer()) as writer,
        closing(cluster.join(topic, topic)) as member,
    ):
        reader.start(Partition(topic, 0), 0)
        eventually(writer.send(Outgoing(topic, 0, [None], [b"first"])).done)
        eventually(lambda: member.assignment() and reader.poll(0.1, 1))
        kafka.delete_topics([topic])
        receipt, deadline = writer.send(Outgoing(topic, 0, [None], [b"second"])), time.monotonic() + 7
        while time.monotonic() < deadline:  # past the next refresh of every client's metadata
            with suppress(Unavailable):
                assert not reader.poll(0.1, 1) and not receipt.done()
        assert cluster.partitions(topic) is None
