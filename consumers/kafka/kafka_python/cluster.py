"""Questions and changes to a cluster, through kafka-python's admin client."""

import time
from collections.abc import Callable, Collection, Mapping
from contextlib import closing, suppress
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaProducer, TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.protocol.consumer import OffsetSpec

from consumers.kafka.adapter import QUESTION_SECONDS, Adapter
from consumers.kafka.kafka_python.clients import Clients
from consumers.kafka.kafka_python.member import KafkaPythonMember
from consumers.kafka.kafka_python.producer import KafkaPythonProducer
from consumers.kafka.kafka_python.reader import KafkaPythonReader
from consumers.kafka.membership import Member, OnChange
from consumers.kafka.port import Bounds, Partition, Reader, Unavailable
from consumers.kafka.settings import KafkaSettings
from consumers.kafka.writer import Producer

Answer = TypeVar("Answer")


class KafkaPythonCluster(Adapter):
    def __init__(self, settings: KafkaSettings) -> None:
        super().__init__(settings)
        self._clients = Clients(settings)
        self._admin: Any = None

    def partitions(self, topic: str) -> int | None:
        def count(admin: Any) -> int | None:
            [found] = admin.describe_topics([topic])
            error = errors.for_code(found["error_code"])
            if error not in (errors.NoError, errors.UnknownTopicOrPartitionError):
                raise error()
            return len(found["partitions"]) or None

        return self._ask(f"cannot look up the topic {topic}", count)

    def bounds(self, partitions: Collection[Partition]) -> dict[Partition, Bounds]:
        def offsets(side: OffsetSpec) -> dict[Any, Any]:
            wanted = {TopicPartition(*partition): side for partition in partitions}
            return self._ask(
                "cannot list offsets", lambda admin: admin.list_partition_offsets(wanted, "read_committed")
            )

        starts, ends = offsets(OffsetSpec.EARLIEST), offsets(OffsetSpec.LATEST)
        return {partition: Bounds(starts[partition].offset, ends[partition].offset) for partition in partitions}

    def committed(self, group: str, partitions: Collection[Partition]) -> dict[Partition, int]:
        wanted = {group: [TopicPartition(*partition) for partition in partitions]}
        found = self._ask(
            f"cannot read the offsets of the group {group}", lambda admin: admin.list_group_offsets(wanted)
        )
        return {Partition(*partition): at.offset for partition, at in found[group].items() if at.offset >= 0}

    def reader(self) -> Reader:
        return KafkaPythonReader(self._clients)

    def close(self) -> None:
        admin, self._admin = self._admin, None
        if admin:
            admin.close()

    def _nodes(self) -> tuple[int, Collection[int]]:
        found = self._ask("cannot describe the cluster", KafkaAdminClient.describe_cluster)
        return found["controller_id"], [broker["broker_id"] for broker in found["brokers"]]

    def _create_topic(self, topic: str, partitions: int, config: Mapping[str, str]) -> None:
        def create(admin: Any) -> None:
            with suppress(errors.TopicAlreadyExistsError):
                admin.create_topics({topic: {"num_partitions": partitions, "configs": dict(config)}})

        self._ask(f"cannot create the topic {topic}", create)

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
            with suppress(errors.InvalidPartitionsError):  # another worker was quicker
                admin.create_partitions({topic: total})

        self._ask(f"cannot add partitions to {topic}", add)

    def _topic_config(self, topic: str) -> dict[str, str]:
        wanted = [ConfigResource(ConfigResourceType.TOPIC, topic)]
        found = self._ask(f"cannot describe {topic}", lambda admin: admin.describe_configs(wanted, config_filter="all"))
        return {name: entry["value"] for name, entry in found["topic"][topic].items()}

    def _producer(self) -> Producer:
        return KafkaPythonProducer(self._clients)

    def _member(self, group: str, topic: str, on_change: OnChange) -> Member:
        return KafkaPythonMember(self._clients, self.settings, group, topic, on_change)

    def _ask(self, subject: str, question: Callable[[Any], Answer]) -> Answer:
        """The admin client does not retry, and remembers a coordinator that has moved, so each try gets a new one."""
        deadline = time.monotonic() + QUESTION_SECONDS / 2
        while True:
            try:
                if self._admin is None:
                    self._admin = self._clients.open(KafkaAdminClient, {"request_timeout_ms": QUESTION_SECONDS * 1000})
                with self._clients.translating(subject):
                    return question(self._admin)
            except Unavailable:
                self.close()
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.25)
