"""What the two adapters do alike."""

import re
import time
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

from consumers.kafka.membership import BackgroundMembership, Member, OnChange
from consumers.kafka.port import Answer, Cluster, KafkaError, Partition, Reader, Retention, Unavailable, Writer
from consumers.kafka.reader import RenewingReader
from consumers.kafka.settings import KafkaSettings
from consumers.kafka.writer import RenewingWriter

QUESTION_SECONDS = 5
BROKER_DEFAULT = -1  # for a count of partitions or replicas
BATCH_BYTES = 256 * 1024  # far enough below a broker's usual limit of 1 MB
LARGEST_RECORD = 64 * 2**20  # that a client will send, so that the broker's limit decides

COMMON_TUNING = {"client.id": "streamml", "reconnect.backoff.max.ms": 1000}
PRODUCER_TUNING = {"linger.ms": 1, "batch.size": BATCH_BYTES, "delivery.timeout.ms": 60_000}
FETCH_WAIT_MS = 500  # a broker answers as soon as it has records, and needs this long for those in tiered storage
METADATA_AGE_MS = 5000  # added partitions are noticed this soon


class Adapter(Cluster):
    """The part of a `Cluster` that is the same for any client."""

    # Each client has its own classes. The last three are made with an instance of the first.
    clients_class: Callable[[KafkaSettings], Any]
    reader_class: Callable[[Any], Reader]
    producer_class: Callable[[Any], Writer]
    member_class: Callable[[Any, KafkaSettings, str, str, OnChange], Member]

    def __init__(self, settings: KafkaSettings) -> None:
        self.settings, self._clients = settings, self.clients_class(settings)
        self._background: tuple[ThreadPoolExecutor, Adapter] | None = None

    def create(
        self, topic: str, partitions: int | None, config: Mapping[str, str], replicas: int | None = None
    ) -> bool:
        present = self.partitions(topic)
        if present is None:
            if self._is_managed():
                with _waiting_for_brokers("fenced"):
                    self._create_topic(topic, partitions or BROKER_DEFAULT, replicas or BROKER_DEFAULT, config)
            else:
                self._create_by_use(topic)
            self._await_partitions(topic, 1)
        elif partitions and partitions > present:
            if not self._is_managed():
                raise KafkaError(f"cannot add partitions to {topic}: the broker takes no admin requests")
            with _waiting_for_brokers("replication factor|fenced"):  # the topic's own, so they were there before
                self._add_partitions(topic, partitions)
            self._await_partitions(topic, partitions)
        return present is None

    def retention(self, topic: str) -> Retention | None:
        try:
            config = self._topic_config(topic) if self._is_managed() else {}
        except Unavailable:
            raise
        except KafkaError:
            return None
        if "retention.ms" not in config:
            return None
        policy = config.get("cleanup.policy", "delete")
        limits = (int(config.get(name, -1)) for name in ("retention.ms", "retention.bytes"))
        milliseconds, size = (limit if limit >= 0 and "delete" in policy else None for limit in limits)
        return Retention(milliseconds, size, "compact" in policy)

    def committed(self, group: str, partitions: Collection[Partition]) -> dict[Partition, int]:
        return {partition: offset for partition, (offset, _) in self._commits(group, partitions).items()}

    def committed_notes(self, group: str, partitions: Collection[Partition]) -> set[str]:
        return {note.rstrip("\0") for _, note in self._commits(group, partitions).values() if note} - {""}

    def later(self, question: Callable[[Cluster], Answer]) -> Future[Answer]:
        self._background = self._background or (ThreadPoolExecutor(1, "questions"), type(self)(self.settings))
        thread, twin = self._background
        return thread.submit(question, twin)

    def reader(self) -> Reader:
        return RenewingReader(self, partial(self.reader_class, self._clients))

    def writer(self) -> Writer:
        return RenewingWriter(partial(self.producer_class, self._clients))

    def join(self, group: str, topic: str) -> BackgroundMembership:
        new_member = partial(self.member_class, self._clients, self.settings, group, topic)
        return BackgroundMembership(new_member, self.settings.max_poll_interval_ms / 1000)

    def close(self) -> None:
        background, self._background = self._background, None
        if background:
            thread, twin = background
            thread.submit(twin.close)
            thread.shutdown(wait=False)
        self._disconnect()

    def _await_partitions(self, topic: str, count: int) -> None:
        """Brokers learn of a change a moment after the controller has made it."""
        deadline = time.monotonic() + QUESTION_SECONDS
        while (self.partitions(topic) or 0) < count:
            if time.monotonic() > deadline:
                raise Unavailable(f"the brokers do not show the new partitions of {topic} yet")
            time.sleep(0.05)

    @abstractmethod
    def _commits(self, group: str, partitions: Collection[Partition]) -> dict[Partition, tuple[int, str | None]]:
        """Offsets with their notes."""

    @abstractmethod
    def _is_managed(self) -> bool:
        """Whether it takes admin requests, which librdkafka's mock cluster does not."""

    @abstractmethod
    def _create_topic(self, topic: str, partitions: int, replicas: int, config: Mapping[str, str]) -> None:
        """It is no error if another worker was quicker."""

    @abstractmethod
    def _create_by_use(self, topic: str) -> None: ...

    @abstractmethod
    def _add_partitions(self, topic: str, total: int) -> None: ...

    @abstractmethod
    def _topic_config(self, topic: str) -> dict[str, str]: ...

    @abstractmethod
    def _disconnect(self) -> None: ...


@contextmanager
def _waiting_for_brokers(words: str) -> Iterator[None]:
    """Kafka has one code for too many replicas, whether brokers are restarting or absent. Only its words differ."""
    try:
        yield
    except KafkaError as error:
        if re.search(words, str(error)):
            raise Unavailable(str(error)) from None
        raise


def needs_write(topic: str) -> str:
    return f"Write on the topic {topic} (and before Kafka 2.8, IdempotentWrite on the cluster)"


def refused_session_timeout(settings: KafkaSettings) -> KafkaError:
    return KafkaError(
        f"the brokers refuse --session-timeout-ms {settings.session_timeout_ms}: it must be between their "
        "group.min.session.timeout.ms and group.max.session.timeout.ms, which are usually 6000 and 1800000"
    )


def group_timing(settings: KafkaSettings) -> dict[str, int]:
    """A rebalance is noticed at the next heartbeat, so they are frequent."""
    return {
        "session.timeout.ms": settings.session_timeout_ms,
        "heartbeat.interval.ms": min(1000, settings.session_timeout_ms // 5),
        "max.poll.interval.ms": settings.max_poll_interval_ms,
    }
