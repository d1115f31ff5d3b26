"""Questions and changes to a cluster, through librdkafka's admin client."""

from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any

from confluent_kafka import ConsumerGroupTopicPartitions, IsolationLevel, KafkaException, TopicPartition
from confluent_kafka import KafkaError as Code
from confluent_kafka.admin import AdminClient, ConfigResource, NewPartitions, NewTopic, OffsetSpec, ResourceType

from consumers.kafka.adapter import QUESTION_SECONDS, Adapter
from consumers.kafka.librdkafka.clients import Clients
from consumers.kafka.librdkafka.member import LibrdkafkaMember
from consumers.kafka.librdkafka.producer import LibrdkafkaProducer
from consumers.kafka.librdkafka.reader import LibrdkafkaReader
from consumers.kafka.membership import Member, OnChange
from consumers.kafka.port import Bounds, KafkaError, Partition, Reader
from consumers.kafka.settings import KafkaSettings
from consumers.kafka.writer import Producer

IN_TIME = {"request_timeout": QUESTION_SECONDS}


class LibrdkafkaCluster(Adapter):
    def __init__(self, settings: KafkaSettings) -> None:
        super().__init__(settings)
        self._clients = Clients(settings)
        self._admin = self._clients.open(AdminClient, {})

    def partitions(self, topic: str) -> int | None:
        with self._asking(f"cannot look up the topic {topic}"):
            found = self._admin.list_topics(topic, QUESTION_SECONDS).topics[topic]
            if found.error is not None and found.error.code() != Code.UNKNOWN_TOPIC_OR_PART:
                raise KafkaException(found.error)
            return len(found.partitions) or None

    def bounds(self, partitions: Collection[Partition]) -> dict[Partition, Bounds]:
        def offsets(side: OffsetSpec) -> dict[Partition, int]:
            wanted = {TopicPartition(*partition): side for partition in partitions}
            found = self._admin.list_offsets(wanted, isolation_level=IsolationLevel.READ_COMMITTED, **IN_TIME)
            return {Partition(each.topic, each.partition): answer.result().offset for each, answer in found.items()}

        if not partitions:
            return {}
        with self._asking("cannot list offsets"):
            starts, ends = offsets(OffsetSpec.earliest()), offsets(OffsetSpec.latest())
        return {partition: Bounds(starts[partition], ends[partition]) for partition in partitions}

    def committed(self, group: str, partitions: Collection[Partition]) -> dict[Partition, int]:
        if not partitions:
            return {}
        wanted = ConsumerGroupTopicPartitions(group, [TopicPartition(*partition) for partition in partitions])
        with self._asking(f"cannot read the offsets of the group {group}"):
            found = _only(self._admin.list_consumer_group_offsets([wanted], **IN_TIME)).topic_partitions
            for each in found:
                if each.error is not None and each.error.code() != Code.UNKNOWN_TOPIC_OR_PART:
                    raise KafkaException(each.error)
        return {Partition(each.topic, each.partition): each.offset for each in found if each.offset >= 0}

    def reader(self) -> Reader:
        return LibrdkafkaReader(self._clients)

    def close(self) -> None:
        self._admin = None

    def _nodes(self) -> tuple[int, Collection[int]]:
        with self._asking("cannot describe the cluster"):
            found = self._admin.list_topics(timeout=QUESTION_SECONDS)
        return found.controller_id, found.brokers

    def _create_topic(self, topic: str, partitions: int, config: Mapping[str, str]) -> None:
        with self._asking(f"cannot create the topic {topic}", harmless=Code.TOPIC_ALREADY_EXISTS):
            _only(self._admin.create_topics([NewTopic(topic, partitions, config=dict(config))], **IN_TIME))

    def _create_by_use(self, topic: str) -> None:
        with self._asking(f"cannot create the topic {topic}"):
            self._clients.open(AdminClient, {"allow.auto.create.topics": True}).list_topics(topic, QUESTION_SECONDS)

    def _add_partitions(self, topic: str, total: int) -> None:
        with self._asking(f"cannot add partitions to {topic}", harmless=Code.INVALID_PARTITIONS):
            _only(self._admin.create_partitions([NewPartitions(topic, total)], **IN_TIME))

    def _topic_config(self, topic: str) -> dict[str, str]:
        with self._asking(f"cannot describe {topic}"):
            found = _only(self._admin.describe_configs([ConfigResource(ResourceType.TOPIC, topic)], **IN_TIME))
        return {name: entry.value for name, entry in found.items()}

    def _producer(self) -> Producer:
        return LibrdkafkaProducer(self._clients)

    def _member(self, group: str, topic: str, on_change: OnChange) -> Member:
        return LibrdkafkaMember(self._clients, self.settings, group, topic, on_change)

    @contextmanager
    def _asking(self, subject: str, harmless: int | None = None) -> Iterator[None]:
        """`harmless` is the error that means another worker was quicker."""
        try:
            yield
        except KafkaException as error:
            if error.args[0].code() != harmless:
                self._admin.poll(0)
                self._clients.check()
                raise self._clients.translated(error.args[0], subject) from None
        self._admin.poll(0)
        with suppress(KafkaError):  # a refusal that an answer has followed must not be blamed for a later outage
            self._clients.check()


def _only(answers: Mapping[Any, Future[Any]]) -> Any:
    [answer] = answers.values()
    return answer.result()
