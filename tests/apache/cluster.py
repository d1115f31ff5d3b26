"""A KRaft cluster on loopback. Each node is a broker and a controller."""

import base64
import socket
import subprocess
import uuid
from contextlib import ExitStack

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tests.apache.jars import classpath
from tests.service.brokers import eventually

VERSIONS = ["4.4.0", "3.6.1"]
_JAVA = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]  # these start soonest


def free_ports(count):
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class Node:
    def __init__(self, folder, java, properties):
        self._java, self._properties, self.log = java, folder / "server.properties", folder / "server.log"
        self.process = None
        folder.mkdir(parents=True)
        properties = properties | {"log.dirs": folder / "data"}
        self._properties.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))

    def format(self, cluster_id):
        self._run("kafka.tools.StorageTool", "format", f"--cluster-id={cluster_id}", "-c", self._properties)

    def start(self):
        self._run("kafka.Kafka", self._properties)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def _run(self, *arguments):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen([*self._java, *arguments], stdout=log, stderr=log)


class ApacheKafka:
    def __init__(self, folder, version=VERSIONS[0], size=1, properties=None):
        jars = classpath(f"org.apache.kafka:kafka_2.13:{version}", "org.slf4j:slf4j-simple:1.7.36")
        ports, controllers = (chosen := free_ports(2 * size))[:size], chosen[size:]
        self.address = ",".join(f"127.0.0.1:{port}" for port in ports)
        common = {
            "process.roles": "broker,controller",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": ",".join(f"{n}@127.0.0.1:{port}" for n, port in enumerate(controllers)),
            "offsets.topic.replication.factor": size,
            "offsets.topic.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
        } | (properties or {})
        self.nodes = [
            Node(
                folder / f"node-{n}",
                [*_JAVA, "-cp", jars],
                common | {"node.id": n, "listeners": f"PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{other}"},
            )
            for n, (port, other) in enumerate(zip(ports, controllers, strict=True))
        ]
        try:
            self._start()
        except BaseException:
            self.close()
            raise

    def _start(self):
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        for node in self.nodes:
            node.format(cluster_id)
        for node in self.nodes:
            assert node.process.wait() == 0, node.log.read_text()[-3000:]
            node.start()
        admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
        eventually(lambda: self._brokers(admin) == len(self.nodes), 120, "the brokers", every=0.2)

    def _brokers(self, admin):
        for node in self.nodes:
            assert node.process.poll() is None, node.log.read_text()[-3000:]
        try:
            return len(admin.list_topics(timeout=1).brokers)
        except KafkaException:
            return 0

    def close(self):
        for node in self.nodes:
            node.kill()
