"""One face for the three kinds of broker that tests run on."""

import os
import time
import uuid
from contextlib import closing

import pytest
from kafka import KafkaAdminClient, TopicPartition
from kafka.protocol.api_key import ApiKey

from consumers.kafka.port import Outgoing, Partition
from tests.service.kafka.managed import LimitedBroker, ManagedBroker

CLIENTS = ["kafka-python", "librdkafka"]
TOPICS = ["documents", "feedback", "predictions", "dead_letters", "journal"]


class Broker:
    """By default the cluster in STREAMML_TEST_BOOTSTRAP, else `managed`.

    `plain` is the embedded broker with Kafka's limit on size. `managed` also takes admin requests.
    """

    def __init__(self, kind=None):
        named = os.environ.get("STREAMML_TEST_BOOTSTRAP")
        self.kind = kind or ("external" if named else "managed")
        self._own = None if self.kind == "external" else {"plain": LimitedBroker, "managed": ManagedBroker}[self.kind]()
        self.address = self._own.address if self._own else named
        self.session_timeout_ms = 2000 if self._own else 6000  # Apache Kafka's least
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

    @property
    def faults(self):
        """Has `go_down()`, `come_up()` and `fail(request, code, times)`, as in `EmbeddedBroker`."""
        return self._own or pytest.skip("faults cannot be injected into an external cluster")

    def needs_admin(self):
        """Skip a test that chooses partition counts or topic settings, if the broker cannot."""
        with KafkaAdminClient(bootstrap_servers=self.address) as admin:
            if ApiKey.CreatePartitions not in admin.api_versions():
                pytest.skip("this broker has no admin requests")

    def delete_records(self, topic, partition, before):
        if self._own:
            return self._own.mock.delete_records(topic, partition, before)
        self.needs_admin()
        with KafkaAdminClient(bootstrap_servers=self.address) as admin:
            return admin.delete_records({TopicPartition(topic, partition): before})

    def close(self):
        if self._own:
            self._own.close()


def eventually(condition, timeout=30, what=None, every=0.01):
    """Wait until `condition()` is true, and give its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{what or 'the condition'} did not come within {timeout} s"
        time.sleep(every)
    return value


def send(cluster, topic, values, partition=0, keys=None, **columns):
    """Append records and wait until the broker has them."""
    with closing(cluster.writer()) as writer:
        eventually(writer.send(Outgoing(topic, partition, keys or [None] * len(values), values, **columns)).done)


def read_all(cluster, topic):
    """All that a topic holds now, as a list of `Records`."""
    bounds = cluster.bounds([Partition(topic, number) for number in range(cluster.partitions(topic) or 0)])
    found = []
    with closing(cluster.reader()) as reader:
        for partition, (start, _) in bounds.items():
            reader.start(partition, start)

        def caught_up():
            found.extend(reader.poll(0.05, 100_000))
            return all(reader.position(partition) >= end for partition, (_, end) in bounds.items())

        eventually(caught_up, what=f"the end of {topic}")
    return found
