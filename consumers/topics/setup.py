"""Makes the topics that are missing, and refuses those that could lose what the service needs."""

import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from consumers.errors import Halt
from consumers.kafka.port import Cluster, Denied, KafkaError, Partition, Unavailable
from consumers.settings import ServeSettings

log = logging.getLogger(__name__)

_JOURNAL_CONFIG = {"retention.ms": "-1", "retention.bytes": "-1", "cleanup.policy": "delete"}
_NEW_JOURNAL_CONFIG = _JOURNAL_CONFIG | {"max.message.bytes": str(2**20)}  # room for a part of an entry
_DAY_MS = 86_400_000
GRACE_MS = 300_000  # how long after its timestamp a record may still reach its topic


class _Plan(NamedTuple):
    """One way to make a topic. Several are tried in turn, as a small or hosted cluster may refuse the best."""

    config: Mapping[str, str]
    replicas: int | None = None
    drawback: str = ""


_JOURNAL_PLANS = [
    _Plan(_NEW_JOURNAL_CONFIG | {"min.insync.replicas": "2"}, 3),
    _Plan(_NEW_JOURNAL_CONFIG, 3, "has the brokers' own min.insync.replicas"),
    _Plan(_NEW_JOURNAL_CONFIG, 2, "has only two replicas"),
    _Plan(_NEW_JOURNAL_CONFIG, None, "has the brokers' default of replicas, and with one, a lost disk loses the model"),
]
_DEAD_LETTERS_PLANS = [
    _Plan({"max.message.bytes": str(8 * 2**20)}),  # room for a large record and our headers
    _Plan({}, None, "has the brokers' own limit on size, so large dead letters are cut"),
]


class TopicPartitions(NamedTuple):
    """Each topic's partitions. There are none for feedback while the join is off."""

    documents: list[Partition]
    feedback: list[Partition]
    journal: list[Partition]
    predictions: list[Partition]
    dead_letters: list[Partition]


def prepare(cluster: Cluster, settings: ServeSettings) -> TopicPartitions:
    window = settings.join_window_ms
    config = {"retention.ms": str(2 * window + _DAY_MS)} if window > 3 * _DAY_MS else {}
    wanted = {
        settings.documents_topic: ("Read", [_Plan(config)]),
        **({settings.feedback_topic: ("Read", [_Plan(config)])} if window else {}),
        settings.predictions_topic: ("Write", [_Plan({})]),
        settings.dead_letters_topic: ("Write", _DEAD_LETTERS_PLANS),
    }
    found = {topic: _ensure(cluster, topic, None, *needs) for topic, needs in wanted.items()}
    found[settings.journal] = _ensure_journal(cluster, settings.journal, len(found[settings.documents_topic]) or None)
    if topic := settings.review_topic:
        found[topic] = _ensure(cluster, topic, 1, "Write", _review_plans(window))
    if missing := [topic for topic, partitions in found.items() if not partitions]:
        advice = (
            f"; {_journal_needs(settings.journal, settings.documents_topic)}" if settings.journal in missing else ""
        )
        raise Halt(f"the broker would not create every topic, as logged above: create {', '.join(missing)}{advice}")
    if window:
        for topic in (settings.documents_topic, settings.feedback_topic):
            _check_input_retention(cluster, topic, settings)
    documents = found[settings.documents_topic]
    journal = prepare_journal(cluster, settings.journal, len(documents))
    outputs = found[settings.predictions_topic], found[settings.dead_letters_topic]
    return TopicPartitions(documents, found.get(settings.feedback_topic, []), journal, *outputs)


def _review_plans(window_ms: int) -> list[_Plan]:
    """Texts go with the join window, and compaction deletes those that are answered or erased sooner."""
    expiring = {"retention.ms": str(window_ms + GRACE_MS)}
    compacted = {"cleanup.policy": "compact,delete", "segment.ms": "3600000", "max.compaction.lag.ms": "3600000"}
    return [_Plan(expiring | compacted), _Plan(expiring, None, "is not compacted, so it keeps erased texts for longer")]


def prepare_journal(cluster: Cluster, topic: str, count: int) -> list[Partition]:
    partitions = _ensure_journal(cluster, topic, count)
    if len(partitions) < count:
        raise Halt(
            f"the journal {topic} has {len(partitions)} partitions and the broker would not make more: it needs "
            f"{count}, one for each partition of documents, with {_show(_JOURNAL_CONFIG)}"
        )
    retention = cluster.retention(topic)
    if retention is None:
        log.warning("The broker will not say how long it keeps %s, which needs %s", topic, _show(_JOURNAL_CONFIG))
    elif retention.milliseconds is not None or retention.size is not None or retention.compacted:
        raise Halt(f"the journal {topic} may delete what was learned: set {_show(_JOURNAL_CONFIG)} on it")
    return partitions


def refresh(cluster: Cluster, topics: TopicPartitions) -> TopicPartitions:
    """Notice partitions that were added to the inputs, and give the journal as many."""
    documents, feedback = (_grown(cluster, partitions) for partitions in (topics.documents, topics.feedback))
    journal = topics.journal
    if len(journal) < len(documents):
        journal = prepare_journal(cluster, journal[0].topic, len(documents))
    return topics._replace(documents=documents, feedback=feedback, journal=journal)


def _grown(cluster: Cluster, known: list[Partition]) -> list[Partition]:
    if not known:
        return known
    topic = known[0].topic
    if (count := cluster.partitions(topic)) is None:
        raise Unavailable(f"the topic {topic} is gone: if it was deleted, make it again")
    return _numbered(topic, max(count, len(known)))


def _ensure_journal(cluster: Cluster, topic: str, count: int | None) -> list[Partition]:
    return _ensure(cluster, topic, count, "Read and Write", _JOURNAL_PLANS)


def _ensure(cluster: Cluster, topic: str, count: int | None, operation: str, plans: Sequence[_Plan]) -> list[Partition]:
    """`operation` is what the service does to the topic, as access control lists name it."""
    try:
        found = cluster.partitions(topic) or 0
    except Denied:
        raise Denied(f"{operation} on the topic {topic}") from None
    if found < (count or 1) and _create(cluster, topic, count, plans):
        if not (found := cluster.partitions(topic) or 0):
            raise Unavailable(f"the new topic {topic} is not visible yet")
        log.info("The topic %s now has %d partitions", topic, found)
    return _numbered(topic, found)


def _create(cluster: Cluster, topic: str, count: int | None, plans: Sequence[_Plan]) -> bool:
    refusal = None
    for plan in plans:
        try:
            is_new = cluster.create(topic, count, plan.config, plan.replicas)
        except Unavailable:
            raise
        except KafkaError as error:
            refusal = error
        else:
            if refusal and is_new:  # or else another worker made it meanwhile
                log.warning("The topic %s %s. The broker refused more: %s", topic, plan.drawback, refusal)
            return True
    log.warning("Could not create %s: %s", topic, refusal)
    return False


def _check_input_retention(cluster: Cluster, topic: str, settings: ServeSettings) -> None:
    if (retention := cluster.retention(topic)) is None:
        return
    needed = settings.join_window_ms + min(settings.join_window_ms, GRACE_MS)
    if retention.milliseconds is not None and retention.milliseconds <= needed:
        raise Halt(
            f"the topic {topic} keeps records for {retention.milliseconds / 3_600_000:g}h, and must keep them longer "
            f"than --join-window {settings.join_window} and its grace period: raise its retention.ms above {needed}, "
            "or shorten the window"
        )
    if retention.size is not None or retention.compacted:
        log.warning("%s is compacted or limited in size, so it may delete records inside the join window", topic)


def _numbered(topic: str, count: int) -> list[Partition]:
    return [Partition(topic, number) for number in range(count)]


def _journal_needs(journal: str, documents: str) -> str:
    return f"{journal} needs as many partitions as {documents}, and {_show(_JOURNAL_CONFIG)}"


def _show(config: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in config.items())
