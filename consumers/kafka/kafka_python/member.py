"""Takes part in a group with kafka-python."""

import time
from collections.abc import Collection, Mapping
from contextlib import suppress

from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition, errors

from consumers.kafka.adapter import group_timing, refused_session_timeout
from consumers.kafka.kafka_python import repairs
from consumers.kafka.kafka_python.clients import Clients
from consumers.kafka.membership import POLL_SECONDS, OnChange, commit_failed
from consumers.kafka.settings import KafkaSettings

JOIN_POLL_MS = 500  # a join that ends between two polls is made again, so these are few
PATIENCE_MS = 1500
SILENCE_SECONDS = 10  # after which the brokers are looked up again, as they may all have new addresses


class KafkaPythonMember(ConsumerRebalanceListener):
    def __init__(self, clients: Clients, settings: KafkaSettings, group: str, topic: str, on_change: OnChange) -> None:
        self._clients, self._group, self._topic, self._on_change = clients, group, topic, on_change
        self._settings, self._joined, self._heard_at = settings, False, time.monotonic()
        config = {"group_id": group, "enable_auto_commit": False, **group_timing(settings)}
        self._consumer = clients.open(KafkaConsumer, config)
        self._consumer.subscribe([topic], listener=self)
        self._knows_topic, self._needs = False, f"Read on the group {group}"

    def poll(self) -> None:
        with self._clients.translating(f"cannot join the group {self._group}", self._needs):
            if not self._knows_topic:  # a leader that joined without knowing would assign nothing
                self._consumer.partitions_for_topic(self._topic)
                self._knows_topic = True
            if time.monotonic() > self._heard_at + SILENCE_SECONDS:
                with suppress(errors.KafkaTimeoutError):
                    self._consumer.bootstrap(PATIENCE_MS, refresh=True)
                self._heard_at = time.monotonic()
            try:
                self._consumer.poll(POLL_SECONDS * 1000 if self._joined else JOIN_POLL_MS)
            except errors.InvalidSessionTimeoutError:
                raise refused_session_timeout(self._settings) from None

    def commit(self, offsets: Mapping[int, int], note: str) -> None:
        note += "\0"  # confluent-kafka writes one so, and reads past the end of a note that lacks it
        positions = {
            TopicPartition(self._topic, number): OffsetAndMetadata(at, note, -1) for number, at in offsets.items()
        }
        try:
            self._consumer.commit(positions, timeout_ms=PATIENCE_MS)
            self._heard_at = time.monotonic()
        except errors.KafkaError as error:
            commit_failed(self._clients.translated(error, needs=self._needs))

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
        repairs.finish_rejoin(self._consumer)
