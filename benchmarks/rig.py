"""Apache Kafka and workers in processes of their own, with a producer and a reader of predictions in this one."""

import atexit
import os
import re
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from subprocess import Popen
from tempfile import TemporaryDirectory
from uuid import uuid4

import orjson
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.timing import STREAMML, Cost, environment
from tests.apache.cluster import ApacheKafka, free_ports

HOST = "127.0.0.1"
PATIENCE_SECONDS = 120
_TOPICS = "documents", "feedback", "predictions", "dead-letters"


def metric(port: int, name: str) -> float:
    """One of a worker's figures for Prometheus; 0 until it listens."""
    with suppress(ConnectionError), closing(HTTPConnection(HOST, port)) as connection:
        connection.request("GET", "/metrics")
        families = text_string_to_metric_families(connection.getresponse().read().decode())
        return {sample.name: sample.value for family in families for sample in family.samples}[f"streamml_{name}"]
    return 0


def _cpu_seconds(process: Popen) -> float:
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


class Rig:
    def __init__(self, stack: ExitStack, folder: Path, kafka: ApacheKafka, partitions: int) -> None:
        self.partitions, self.address = partitions, kafka.relayed_address if kafka.network.delay else kafka.address
        self._stack, self._folder, self._log = stack, folder, folder / "log.txt"
        self._workers: list[Popen] = []
        self._sent, self.group = 0, f"bench-{uuid4().hex[:8]}"
        stack.callback(_delete_topics, kafka)
        kafka.ask(AdminClient.create_topics, [NewTopic(topic, partitions) for topic in _TOPICS])
        common = {"bootstrap.servers": kafka.address, "socket.nagle.disable": True, "log_level": 0}
        # Not idempotent: such a producer spins while it waits for an answer, and so takes a core from what is measured.
        # One request at a time: a broker answers them in turn, so more would queue up whenever replication is slow.
        writing = {"max.in.flight": 1, "batch.size": 2**18, "queue.buffering.max.messages": 0}
        self._producer = Producer(common | writing)
        reading = {"group.id": "reader", "enable.auto.commit": False, "fetch.queue.backoff.ms": 10}
        self._consumer = stack.enter_context(closing(Consumer(common | reading)))
        self._consumer.assign(
            [TopicPartition("predictions", number, OFFSET_BEGINNING) for number in range(self.partitions)]
        )

    def serve(self, client: str, *options: object, workers: int = 1, patience: float = PATIENCE_SECONDS) -> list[int]:
        """Start workers and wait until they share the partitions. Gives their HTTP ports."""
        ports = free_ports(workers)
        for port in ports:
            own = "--group", self.group, "--state-dir", self._folder / f"state-{port}", "--http-port", port
            self.start(*STREAMML, "serve", "--bootstrap-servers", self.address, "--client", client, *own, *options)
        self._until(
            lambda: all(metric(port, "partitions") == self.partitions / workers for port in ports), 0.2, patience
        )
        return ports

    def start(self, *arguments: object) -> None:
        """Start a Python process that answers documents."""
        self._workers.append(self.spawn(*arguments))

    def drain(self, documents: Sequence[bytes], id_of: Callable[[bytes], int] | None = None) -> Cost:
        """Pause the workers while a backlog is written, and time them from there until every prediction is read."""
        self._signal(signal.SIGSTOP)
        for document in documents:
            self._send(document)
        if self._producer.flush(PATIENCE_SECONDS):
            raise self.failure("the broker did not take the backlog")
        answers: list[bytes] = []
        cpu, wall = sum(map(_cpu_seconds, self._workers)), time.perf_counter()
        self._signal(signal.SIGCONT)
        self._until(lambda: self._read_into(answers, 0.005) >= len(documents))
        cost = Cost(sum(map(_cpu_seconds, self._workers)) - cpu, time.perf_counter() - wall)
        if sorted(map(id_of or _id, answers)) != sorted(map(id_of or _id, documents)):
            raise self.failure("the predictions do not answer the documents one for one")
        return cost

    def latencies(self, documents: Sequence[bytes], per_second: int, first_id: int = 0) -> list[float]:
        """Seconds from when each document is due until its prediction is read. Ids count up from `first_id`."""
        started, first = time.perf_counter(), self._sent
        waits: dict[int, float] = {}

        def step() -> bool:
            due = int((time.perf_counter() - started) * per_second) + 1
            for document in documents[self._sent - first : due]:
                self._send(document)
            answers: list[bytes] = []
            self._read_into(answers, 0.001)
            now = time.perf_counter() - started
            for row in (_id(answer) - first_id for answer in answers):
                if row >= 0:
                    waits.setdefault(row, now - row / per_second)
            return len(waits) == len(documents)

        self._until(step)
        return list(waits.values())

    def peak_megabytes(self) -> float:
        """The most memory that any worker has held since it started."""
        statuses = "".join(Path(f"/proc/{worker.pid}/status").read_text() for worker in self._workers)
        return max(map(int, re.findall(r"VmHWM:\s*(\d+)", statuses))) / 2**10

    def _send(self, document: bytes) -> None:
        self._producer.produce("documents", document, partition=self._sent % self.partitions)
        self._sent += 1

    def _read_into(self, answers: list[bytes], seconds: float) -> int:
        answers += [record.value() or b"" for record in self._consumer.consume(10_000, seconds) if not record.error()]
        return len(answers)

    def _signal(self, number: int) -> None:
        for worker in self._workers:
            worker.send_signal(number)

    def spawn(self, *arguments: object) -> Popen:
        with self._log.open("a") as log:
            command = [sys.executable, *map(str, arguments)]
            process = Popen(command, stdout=log, stderr=log, text=True, env=environment())
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def _until(self, done: Callable[[], bool], pause: float = 0, patience: float = PATIENCE_SECONDS) -> None:
        deadline = time.monotonic() + patience
        while not done():
            if any(worker.poll() is not None for worker in self._workers):
                raise self.failure("a worker ended")
            if time.monotonic() > deadline:
                raise self.failure(f"the workers were not done in {patience:.0f} s")
            time.sleep(pause)

    def failure(self, what: str) -> RuntimeError:
        return RuntimeError(f"{what}:\n{self._log.read_text()[-3000:]}")


def _id(message: bytes) -> int:
    return orjson.loads(message)["id"]


def _delete_topics(kafka: ApacheKafka) -> None:
    kafka.delete_topics([topic for topic in kafka.metadata().topics if not topic.startswith("__")])


class _Clusters:
    """Keeps the latest cluster running, so that its Java is warm for the next measurement."""

    def __init__(self) -> None:
        self._stack, self._kafka = ExitStack(), None
        atexit.register(self._stack.close)

    def of(self, brokers: int) -> ApacheKafka:
        if self._kafka is None or len(self._kafka.nodes) != brokers:
            self._stack.close()
            folder = Path(self._stack.enter_context(TemporaryDirectory()))
            usual = {"num.network.threads": 3, "num.io.threads": 8, "auto.create.topics.enable": "false"}
            self._kafka = self._stack.enter_context(closing(ApacheKafka(folder, size=brokers, properties=usual)))
        return self._kafka


_clusters = _Clusters()


@contextmanager
def new_rig(partitions: int = 8, brokers: int = 1, delay: float = 0) -> Iterator[Rig]:
    """`delay` is the seconds that are added to each round trip between a worker and a broker."""
    kafka = _clusters.of(brokers)
    kafka.network.delay = delay
    with TemporaryDirectory() as folder, ExitStack() as stack:
        yield Rig(stack, Path(folder), kafka, partitions)
