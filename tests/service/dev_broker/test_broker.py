"""The embedded broker never drops a record unread or unannounced."""

import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from kafka import KafkaProducer

from consumers.dev_broker import unread
from consumers.dev_broker.server import EmbeddedBroker
from consumers.kafka.connect import connect
from consumers.kafka.port import Outgoing, Partition
from consumers.kafka.settings import KafkaSettings
from streamml.errors import UserError
from tests.service.brokers import eventually, read_all, send

ONLY = Partition("topic", 0)


@pytest.fixture
def embedded(monkeypatch):
    monkeypatch.setattr(unread, "PATIENCE_SECONDS", 0.2)
    with closing(EmbeddedBroker(partitions=1, inputs=["input"])) as broker:
        yield broker


@pytest.fixture
def cluster(embedded, client):
    with closing(connect(KafkaSettings(client=client, bootstrap_servers=embedded.address))) as cluster:
        for topic in ("topic", "input"):
            cluster.create(topic, None, {})
        yield cluster


def large_values(count):
    rng = random.Random(0)
    return [(b"%d" % number).ljust(rng.randrange(1000, 200_000)) for number in range(count)]


def read_from(reader, count):
    values = []
    eventually(lambda: values.extend(v for each in reader.poll(0.1, 1000) for v in each.values) or len(values) >= count)
    return values


def test_writes_wait_for_a_reader_and_lose_nothing(embedded, cluster, caplog):
    values = large_values(130)  # 13 MB
    with closing(cluster.writer()) as writer, closing(cluster.reader()) as reader:
        receipt = writer.send(Outgoing(*ONLY, [None] * len(values), values))
        eventually(lambda: not receipt.done() and "topic[0] is full" in caplog.text)
        assert cluster.bounds([ONLY])[ONLY].start == 0
        assert not embedded.unread.trimmed
        reader.start(ONLY, 0)
        assert read_from(reader, len(values)) == values
        eventually(receipt.done)
    assert embedded.unread.trimmed == {ONLY}
    assert caplog.text.count("topic[0] has passed 5 MB") == 1
    kept = sum(len(value) for value in values[cluster.bounds([ONLY])[ONLY].start :])
    assert 0 <= embedded.unread._contents[ONLY].size - kept < 5000  # its count drops just what the mock does


@pytest.mark.parametrize("client", ["librdkafka"])
def test_input_is_kept_until_it_is_committed(embedded, cluster, caplog):
    values, partition = large_values(80), Partition("input", 0)
    with closing(cluster.join("group", "input")) as member, closing(cluster.writer()) as writer:
        eventually(member.assignment)
        member.commit({0: 0})
        eventually(lambda: cluster.committed("group", [partition]))
        send(cluster, "input", values[:40])
        read_all(cluster, "input")
        receipt = writer.send(Outgoing(*partition, [None] * 40, values[40:]))
        eventually(lambda: not receipt.done() and "input[0] is full" in caplog.text)
        member.commit({0: 40})
        eventually(receipt.done)
    assert 0 < cluster.bounds([partition])[partition].start <= 40


@pytest.mark.parametrize("client", ["kafka-python"])
def test_a_producer_that_wants_no_answer(embedded, cluster):
    with closing(KafkaProducer(bootstrap_servers=embedded.address, acks=0, enable_idempotence=False)) as producer:
        for value in (b"one", b"two"):
            producer.send("topic", value).get(10)
    eventually(lambda: cluster.bounds([ONLY])[ONLY].end == 2)


@pytest.mark.parametrize("client", ["kafka-python"])
def test_another_protocol_is_hung_up_on(embedded, cluster, caplog):
    with socket.create_connection(("127.0.0.1", embedded.port)) as connection:
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert connection.recv(1) == b""
    eventually(lambda: "does not speak Kafka" in caplog.text)
    assert cluster.partitions("topic") == 1


@pytest.mark.parametrize("client", ["kafka-python"])
def test_a_write_ends_the_wait_of_a_fetch(embedded, cluster):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(embedded.unread.fetch, {ONLY: 0}, 60)
        send(cluster, "topic", [b"news"])
        assert waiting.result(30)


def test_closing_frees_the_port_and_the_threads():
    with closing(EmbeddedBroker()) as broker, socket.create_connection(("127.0.0.1", broker.port)):
        with pytest.raises(UserError, match=f"cannot listen on port {broker.port}"):
            EmbeddedBroker(broker.port)
        ours = [broker._acceptor, *eventually(lambda: list(broker._open))]
    assert not set(ours) & set(threading.enumerate())
    EmbeddedBroker(broker.port).close()
