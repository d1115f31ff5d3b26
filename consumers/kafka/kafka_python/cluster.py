"""Questions and changes to a cluster, through kafka-python's admin client."""

import time
from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from typing import Any

from kafka import KafkaAdminClient, KafkaProducer, TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.protocol.api_key import ApiKey
from kafka.protocol.consumer import OffsetSpec

from consumers.kafka.adapter import QUESTION_SECONDS, Adapter
from consumers.kafka.kafka_python.clients import Clients
from consumers.kafka.kafka_python.member import KafkaPythonMember
from consumers.kafka.kafka_python.producer import KafkaPythonProducer
from consumers.kafka.kafka_python.reader import KafkaPythonReader
from consumers.kafka.port import Answer, Bounds, Partition, Unavailable


class KafkaPythonCluster(Adapter):
    clients_class, reader_class = Clients, KafkaPythonReader
    producer_class, member_class = KafkaPythonProducer, KafkaPythonMember
    _admin: Any = None

    def partitions(self, topic: str) -> int | None:
        def count(admin: Any) -> int | None:
            [found] = admin.describe_topics([topic])
            _check(found["error_code"], but=errors.UnknownTopicOrPartitionError)
            return len(found["partitions"]) or None

        return self._ask(f"cannot look up the topic {topic}", count, f"Describe on the topic {topic}")

    def bounds(self, partitions: Collection[Partition], *, stable: bool = False) -> dict[Partition, Bounds]:
        def offsets(side: OffsetSpec) -> dict[Any, Any]:
            wanted = {TopicPartition(*partition): side for partition in partitions}
            isolation = "read_committed" if stable else "read_uncommitted"
            return self._ask("cannot list offsets", lambda admin: admin.list_partition_offsets(wanted, isolation))

        starts, ends = offsets(OffsetSpec.EARLIEST), offsets(OffsetSpec.LATEST)
        return {partition: Bounds(starts[partition].offset, ends[partition].offset) for partition in partitions}

    def _commits(self, group: str, partitions: Collection[Partition]) -> dict[Partition, tuple[int, str | None]]:
        wanted = {group: [TopicPartition(*partition) for partition in partitions]}
        found = self._ask(
            f"cannot read the offsets of the group {group}",
            lambda admin: admin.list_group_offsets(wanted),
            f"Read on the group {group}",
        )
        return {Partition(*each): (at.offset, at.metadata) for each, at in found[group].items() if at.offset >= 0}

    def _is_managed(self) -> bool:
        try:
            return ApiKey.CreatePartitions in self._ask("cannot describe the cluster", KafkaAdminClient.api_versions)
        except ValueError:  # it takes requests that are newer than the client
            return True

    def _create_topic(self, topic: str, partitions: int, replicas: int, config: Mapping[str, str]) -> None:
        def create(admin: Any) -> None:
            wanted = {"num_partitions": partitions, "replication_factor": replicas, "configs": dict(config)}
            [answer] = admin.create_topics({topic: wanted}, raise_errors=False)["topics"]
            _check(answer["error_code"], answer.get("error_message"), but=errors.TopicAlreadyExistsError)

        self._ask(f"cannot create the topic {topic}", create, f"Create on the topic {topic}")

    def _create_by_use(self, topic: str) -> None:
        config = {
            "allow_auto_create_topics": True,
            "enable_idempotence": False,
            "max_block_ms": QUESTION_SECONDS * 1000,
        }
        with self._clients.translating(), closing(self._clients.open(KafkaProducer, config)) as producer:
            producer.partitions_for(topic)

    def _add_partitions(self, topic: str, total: int) -> None:
        def add(admin: Any) -> None:
            [answer] = admin.create_partitions({topic: total}, raise_errors=False).results
            _check(answer.error_code, answer.error_message, but=errors.InvalidPartitionsError)  # another was quicker

        self._ask(f"cannot add partitions to {topic}", add, f"Alter on the topic {topic}")

    def _topic_config(self, topic: str) -> dict[str, str]:
        wanted = [ConfigResource(ConfigResourceType.TOPIC, topic)]
        found = self._ask(f"cannot describe {topic}", lambda admin: admin.describe_configs(wanted, config_filter="all"))
        return {name: entry["value"] for name, entry in found["topic"][topic].items()}

    def _disconnect(self) -> None:
        admin, self._admin = self._admin, None
        if admin:
            admin.close()

    def _ask(self, subject: str, question: Callable[[Any], Answer], needs: str = "") -> Answer:
        """The admin client does not retry, and remembers a coordinator that has moved, so each try gets a new one."""
        deadline = time.monotonic() + QUESTION_SECONDS / 2
        while True:
            try:
                if self._admin is None:
                    self._admin = self._clients.open(KafkaAdminClient, {"request_timeout_ms": QUESTION_SECONDS * 1000})
                with self._clients.translating(subject, needs):
                    return question(self._admin)
            except Unavailable:
                self._disconnect()
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.25)


def _check(code: int, words: str | None = None, *, but: type[Exception]) -> None:
    """Raise a broker's error with its own words, which the client would bury in a copy of the whole request."""
    if (error := errors.for_code(code)) not in (errors.NoError, but):
        raise error(words)
