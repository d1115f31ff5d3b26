"""A KRaft cluster on loopback. Each node is a broker and a controller."""

import base64
import json
import os
import random
import signal
import socket
import subprocess
import time
import uuid
from contextlib import contextmanager, suppress

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource
from kafka import KafkaAdminClient, TopicPartition, errors

from tests.apache.jars import JAVA, kafka_jars
from tests.apache.network import HOST, Network
from tests.waiting import eventually

VERSIONS = ["4.4.0", "3.6.1"]
PATIENCE = 180  # seconds

_LOGS = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.log.kafka.authorizer=info"
_PASSING = {KafkaError._TIMED_OUT, KafkaError._TRANSPORT, KafkaError.NOT_CONTROLLER, KafkaError.REQUEST_TIMED_OUT}
_PROPERTIES = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "DIRECT",
    "num.partitions": 4,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    # Failures are noticed, and old records deleted, in seconds instead of minutes.
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 3000,
    "replica.lag.time.max.ms": 6000,
    "replica.fetch.backoff.ms": 200,
    "log.initial.task.delay.ms": 1000,
    "log.retention.check.interval.ms": 1000,
    "unclean.leader.election.interval.ms": 1000,
    "log.cleaner.backoff.ms": 1000,
    # Several brokers share a small machine.
    "log.cleaner.dedupe.buffer.size": 2**22,
    "log.index.size.max.bytes": 2**18,
    "num.network.threads": 1,
    "num.io.threads": 2,
    "background.threads": 2,
}


def free_ports(count):
    """From below the range of outgoing connections, one of which could take the port of a broker that is down."""
    ports = set()
    while len(ports) < count:
        with suppress(OSError), socket.create_server((HOST, port := random.SystemRandom().randrange(12_000, 32_000))):
            ports.add(port)
    return list(ports)


def free_port():
    return free_ports(1)[0]


class Node:
    def __init__(self, number, folder, java, listeners):
        self.number, self._folder, self._java = number, folder, java
        self.log, self.process, self.properties = folder / "server.log", None, {}
        *ports, self.relay_port, self.bootstrap_port = free_ports(len(listeners) + 2)
        self.ports = dict(zip(listeners, ports, strict=True))
        folder.mkdir(parents=True)

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def quorum_state(self):
        return json.loads((self._folder / "data" / "__cluster_metadata-0" / "quorum-state").read_text())

    def format(self, cluster_id):
        self._run("kafka.tools.StorageTool", "format", f"--cluster-id={cluster_id}", "-c")

    def start(self):
        self._run("kafka.Kafka")

    def stop(self):
        """Hand over its partitions, and shut down."""
        self.process.terminate()
        self.process.wait(PATIENCE)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def freeze(self):
        """To the other nodes and to clients, this is a cut in the network around it."""
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def _run(self, *arguments):
        advertised = {name: port for name, port in self.ports.items() if name != "CONTROLLER"}
        properties = self.properties | {
            "node.id": self.number,
            "log.dirs": self._folder / "data",
            "listeners": _listeners(self.ports),
            "advertised.listeners": _listeners(advertised | {"RELAYED": self.relay_port}),
        }
        file = self._folder / "server.properties"
        file.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        with self.log.open("ab") as log:
            self.process = subprocess.Popen([*self._java, *arguments, file], stdout=log, stderr=log)


class ApacheKafka:
    """Clients reach it at `address`, or through the faults of `network` at `relayed_address`.

    Parameters
    ----------
    size
        How many nodes. Topics have a replica on each, of which two must be in sync if there are three.
    properties
        Of every broker.
    listeners
        More listeners, each a name with its security protocol. `address_of` gives their addresses.
    """

    def __init__(self, folder, version=VERSIONS[0], size=1, properties=None, listeners=None):
        self.version, self.jars = version, kafka_jars(version)
        protocols = dict.fromkeys(["CONTROLLER", "DIRECT", "RELAYED"], "PLAINTEXT") | (listeners or {})
        self.nodes = [Node(n, folder / f"node-{n}", [*JAVA, *_LOGS, "-cp", self.jars], protocols) for n in range(size)]
        voters = [f"{node.number}@{HOST}:{node.ports['CONTROLLER']}" for node in self.nodes]
        replicated = ["default", "offsets.topic", "transaction.state.log"]
        for node in self.nodes:
            node.properties = {
                **_PROPERTIES,
                "controller.quorum.voters": ",".join(voters),
                "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
                **{f"{topics}.replication.factor": size for topics in replicated},
                **dict.fromkeys(["min.insync.replicas", "transaction.state.log.min.isr"], max(1, size - 1)),
                **(properties or {}),
            }
        self.address = self.address_of("DIRECT")
        self.relayed_address = ",".join(f"{HOST}:{node.bootstrap_port}" for node in self.nodes)
        self.network = Network()
        try:
            self._start()
        except BaseException:
            self.close()
            raise

    def address_of(self, listener):
        return ",".join(f"{HOST}:{node.ports[listener]}" for node in self.nodes)

    def admin(self):
        """A new one, of confluent-kafka. Keep it until its answers have come."""
        return AdminClient({"bootstrap.servers": self.address, "log_level": 0, "reconnect.backoff.max.ms": 500})

    def metadata(self):
        """Brokers and topics, as a broker that is running sees them."""

        def ask():
            with suppress(KafkaException):
                return self.admin().list_topics(timeout=2)

        return eventually(ask, PATIENCE, "an answer from the cluster", every=0.1)

    def await_health(self):
        """Wait until every node that is running has joined, and holds its replicas in sync."""
        running = {node.number for node in self.nodes if node.running}

        def healthy():
            for node in self.nodes:
                assert node.running or node.number not in running, node.log.read_text()[-3000:]
            with suppress(KafkaException):
                found = self.admin().list_topics(timeout=1)
                partitions = [each for topic in found.topics.values() for each in topic.partitions.values()]
                in_sync = all(set(each.isrs) >= running & set(each.replicas) for each in partitions)
                return set(found.brokers) == running and in_sync

        eventually(healthy, PATIENCE, "a healthy cluster", every=0.3)

    def controller(self):
        """The node that was elected last, as the nodes that are running have noted."""
        states = [node.quorum_state() for node in self.nodes if node.running]
        return self.nodes[max((each["leaderEpoch"], each["leaderId"]) for each in states if each["leaderId"] >= 0)[1]]

    def leader(self, topic, partition):
        number = self.metadata().topics[topic].partitions[partition].leader
        return self.nodes[number] if number >= 0 else None

    def settings_of(self, topic):
        return self.ask(AdminClient.describe_configs, [ConfigResource("topic", topic)])[0]

    def reassign(self, replicas):
        """Give each (topic, partition) these replicas, and wait until the first of them leads."""
        wanted = {TopicPartition(*partition): list(nodes) for partition, nodes in replicas.items()}
        self._administer(lambda admin: admin.alter_partition_reassignments(wanted))
        numbers = {topic: [each.partition for each in wanted if each.topic == topic] for topic, _ in wanted}

        def moved():
            self._administer(lambda admin: admin.elect_leaders(0, numbers, raise_errors=False))
            topics = self.metadata().topics
            found = {each: topics[each.topic].partitions[each.partition] for each in wanted}
            return all((found[each].leader, found[each].replicas) == (to[0], to) for each, to in wanted.items())

        eventually(moved, PATIENCE, "the reassignment", every=0.3)

    def configure(self, topics, config):
        entries = [ConfigEntry(*entry, incremental_operation=AlterConfigOpType.SET) for entry in config.items()]
        resources = [ConfigResource("topic", topic, incremental_configs=entries) for topic in topics]
        self.ask(AdminClient.incremental_alter_configs, resources)

    def delete_topics(self, topics):
        self.ask(AdminClient.delete_topics, topics)
        eventually(lambda: not self.metadata().topics.keys() & set(topics), PATIENCE, "the deletion", every=0.1)

    def ask(self, request, items):
        """The answers to a request of confluent-kafka's admin client."""
        deadline = time.monotonic() + PATIENCE
        while True:
            admin = self.admin()
            try:
                return [answer.result() for answer in request(admin, items, request_timeout=10).values()]
            except KafkaException as error:
                if error.args[0].code() not in _PASSING or time.monotonic() > deadline:
                    raise

    def change_addresses(self):
        """Restart every broker behind a new relay, as when pods are replaced. `relayed_address` still reaches them."""
        for node in self.nodes:
            self.network.forget(node.relay_port)
        for node in self.nodes:
            node.stop()
            [node.relay_port] = free_ports(1)
            self.network.route(node.relay_port, node.ports["RELAYED"])
            node.start()
            self.await_health()

    def mend(self):
        """End every fault."""
        self.network.come_up()
        for node in self.nodes:
            node.thaw() if node.running else node.start()
        self.await_health()

    @contextmanager
    def without(self, node):
        """Kill a node, and start it again afterwards."""
        node.kill()
        try:
            yield
        finally:
            node.start()

    def close(self):
        for node in self.nodes:
            node.kill()
        self.network.close()

    def _start(self):
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        for node in self.nodes:
            node.format(cluster_id)
        for node in self.nodes:
            assert node.process.wait() == os.EX_OK, node.log.read_text()[-3000:]
            node.start()
            for port in (node.bootstrap_port, node.relay_port):
                self.network.route(port, node.ports["RELAYED"])
        self.await_health()

    def _administer(self, request):
        """Through kafka-python, for what confluent-kafka cannot ask."""

        def answer():
            with suppress(errors.KafkaError), KafkaAdminClient(bootstrap_servers=self.address) as admin:
                return [request(admin)]

        return eventually(answer, PATIENCE, "an answer from the controller", every=0.3)[0]


def _listeners(ports):
    return ",".join(f"{name}://{HOST}:{port}" for name, port in ports.items())
