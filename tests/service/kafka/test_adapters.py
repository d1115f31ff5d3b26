"""The port's contract, on both clients."""

import random
import time
from contextlib import ExitStack, closing, suppress

import pytest
from kafka import KafkaProducer
from kafka.partitioner.default import murmur2

from consumers.kafka.connect import connect
from consumers.kafka.port import Bounds, KafkaError, Outgoing, OutOfRange, Partition, Retention, Unavailable
from consumers.kafka.settings import KafkaSettings
from consumers.topics.delivery import Delivery
from tests.service.brokers import CLIENTS, eventually, only_embedded, read_all, send

NOT_ENOUGH_REPLICAS, TOPIC_AUTHORIZATION_FAILED, OFFSET_METADATA_TOO_LARGE = 19, 29, 12
UNKNOWN_SERVER_ERROR = -1
NOTE = "a note of 24 characters."  # fills its block of memory, so that no zero follows by luck
ALL = {0, 1, 2, 3}
AGE = {"kafka-python": "metadata.max.age.ms", "librdkafka": "topic.metadata.refresh.interval.ms"}


@pytest.fixture
def topic(broker, cluster):
    cluster.create(broker.name("topic"), 4, {})
    return broker.name("topic")


@pytest.fixture
def opened():
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


def numbered(count, start=0):
    return [b"%d" % number for number in range(start, start + count)]


def values_in(found):
    return [value for records in found for value in records.values]


def poll_for(reader, count, limit=1000):
    found = []

    def enough():
        polled = reader.poll(0.1, limit)
        assert sum(map(len, polled)) <= limit
        found.extend(polled)
        return sum(map(len, found)) >= count

    eventually(enough)
    return found


def test_records_come_back_as_they_were_sent(cluster, topic):
    keys = [b"k", None, b"", b"gone", b"\xff"]
    values = [b"\x00\xff", b"", None, None, b"x" * 900_000]
    headers = [[("a", b"1"), ("a", b"2")], None, [("empty", b"")], [("ключ", b"")], None]
    timestamps = [time.time_ns() // 10**6 + shift for shift in (0, -5000, 7, 7, 1)]
    send(cluster, topic, values, 2, keys, headers=headers, timestamps=timestamps)
    found = read_all(cluster, topic)
    assert {records.partition for records in found} == {Partition(topic, 2)}
    columns = ("offsets", "keys", "values", "headers", "timestamps")
    got = [[item for records in found for item in getattr(records, column)] for column in columns]
    assert got == [[0, 1, 2, 3, 4], keys, values, headers, timestamps]


class Latin1(str):
    def encode(self, *_):
        return super().encode("latin-1")


def test_a_header_name_that_is_not_utf8_does_not_stop_the_stream(broker, cluster, topic):
    with KafkaProducer(bootstrap_servers=broker.address) as producer:
        for value, name in [(b"odd", Latin1("caf\xe9")), (b"next", "plain")] * 100:
            producer.send(topic, value, headers=[(name, b"1")], partition=0)
    found = read_all(cluster, topic)
    assert values_in(found) == [b"odd", b"next"] * 100
    assert found[-1].headers[-1] == [("plain", b"1")]
    send(cluster, topic, [b"echo"], headers=found[0].headers[:1])  # as a prediction would


def test_records_are_stamped_when_sent(cluster, topic):
    send(cluster, topic, [b"now"])
    assert read_all(cluster, topic)[0].timestamps[0] / 1000 == pytest.approx(time.time(), abs=60)


def test_sends_in_flight_keep_their_order(cluster, topic, opened):
    writer, values = opened(cluster.writer()), [value.ljust(300) for value in numbered(10_000)]
    receipts = [writer.send(Outgoing(topic, 1, [None] * 2000, values[at : at + 2000])) for at in range(0, 10_000, 2000)]
    receipts.append(writer.send(Outgoing(topic, 1, [], [])))
    eventually(lambda: all(receipt.done() for receipt in receipts))
    assert values_in(read_all(cluster, topic)) == values


def test_a_held_send_leaves_though_no_receipt_is_asked(broker, client, cluster, topic, opened):
    writer = opened(cluster.writer())
    eventually(writer.send(Outgoing(topic, 1, [None], [b"first"])).done)
    broker.faults.go_down()
    writer.send(Outgoing(topic, 1, [None] * 50, numbered(50)))
    writer.send(Outgoing(topic, 1, [None], [b"last"]))
    assert writer.is_holding() == (client == "librdkafka")  # which would spin if it were given the send
    broker.faults.come_up()
    eventually(lambda: not writer.is_holding())
    eventually(lambda: values_in(read_all(cluster, topic)) == [b"first", *numbered(50), b"last"])


def test_keys_choose_partitions_as_in_the_java_client(cluster, topic):
    send(cluster, topic, numbered(50), None, numbered(50))
    placed = {key: records.partition.number for records in read_all(cluster, topic) for key in records.keys}
    assert placed == {key: (murmur2(key) & 0x7FFFFFFF) % 4 for key in numbered(50)}


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_reads_what_the_other_client_compressed(broker, client, cluster, topic, opened, codec):
    other = next(name for name in CLIENTS if name != client)
    settings = KafkaSettings(client=other, kafka_property={"compression.type": codec}, **broker.options())
    values = [value.ljust(10_000) for value in numbered(20)] + [b"a" * 2**21]  # the last only fits compressed
    send(opened(connect(settings)), topic, values)
    assert values_in(read_all(cluster, topic)) == values


def test_reader_starts_stops_and_seeks_one_partition_at_a_time(cluster, topic, opened):
    first, second, reader = Partition(topic, 0), Partition(topic, 1), opened(cluster.reader())
    assert reader.poll(0.01, 10) == []
    reader.stop(first)
    send(cluster, topic, numbered(100), 0)
    send(cluster, topic, numbered(100), 1)
    rng, expected = random.Random(0), {}
    for _ in range(30):
        partition = rng.choice([first, second])
        if rng.random() < 0.3:
            reader.stop(partition)
            expected.pop(partition, None)
        else:
            expected[partition] = rng.randrange(90)
            reader.start(partition, expected[partition])
        for records in poll_for(reader, 1, limit=7) if any(at < 100 for at in expected.values()) else ():
            assert records.values == numbered(len(records), expected[records.partition])
            expected[records.partition] += len(records)
        assert {partition: reader.position(partition) for partition in expected} == expected


def test_a_backlog_does_not_starve_another_partition(cluster, topic, opened):
    send(cluster, topic, [b"x" * 1000] * 4000, 0)
    send(cluster, topic, [b"small"], 3)
    reader = opened(cluster.reader())
    for number in (3, 0):
        reader.start(Partition(topic, number), 0)
    assert values_in(poll_for(reader, 4001, limit=100)).index(b"small") < 3000


def test_a_position_past_the_end_is_an_error(cluster, topic, opened):
    send(cluster, topic, numbered(3))
    reader, partition = opened(cluster.reader()), Partition(topic, 0)
    reader.start(partition, 10)
    with pytest.raises(OutOfRange) as caught:
        poll_for(reader, 1)
    assert (caught.value.partition, caught.value.offset) == (partition, 10)
    reader.start(partition, 1)
    assert values_in(poll_for(reader, 2)) == [b"1", b"2"]


def test_deleted_records_are_an_error(broker, cluster, topic, opened):
    send(cluster, topic, numbered(4))
    send(cluster, topic, numbered(6))
    broker.delete_records(topic, 0, 4)
    reader, partition = opened(cluster.reader()), Partition(topic, 0)
    assert cluster.bounds([partition]) == {partition: Bounds(4, 10)}
    reader.start(partition, 3)
    with pytest.raises(OutOfRange):
        poll_for(reader, 1)


def test_questions(broker, cluster, topic):
    assert cluster.partitions(broker.name("absent")) is None
    assert cluster.partitions(broker.name("absent")) is None  # asking did not make it
    assert cluster.partitions(topic) == 4
    cluster.create(topic, 2, {})
    assert cluster.partitions(topic) == 4
    send(cluster, topic, numbered(5), 1)
    empty, filled = Partition(topic, 0), Partition(topic, 1)
    assert cluster.bounds([empty, filled]) == {empty: Bounds(0, 0), filled: Bounds(0, 5)}
    assert cluster.bounds([]) == cluster.committed(broker.name("group"), []) == {}
    assert cluster.committed(broker.name("group"), [empty, filled]) == {}


def test_retention(broker, cluster, topic):
    if broker.embedded:
        assert cluster.retention(topic) is None
        return
    cases = {
        "kept": ({"retention.ms": "-1"}, Retention(None, None, False)),
        "limited": ({"retention.ms": "600000", "retention.bytes": "9999999"}, Retention(600_000, 9_999_999, False)),
        "compacted": ({"retention.ms": "600000", "cleanup.policy": "compact"}, Retention(None, None, True)),
    }
    for name, (config, expected) in cases.items():
        cluster.create(broker.name(name), 1, config)
        assert cluster.retention(broker.name(name)) == expected


@pytest.mark.kafka
def test_an_oversized_record_fails_its_receipt_and_no_later_one(cluster, topic, opened):
    writer = opened(cluster.writer())
    with pytest.raises(KafkaError, match=r"(?i)too.large") as caught:
        eventually(writer.send(Outgoing(topic, 0, [None], [bytes(2**21)])).done)
    assert not isinstance(caught.value, Unavailable)
    eventually(writer.send(Outgoing(topic, 0, [None], [b"fits"])).done)
    assert values_in(read_all(cluster, topic)) == [b"fits"]


@only_embedded
def test_a_refused_write_fails_its_receipt_and_no_later_one(broker, cluster, topic, opened):
    writer = opened(cluster.writer())
    broker.faults.fail("produce", TOPIC_AUTHORIZATION_FAILED)
    with pytest.raises(KafkaError, match="ACL Write"):
        eventually(writer.send(Outgoing(topic, 0, [None], [b"refused"])).done)
    eventually(writer.send(Outgoing(topic, 0, [None], [b"taken"])).done)
    assert values_in(read_all(cluster, topic)) == [b"taken"]


@only_embedded
def test_a_passing_error_is_retried(broker, cluster, topic):
    broker.faults.fail("produce", NOT_ENOUGH_REPLICAS, 2)
    send(cluster, topic, numbered(100))
    assert values_in(read_all(cluster, topic)) == numbered(100)


@only_embedded
def test_an_unknown_error_of_the_server_does_not_end_reading(broker, cluster, topic, opened):
    send(cluster, topic, [b"kept"])
    broker.faults.fail("fetch", UNKNOWN_SERVER_ERROR, 2)
    (reader := opened(cluster.reader())).start(Partition(topic, 0), 0)
    assert values_in(poll_for(reader, 1)) == [b"kept"]


@only_embedded
def test_a_failed_request_for_a_producer_id_is_made_again(broker, cluster, topic, opened):
    broker.faults.fail("producer id", UNKNOWN_SERVER_ERROR)
    delivery = Delivery(opened(cluster.writer()), Outgoing(topic, 0, [None], [b"sent"]))
    eventually(lambda: delivery.delivered(time.monotonic()))
    assert values_in(read_all(cluster, topic)) == [b"sent"]


@pytest.mark.kafka
def test_sends_share_round_trips(kafka, cluster, topic, opened):
    """A send that is a batch of its own waits for a whole round trip of each one before it."""
    writer, kafka.network.delay = opened(cluster.writer()), 0.1
    try:
        eventually(writer.send(Outgoing(topic, 0, [None], [b"first"])).done)
        before = kafka.network.requests
        receipts = [writer.send(Outgoing(topic, 0, [None], [value])) for value in numbered(200)]
        eventually(lambda: all(receipt.done() for receipt in receipts))
    finally:
        kafka.network.delay = 0
    assert kafka.network.requests - before < 100


@pytest.mark.kafka
def test_a_session_timeout_that_the_brokers_refuse_is_named(broker, client, topic, opened):
    cluster = opened(connect(KafkaSettings(client=client, **broker.options() | {"session_timeout_ms": 500})))
    with pytest.raises(KafkaError, match="--session-timeout-ms 500"):
        eventually(opened(cluster.join(topic, topic)).assignment)


def test_reading_and_writing_resume_after_an_outage(broker, cluster, topic, opened):
    reader, writer = opened(cluster.reader()), opened(cluster.writer())
    reader.start(Partition(topic, 0), 0)
    eventually(writer.send(Outgoing(topic, 0, [None], [b"before"])).done)
    assert values_in(poll_for(reader, 1)) == [b"before"]
    broker.faults.go_down()
    receipt = writer.send(Outgoing(topic, 0, [None], [b"during"]))
    assert reader.poll(0.3, 10) == []
    assert not receipt.done()
    broker.faults.come_up()
    eventually(receipt.done)
    assert values_in(poll_for(reader, 1)) == [b"during"]
    assert cluster.partitions(topic) == 4


@pytest.mark.slow
def test_a_long_outage_is_unavailable(broker, client, topic, opened):
    timeouts = {"delivery.timeout.ms": 2000, "request.timeout.ms": 1000}
    cluster = opened(connect(KafkaSettings(client=client, kafka_property=timeouts, **broker.options())))
    writer = opened(cluster.writer())
    eventually(writer.send(Outgoing(topic, 0, [None], [b"before"])).done)
    broker.faults.go_down()
    for _ in range(2):  # the second needs a new producer, while the broker is still down
        with pytest.raises(Unavailable):
            eventually(writer.send(Outgoing(topic, 0, [None], [b"lost"])).done)
    for question in (lambda: cluster.bounds([Partition(topic, 0)]), lambda: cluster.partitions(topic)):
        with pytest.raises(Unavailable, match=broker.address):
            question()
    broker.faults.come_up()
    eventually(writer.send(Outgoing(topic, 0, [None], [b"after"])).done)
    assert values_in(read_all(cluster, topic)) == [b"before", b"after"]


@pytest.mark.slow
def test_questions_are_answered_after_outages(broker, cluster, topic, opened):
    group, partition = broker.name("group"), Partition(topic, 0)
    member = opened(cluster.join(group, topic))

    def answered(offset):
        member.assignment()
        with suppress(Unavailable):
            return cluster.bounds([partition]) and cluster.committed(group, [partition]) == {partition: offset}

    for offset, seconds in enumerate([3, 0.1, 5, 1], 1):
        member.commit({0: offset})
        eventually(lambda offset=offset: answered(offset))
        broker.faults.go_down()
        time.sleep(seconds)
        broker.faults.come_up()


def test_members_of_both_clients_share_partitions(broker, client, cluster, topic, opened):
    group, other = broker.name("group"), next(name for name in CLIENTS if name != client)
    first = opened(cluster.join(group, topic))
    eventually(lambda: first.assignment() == ALL)
    second = opened(connect(KafkaSettings(client=other, **broker.options()))).join(group, topic)
    with closing(second):
        eventually(lambda: len(second.assignment()) == 2 and first.assignment() == ALL - second.assignment())
    assert second.assignment() == set()
    eventually(lambda: first.assignment() == ALL)


def test_closing_finishes_the_last_commit(broker, cluster, topic, opened):
    group, partitions = broker.name("group"), [Partition(topic, number) for number in ALL]
    with closing(cluster.join(group, topic)) as member:
        eventually(lambda: member.assignment() == ALL)
        member.commit({0: 5, 1: 6, 9: 1})
        member.commit({1: 7}, NOTE)
    assert cluster.committed(group, partitions) == {Partition(topic, 0): 5, Partition(topic, 1): 7}
    for client in CLIENTS:
        assert opened(connect(KafkaSettings(client=client, **broker.options()))).committed_notes(group, partitions) == {
            NOTE
        }


@only_embedded
def test_a_failed_commit_is_logged_and_made_again(broker, cluster, topic, opened, caplog):
    broker.faults.fail("commit", OFFSET_METADATA_TOO_LARGE)
    member, partition = opened(cluster.join(broker.name("group"), topic)), Partition(topic, 0)
    eventually(lambda: member.assignment() == ALL)
    member.commit({0: 1})
    eventually(lambda: member.assignment() and "Could not commit" in caplog.text)
    eventually(lambda: cluster.committed(broker.name("group"), [partition]) == {partition: 1})


@pytest.mark.slow
def test_a_stuck_member_leaves_and_comes_back(broker, client, cluster, topic, opened):
    settings = KafkaSettings(client=client, max_poll_interval_ms=broker.session_timeout_ms + 1000, **broker.options())
    stuck = opened(opened(connect(settings)).join(broker.name("group"), topic))
    eventually(lambda: stuck.assignment() == ALL)
    lively = opened(cluster.join(broker.name("group"), topic))
    eventually(lambda: lively.assignment() == ALL)
    eventually(lambda: len(stuck.assignment()) == len(lively.assignment()) == 2)


@pytest.mark.kafka
def test_added_partitions_are_assigned_written_and_read(broker, client, opened):
    settings = KafkaSettings(client=client, kafka_property={AGE[client]: 200}, **broker.options())
    cluster, topic = opened(connect(settings)), broker.name("growing")
    cluster.create(topic, 1, {})
    member, reader, writer = map(opened, (cluster.join(topic, topic), cluster.reader(), cluster.writer()))
    reader.start(Partition(topic, 0), 0)
    eventually(writer.send(Outgoing(topic, 0, [None], [b"old"])).done)
    eventually(lambda: member.assignment() == {0})
    cluster.create(topic, 2, {})
    reader.start(Partition(topic, 1), 0)
    try:
        eventually(writer.send(Outgoing(topic, 1, [None], [b"new"])).done)
    except Unavailable:  # the producer had not heard of it
        eventually(writer.send(Outgoing(topic, 1, [None], [b"new"])).done)
    assert sorted(values_in(poll_for(reader, 2))) == [b"new", b"old"]
    eventually(lambda: member.assignment() == {0, 1})
