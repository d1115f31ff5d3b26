"""What the two adapters do alike."""

import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from functools import partial

from consumers.kafka.membership import BackgroundMembership, Member, OnChange
from consumers.kafka.port import KafkaError, Membership, Retention, Unavailable, Writer
from consumers.kafka.settings import KafkaSettings
from consumers.kafka.writer import Producer, RenewingWriter

QUESTION_SECONDS = 5
ELECTING = -1  # the controller's id while there is none
BATCH_BYTES = 256 * 1024  # far enough below a broker's usual limit of 1 MB

COMMON_TUNING = {"client.id": "streamml", "reconnect.backoff.max.ms": 1000}
PRODUCER_TUNING = {"linger.ms": 1, "batch.size": BATCH_BYTES, "delivery.timeout.ms": 60_000}
FETCH_WAIT_MS = 10  # a partition that is started, or drained, waits this long for its first fetch
METADATA_AGE_MS = 5000  # added partitions are noticed this soon


class Adapter(ABC):
    """The part of a `Cluster` that is the same for any client."""

    def __init__(self, settings: KafkaSettings) -> None:
        self.settings = settings

    def create(self, topic: str, partitions: int | None, config: Mapping[str, str]) -> None:
        present = self.partitions(topic)
        if present is None:
            if self._is_managed():
                self._create_topic(topic, partitions or -1, config)
            else:
                self._create_by_use(topic)
            self._await_partitions(topic, 1)
        elif partitions and partitions > present:
            if not self._is_managed():
                raise KafkaError(f"cannot add partitions to {topic}: the broker takes no admin requests")
            self._add_partitions(topic, partitions)
            self._await_partitions(topic, partitions)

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

    def writer(self) -> Writer:
        return RenewingWriter(self._producer)

    def join(self, group: str, topic: str) -> Membership:
        return BackgroundMembership(partial(self._member, group, topic), self.settings.max_poll_interval_ms / 1000)

    def _is_managed(self) -> bool:
        """librdkafka's mock cluster takes no admin requests, and names a controller that does not exist."""
        controller, brokers = self._nodes()
        return controller in brokers or controller == ELECTING

    def _await_partitions(self, topic: str, count: int) -> None:
        """Brokers learn of a change a moment after the controller has made it."""
        deadline = time.monotonic() + QUESTION_SECONDS
        while (self.partitions(topic) or 0) < count:
            if time.monotonic() > deadline:
                raise Unavailable(f"the brokers do not show the new partitions of {topic} yet")
            time.sleep(0.05)

    @abstractmethod
    def partitions(self, topic: str) -> int | None: ...

    @abstractmethod
    def _nodes(self) -> tuple[int, Collection[int]]:
        """The ids of the controller and of all brokers."""

    @abstractmethod
    def _create_topic(self, topic: str, partitions: int, config: Mapping[str, str]) -> None:
        """-1 partitions are the broker's default. It is no error if another worker was quicker."""

    @abstractmethod
    def _create_by_use(self, topic: str) -> None: ...

    @abstractmethod
    def _add_partitions(self, topic: str, total: int) -> None: ...

    @abstractmethod
    def _topic_config(self, topic: str) -> dict[str, str]: ...

    @abstractmethod
    def _producer(self) -> Producer: ...

    @abstractmethod
    def _member(self, group: str, topic: str, on_change: OnChange) -> Member: ...


def group_timing(settings: KafkaSettings) -> dict[str, int]:
    """A rebalance is noticed at the next heartbeat, so they are frequent."""
    return {
        "session.timeout.ms": settings.session_timeout_ms,
        "heartbeat.interval.ms": min(1000, settings.session_timeout_ms // 5),
        "max.poll.interval.ms": settings.max_poll_interval_ms,
    }
