"""One face for the brokers that tests run on."""

import os
import uuid
from contextlib import closing

import pytest
from kafka import KafkaAdminClient, TopicPartition

from consumers.kafka.port import Outgoing, Partition
from tests.service.dev_broker.faulty import FaultyBroker
from tests.waiting import eventually

CLIENTS = ["kafka-python", "librdkafka"]
TOPICS = ["documents", "feedback", "predictions", "dead_letters", "journal"]

only_embedded = pytest.mark.parametrize("broker", ["embedded"], indirect=True)
"""For a test that has the broker answer with a chosen error, which Apache Kafka cannot be made to do."""


class Broker:
    """The given `ApacheKafka`, else the cluster in STREAMML_TEST_BOOTSTRAP, else a new embedded broker.

    The embedded one gives every topic four partitions and ignores its settings.
    """

    def __init__(self, kafka=None, *, embedded=False):
        named = None if embedded else os.environ.get("STREAMML_TEST_BOOTSTRAP")
        self.kafka, self.embedded = kafka, None if kafka or named else FaultyBroker()
        self.address = kafka.relayed_address if kafka else named or self.embedded.address
        self.session_timeout_ms = 2000 if kafka or self.embedded else 6000  # the least that Kafka usually allows
        self._prefix = f"streamml-test-{uuid.uuid4().hex[:8]}"

    def name(self, word):
        """A topic or group name that no other test uses."""
        return f"{self._prefix}-{word}"

    def options(self):
        """The `KafkaSettings` that reach this broker."""
        return {"bootstrap_servers": self.address, "session_timeout_ms": self.session_timeout_ms}

    def names(self):
        """The `TopicSettings` of a group of this test's own."""
        return {"group": self.name("group")} | {f"{topic}_topic": self.name(topic) for topic in TOPICS}

    def topics(self):
        """Those of this test that are on Apache Kafka."""
        return sorted(topic for topic in self.kafka.metadata().topics if topic.startswith(self._prefix))

    @property
    def faults(self):
        """Has `go_down()` and `come_up()`."""
        if self.kafka:
            return self.kafka.network
        return self.embedded or pytest.skip("faults cannot be injected into an external cluster")

    def delete_records(self, topic, partition, before):
        if self.embedded:
            return self.embedded.delete_records(topic, partition, before)
        with KafkaAdminClient(bootstrap_servers=self.address) as admin:
            return admin.delete_records({TopicPartition(topic, partition): before})

    def close(self):
        if self.embedded:
            self.embedded.close()
        elif self.kafka:
            self.kafka.mend()
            # Kafka 4.4.0's controller can refuse a restarted broker for good once a replicated topic has been deleted.
            if len(self.kafka.nodes) == 1 and (topics := self.topics()):
                self.kafka.delete_topics(topics)


def send(cluster, topic, values, partition=0, keys=None, **columns):
    """Append records and wait until the broker has them."""
    with closing(cluster.writer()) as writer:
        eventually(writer.send(Outgoing(topic, partition, keys or [None] * len(values), values, **columns)).done)


def read_all(cluster, topic):
    """All that a topic holds now, as a list of `Records`."""
    bounds = cluster.bounds([Partition(topic, number) for number in range(cluster.partitions(topic) or 0)], stable=True)
    found = []
    with closing(cluster.reader()) as reader:
        for partition, (start, _) in bounds.items():
            reader.start(partition, start)

        def caught_up():
            found.extend(reader.poll(0.05, 100_000))
            return all(reader.position(partition) >= end for partition, (_, end) in bounds.items())

        eventually(caught_up, what=f"the end of {topic}")
    return found
