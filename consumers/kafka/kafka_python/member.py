"""Takes part in a group with kafka-python."""

from collections.abc import Collection, Mapping

from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition, errors

from consumers.kafka.adapter import group_timing
from consumers.kafka.kafka_python.clients import Clients
from consumers.kafka.membership import POLL_SECONDS, OnChange, commit_failed
from consumers.kafka.settings import KafkaSettings

JOIN_POLL_MS = 500  # a join that ends between two polls is made again, so these are few
PATIENCE_MS = 1500


class KafkaPythonMember(ConsumerRebalanceListener):
    def __init__(self, clients: Clients, settings: KafkaSettings, group: str, topic: str, on_change: OnChange) -> None:
        self._clients, self._group, self._topic, self._on_change = clients, group, topic, on_change
        self._joined = False
        config = {"group_id": group, "enable_auto_commit": False, **group_timing(settings)}
        self._consumer = clients.open(KafkaConsumer, config)
        self._consumer.subscribe([topic], listener=self)
        self._knows_topic = False

    def poll(self) -> None:
        with self._clients.translating(f"cannot join the group {self._group}"):
            if not self._knows_topic:  # a leader that joined without knowing would assign nothing
                self._consumer.partitions_for_topic(self._topic)
                self._knows_topic = True
            self._consumer.poll(POLL_SECONDS * 1000 if self._joined else JOIN_POLL_MS)

    def commit(self, offsets: Mapping[int, int]) -> None:
        positions = {
            TopicPartition(self._topic, number): OffsetAndMetadata(at, "", -1) for number, at in offsets.items()
        }
        try:
            self._consumer.commit(positions, timeout_ms=PATIENCE_MS)
        except errors.KafkaError as error:
            commit_failed(self._clients.translated(error))

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=PATIENCE_MS)

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        for partition in assigned:
            self._consumer.seek(partition, 0)  # or it would ask the broker for a position that it never uses
        self._joined = True
        self._on_change(partition.partition for partition in assigned)

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        """Also called for lost partitions."""
        self._joined = False
        self._on_change(())
        # A join for added partitions is otherwise forgotten half-way, if a poll times out during it.
        self._consumer._coordinator.request_rejoin()
