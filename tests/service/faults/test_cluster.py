"""The guarantees on three brokers with three replicas."""

import random
import re
from contextlib import ExitStack, closing

import pytest

from tests.apache.security import SecureKafka, private_key
from tests.service.brokers import CLIENTS, Broker
from tests.service.faults.cluster import ClusterFaults, fault_names
from tests.service.faults.rig import Rig
from tests.service.kafka.permissions import documented

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1500)]


@pytest.fixture
def both(three_brokers, tmp_path):
    """Makes a rig for each client, so that one fault tries both."""
    with ExitStack() as stack:

        def make(**options):
            brokers = [stack.enter_context(closing(Broker(three_brokers))) for _ in CLIENTS]
            pairs = zip(brokers, CLIENTS, strict=True)
            rigs = [Rig(broker, client, tmp_path / broker.name(client), rate=30, **options) for broker, client in pairs]
            return [stack.enter_context(closing(rig)) for rig in rigs]

        yield make


def topics_of(rigs):
    return [topic for rig in rigs for topic in rig.broker.topics()]


def place(kafka, rig, name, replicas, **config):
    """Give each partition of one of a rig's topics these replicas."""
    topic = rig.names[f"{name}_topic"]
    kafka.configure([topic], {key.replace("_", "."): value for key, value in config.items()})
    kafka.reassign({(topic, number): nodes for number, nodes in enumerate(replicas)})


def test_every_fault_in_turn(three_brokers, both):
    """The worker that has one partition to itself must also give the very results of `evaluate` and `train`."""
    groups, lone = both(), both(partitions=1, feedback=False)
    for rig in groups + lone:
        rig.start_work(2 if rig in groups else 1)
    faults = ClusterFaults(three_brokers, lambda: topics_of(groups + lone), random.Random(0))
    for name in fault_names(ClusterFaults):
        print(name)
        getattr(faults, name)()
        for rig in groups + lone:
            rig.await_work()
    for rig in groups:
        rig.finish()
    for rig in lone:
        rig.check_reproducible(rig.finish())


def test_every_broker_gets_a_new_address(three_brokers, both):
    rigs = both()
    for rig in rigs:
        rig.start_work(2)
    three_brokers.change_addresses()
    for rig in rigs:
        rig.finish()


def test_a_partition_without_a_leader_holds_up_no_other(three_brokers, both):
    rigs = both(partitions=2, feedback=False)
    for rig in rigs:
        place(three_brokers, rig, "documents", [[0, 1, 2], [2]], min_insync_replicas="1")
        rig.start_work()
        rig.traffic.stop()
        rig.await_work()
    with three_brokers.without(three_brokers.nodes[2]):
        for rig in rigs:
            rig.await_log(rig.workers[0], "Waiting for Kafka")
            rig.traffic.partitions = 1
            rig.traffic.burst(100)
            rig.await_work()
            rig.traffic.partitions = 2
    for rig in rigs:
        rig.finish()


def test_the_journal_grows_although_a_broker_is_stopped(three_brokers, both):
    """Kafka may refuse a partition with three replicas until the third broker is back. The worker then waits."""
    rigs = both()
    for rig in rigs:
        rig.start_work()[0].freeze()
        rig.add_partition()
    three_brokers.nodes[0].stop()
    for rig in rigs:
        rig.workers[0].thaw()
        rig.until(
            lambda rig=rig: re.search("cannot add partitions|now has 4", rig.workers[0].log.partition("Took over")[2]),
            "its attempt",
        )
    three_brokers.mend()
    for rig in rigs:
        assert any(partition == 3 for partition, _ in rig.finish().documents)


def test_an_unclean_election_stops_the_worker(three_brokers, both):
    """The new leader lacks records that were read, and has others at their offsets by the time the worker sees it."""
    rigs, (first, second, _) = both(partitions=1, feedback=False), three_brokers.nodes
    for rig in rigs:
        place(three_brokers, rig, "documents", [[0, 1]], min_insync_replicas="1", unclean_leader_election_enable="true")
        rig.start_work()
        rig.traffic.stop()
    second.stop()
    for rig in rigs:
        rig.traffic.burst(100)
        rig.await_work()
        rig.workers[0].freeze()
    first.kill()
    second.start()
    for rig in rigs:
        rig.until(lambda rig=rig: three_brokers.leader(rig.names["documents_topic"], 0) is second, "the election")
        rig.traffic.burst(300)
    first.start()
    for rig in rigs:
        [worker] = rig.workers
        worker.thaw()
        assert "cut short" in worker.halted()
        assert "cut short" in worker.start().halted()


def test_secured_brokers(kafka_version, tmp_path):
    """One worker logs in with only the documented permissions, and one shows a certificate, through a restart."""
    with ExitStack() as stack:
        kafka = stack.enter_context(closing(SecureKafka(tmp_path, kafka_version, size=3)))
        leaf = kafka.authority.issue_cert("tagger.example")
        (tmp_path / "client.pem").write_bytes(private_key(leaf) + leaf.cert_chain_pems[0].bytes())
        certificate = {"bootstrap_servers": kafka.address_of("MUTUAL"), "tls_ca_file": kafka.ca_file}
        rigs = [stack.enter_context(closing(Rig(Broker(kafka), each, tmp_path / each, rate=30))) for each in CLIENTS]
        for rig in rigs:
            rig.worker(**kafka.login(kafka.new_user(documented(rig.names, optional=True)))).start()
            rig.worker(**certificate, tls_cert_file=tmp_path / "client.pem").start()
        for rig in rigs:
            for worker in rig.workers:
                rig.await_log(worker, "Took over")
            rig.traffic.start()
        ClusterFaults(kafka, lambda: topics_of(rigs), random.Random(0)).rolling_restart()
        for rig in rigs:
            rig.finish()
