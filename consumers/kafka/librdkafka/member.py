"""Takes part in a group with librdkafka."""

from collections.abc import Mapping
from typing import Any

from confluent_kafka import OFFSET_END, Consumer, KafkaException, TopicPartition
from confluent_kafka import KafkaError as Code

from consumers.kafka.adapter import group_timing, refused_session_timeout
from consumers.kafka.librdkafka.clients import Clients
from consumers.kafka.membership import POLL_SECONDS, OnChange, commit_failed
from consumers.kafka.port import KafkaError, Unavailable
from consumers.kafka.settings import KafkaSettings


class LibrdkafkaMember:
    def __init__(self, clients: Clients, settings: KafkaSettings, group: str, topic: str, on_change: OnChange) -> None:
        self._clients, self._topic, self._on_change = clients, topic, on_change
        self._settings = settings
        self._subject, self._needs = f"cannot join the group {group}", f"Read on the group {group}"
        config = {
            "group.id": group,
            "group.protocol": "classic",
            "enable.auto.commit": False,
            "on_commit": self._committed,
            **group_timing(settings),
        }
        self._consumer = clients.open(Consumer, config)
        self._consumer.subscribe([topic], on_assign=self._assigned, on_revoke=self._revoked)  # lost ones too

    def poll(self) -> None:
        with self._clients.translating(self._subject):
            event = self._consumer.poll(POLL_SECONDS)
        if event is not None and (error := event.error()):
            if error.code() == Code._FATAL:
                raise KafkaError(f"{self._subject}: {error.str()}")
            if error.code() == Code.INVALID_SESSION_TIMEOUT:
                raise refused_session_timeout(self._settings)
            if not isinstance(failure := self._clients.translated(error, self._subject, self._needs), Unavailable):
                raise failure

    def commit(self, offsets: Mapping[int, int], note: str) -> None:
        try:
            self._consumer.commit(offsets=[TopicPartition(self._topic, *entry, note) for entry in offsets.items()])
        except KafkaException as error:
            self._committed(error.args[0], [])

    def close(self) -> None:
        with self._clients.translating(self._subject):
            self._consumer.close()

    def _assigned(self, consumer: Any, partitions: list[TopicPartition]) -> None:
        consumer.assign([TopicPartition(self._topic, each.partition, OFFSET_END) for each in partitions])
        consumer.pause(partitions)
        self._on_change(each.partition for each in partitions)

    def _revoked(self, consumer: Any, partitions: list[TopicPartition]) -> None:
        self._on_change(())

    def _committed(self, error: Code | None, partitions: list[TopicPartition]) -> None:
        if error := error or next((each.error for each in partitions if each.error), None):
            commit_failed(self._clients.translated(error, needs=self._needs))
