"""Questions and changes to a cluster, through librdkafka.

Questions go through consumers that read nothing. After an outage, the admin client's requests for offsets can fail for
good, or abort the process.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, Consumer, KafkaException, TopicPartition
from confluent_kafka import KafkaError as Code
from confluent_kafka.admin import AdminClient, ConfigResource, NewPartitions, NewTopic, ResourceType

from consumers.kafka.adapter import QUESTION_SECONDS, Adapter
from consumers.kafka.librdkafka.clients import Clients
from consumers.kafka.librdkafka.member import LibrdkafkaMember
from consumers.kafka.librdkafka.producer import LibrdkafkaProducer
from consumers.kafka.librdkafka.reader import CONFIG, LibrdkafkaReader
from consumers.kafka.port import Bounds, Denied, Partition, Unavailable
from consumers.kafka.settings import KafkaSettings

ELECTING = -1  # the controller's id while there is none


class _Asker:
    def __init__(self, clients: Clients, group: str, stable: bool) -> None:
        self.events: list[Code] = []
        self.has_answered = self.group_denied = False
        isolation = "read_committed" if stable else "read_uncommitted"
        own = {"group.id": group, "isolation.level": isolation, "error_cb": self.events.append}
        self.consumer = clients.open(Consumer, CONFIG | own)

    def collect_events(self) -> None:
        """It is told only once that it may not look up its group, perhaps during a question about something else."""
        for message in self.consumer.consume(1000, 0):
            self.group_denied |= message.error().code() == Code.GROUP_AUTHORIZATION_FAILED


class LibrdkafkaCluster(Adapter):
    clients_class, reader_class = Clients, LibrdkafkaReader
    producer_class, member_class = LibrdkafkaProducer, LibrdkafkaMember

    def __init__(self, settings: KafkaSettings) -> None:
        super().__init__(settings)
        usual = self._clients.group, False
        self._askers = {usual: _Asker(self._clients, *usual)}  # opening it checks the properties

    def partitions(self, topic: str) -> int | None:
        with self._asking(f"cannot look up the topic {topic}", f"Describe on the topic {topic}") as asker:
            found = asker.list_topics(topic, QUESTION_SECONDS).topics[topic]
            _check([found], but=Code.UNKNOWN_TOPIC_OR_PART)
        return len(found.partitions) or None

    def bounds(self, partitions: Collection[Partition], *, stable: bool = False) -> dict[Partition, Bounds]:
        def offsets(side: int) -> dict[Partition, int]:
            with self._asking("cannot list offsets", stable=stable) as asker:  # the two ends are special times
                found = asker.offsets_for_times([TopicPartition(*each, side) for each in partitions], QUESTION_SECONDS)
                _check(found)
            if any(each.offset < 0 for each in found):
                raise Unavailable("cannot list offsets: a partition has no leader")
            return {Partition(each.topic, each.partition): each.offset for each in found}

        if not partitions:
            return {}
        starts, ends = offsets(OFFSET_BEGINNING), offsets(OFFSET_END)
        return {partition: Bounds(starts[partition], ends[partition]) for partition in partitions}

    def _commits(self, group: str, partitions: Collection[Partition]) -> dict[Partition, tuple[int, str | None]]:
        if not partitions:
            return {}
        with self._asking(
            f"cannot read the offsets of the group {group}", f"Read on the group {group}", group
        ) as asker:
            found = asker.committed([TopicPartition(*each) for each in partitions], QUESTION_SECONDS)
            _check(found, but=Code.UNKNOWN_TOPIC_OR_PART)
        return {Partition(at.topic, at.partition): (at.offset, _note(at)) for at in found if at.offset >= 0}

    def _is_managed(self) -> bool:
        """The mock cluster names a controller that does not exist."""
        with self._asking("cannot describe the cluster") as asker:
            found = asker.list_topics(timeout=QUESTION_SECONDS)
        return found.controller_id in found.brokers or found.controller_id == ELECTING

    def _create_topic(self, topic: str, partitions: int, replicas: int, config: Mapping[str, str]) -> None:
        with self._clients.translating(f"cannot create the topic {topic}", f"Create on the topic {topic}"):
            new = NewTopic(topic, partitions, replicas, config=dict(config))
            self._administer(AdminClient.create_topics, new, Code.TOPIC_ALREADY_EXISTS)

    def _create_by_use(self, topic: str) -> None:
        with self._clients.translating(f"cannot create the topic {topic}"):
            self._clients.open(AdminClient, {"allow.auto.create.topics": True}).list_topics(topic, QUESTION_SECONDS)

    def _add_partitions(self, topic: str, total: int) -> None:
        with self._clients.translating(f"cannot add partitions to {topic}", f"Alter on the topic {topic}"):
            self._administer(AdminClient.create_partitions, NewPartitions(topic, total), Code.INVALID_PARTITIONS)

    def _topic_config(self, topic: str) -> dict[str, str]:
        with self._clients.translating(f"cannot describe {topic}"):
            found = self._administer(AdminClient.describe_configs, ConfigResource(ResourceType.TOPIC, topic))
        return {name: entry.value for name, entry in found.items()}

    def _disconnect(self) -> None:
        while self._askers:
            self._askers.popitem()[1].consumer.close()

    @contextmanager
    def _asking(self, subject: str, needs: str = "", group: str = "", stable: bool = False) -> Iterator[Any]:
        """A consumer that has failed is replaced, so that nothing it remembers can make it fail again.

        A refused login or certificate is final only for a new one: a broker that is starting may refuse a good login.
        """
        kind = group or self._clients.group, stable
        asker = self._askers[kind] = self._askers.get(kind) or _Asker(self._clients, *kind)
        try:
            yield asker.consumer
        except KafkaException as error:
            asker.collect_events()
            self._askers.pop(kind).consumer.close()
            failure = self._clients.translated(error.args[0], subject, needs)
            if isinstance(failure, Unavailable) and not asker.has_answered:
                failure = next(filter(None, map(self._clients.refusal, asker.events)), failure)
            if group and asker.group_denied:
                failure = Denied(needs)
            raise failure from None
        asker.collect_events()
        asker.events.clear()
        asker.group_denied &= not group
        asker.has_answered = True

    def _administer(self, request: Callable[..., Mapping[Any, Future[Any]]], item: Any, harmless: int = 0) -> Any:
        """`harmless` is the error that means another worker was quicker."""
        admin = self._clients.open(AdminClient, {})
        try:
            [answer] = request(admin, [item], request_timeout=QUESTION_SECONDS).values()
            return answer.result()
        except KafkaException as error:
            if error.args[0].code() != harmless:
                raise
        return None


def _check(answers: Collection[Any], but: int = 0) -> None:
    for answer in answers:
        if answer.error is not None and answer.error.code() != but:
            raise KafkaException(answer.error)


def _note(commit: TopicPartition) -> str | None:
    try:
        return commit.metadata
    except UnicodeDecodeError:  # another program's, which the client reads past the end of
        return None
