"""Questions and changes to a cluster, through librdkafka.

Questions go through consumers that read nothing. After an outage, the admin client's requests for offsets can fail for
good, or abort the process.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, Consumer, KafkaException, TopicPartition
from confluent_kafka import KafkaError as Code
from confluent_kafka.admin import AdminClient, ConfigResource, NewPartitions, NewTopic, ResourceType

from consumers.kafka.adapter import QUESTION_SECONDS, Adapter
from consumers.kafka.librdkafka.clients import Clients
from consumers.kafka.librdkafka.member import LibrdkafkaMember
from consumers.kafka.librdkafka.producer import LibrdkafkaProducer
from consumers.kafka.librdkafka.reader import CONFIG, NO_GROUP, LibrdkafkaReader
from consumers.kafka.membership import Member, OnChange
from consumers.kafka.port import Bounds, KafkaError, Partition, Reader, Unavailable
from consumers.kafka.settings import KafkaSettings
from consumers.kafka.writer import Producer


class LibrdkafkaCluster(Adapter):
    def __init__(self, settings: KafkaSettings) -> None:
        super().__init__(settings)
        self._clients = Clients(settings)
        self._askers = {NO_GROUP: self._clients.open(Consumer, CONFIG)}  # by group; this one checks the properties

    def partitions(self, topic: str) -> int | None:
        with self._asking(f"cannot look up the topic {topic}") as asker:
            found = asker.list_topics(topic, QUESTION_SECONDS).topics[topic]
            _check([found], but=Code.UNKNOWN_TOPIC_OR_PART)
        return len(found.partitions) or None

    def bounds(self, partitions: Collection[Partition]) -> dict[Partition, Bounds]:
        def offsets(side: int) -> dict[Partition, int]:
            with self._asking("cannot list offsets") as asker:  # Kafka takes the two ends as special times
                found = asker.offsets_for_times([TopicPartition(*each, side) for each in partitions], QUESTION_SECONDS)
                _check(found)
            if any(each.offset < 0 for each in found):
                raise Unavailable("cannot list offsets: a partition has no leader")
            return _by_partition(found)

        if not partitions:
            return {}
        starts, ends = offsets(OFFSET_BEGINNING), offsets(OFFSET_END)
        return {partition: Bounds(starts[partition], ends[partition]) for partition in partitions}

    def committed(self, group: str, partitions: Collection[Partition]) -> dict[Partition, int]:
        if not partitions:
            return {}
        with self._asking(f"cannot read the offsets of the group {group}", group) as asker:
            found = asker.committed([TopicPartition(*each) for each in partitions], QUESTION_SECONDS)
            _check(found, but=Code.UNKNOWN_TOPIC_OR_PART)
        return _by_partition(found)

    def reader(self) -> Reader:
        return LibrdkafkaReader(self._clients)

    def close(self) -> None:
        while self._askers:
            self._askers.popitem()[1].close()

    def _nodes(self) -> tuple[int, Collection[int]]:
        with self._asking("cannot describe the cluster") as asker:
            found = asker.list_topics(timeout=QUESTION_SECONDS)
        return found.controller_id, found.brokers

    def _create_topic(self, topic: str, partitions: int, config: Mapping[str, str]) -> None:
        new = [NewTopic(topic, partitions, config=dict(config))]
        self._administer(f"cannot create the topic {topic}", AdminClient.create_topics, new, Code.TOPIC_ALREADY_EXISTS)

    def _create_by_use(self, topic: str) -> None:
        with self._clients.translating(f"cannot create the topic {topic}"):
            self._clients.open(AdminClient, {"allow.auto.create.topics": True}).list_topics(topic, QUESTION_SECONDS)

    def _add_partitions(self, topic: str, total: int) -> None:
        new = [NewPartitions(topic, total)]
        self._administer(
            f"cannot add partitions to {topic}", AdminClient.create_partitions, new, Code.INVALID_PARTITIONS
        )

    def _topic_config(self, topic: str) -> dict[str, str]:
        wanted = [ConfigResource(ResourceType.TOPIC, topic)]
        found = self._administer(f"cannot describe {topic}", AdminClient.describe_configs, wanted)
        return {name: entry.value for name, entry in found.items()}

    def _producer(self) -> Producer:
        return LibrdkafkaProducer(self._clients)

    def _member(self, group: str, topic: str, on_change: OnChange) -> Member:
        return LibrdkafkaMember(self._clients, self.settings, group, topic, on_change)

    @contextmanager
    def _asking(self, subject: str, group: str = NO_GROUP) -> Iterator[Any]:
        """A consumer that has failed is replaced, so that nothing it remembers can make it fail again."""
        if group not in self._askers:
            self._askers[group] = self._clients.open(Consumer, CONFIG | {"group.id": group})
        asker = self._askers[group]
        try:
            yield asker
        except KafkaException as error:
            asker.consume(1000, 0)  # its errors
            self._askers.pop(group).close()
            self._clients.check()
            raise self._clients.translated(error.args[0], subject) from None
        asker.consume(1000, 0)
        with suppress(KafkaError):  # a refusal that an answer has followed must not be blamed for a later outage
            self._clients.check()

    def _administer(
        self, subject: str, request: Callable[..., Mapping[Any, Future[Any]]], items: list[Any], harmless: int = 0
    ) -> Any:
        """`harmless` is the error that means another worker was quicker."""
        admin = self._clients.open(AdminClient, {})
        try:
            [answer] = request(admin, items, request_timeout=QUESTION_SECONDS).values()
            return answer.result()
        except KafkaException as error:
            if error.args[0].code() != harmless:
                raise self._clients.translated(error.args[0], subject) from None
        return None


def _check(answers: Collection[Any], but: int = 0) -> None:
    for answer in answers:
        if answer.error is not None and answer.error.code() != but:
            raise KafkaException(answer.error)


def _by_partition(answers: Collection[TopicPartition]) -> dict[Partition, int]:
    return {Partition(each.topic, each.partition): each.offset for each in answers if each.offset >= 0}
