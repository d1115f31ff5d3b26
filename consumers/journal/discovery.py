"""Finds the journal that a group uses now, however often it has been rebuilt."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager

from consumers.errors import Halt, unfinished_rebuild
from consumers.journal.manifest import Manifest
from consumers.journal.topic import JournalTopic, patiently
from consumers.kafka.connect import connect
from consumers.kafka.port import Cluster, Denied, KafkaError, Partition
from consumers.settings import ExportSettings, RebuildSettings, TopicSettings

log = logging.getLogger(__name__)


def current_journal(cluster: Cluster, settings: TopicSettings, last_used: str | None = None) -> str:
    """Each journal's seal names the next. If one was deleted, the group's offsets or a checkpoint name a later one."""
    name, is_open = _follow_seals(cluster, settings.journal)
    if is_open:
        return name
    for hint in filter(None, [*sorted(_noted_journals(cluster, settings)), last_used]):
        later, is_open = _follow_seals(cluster, hint)
        with closing(JournalTopic(cluster, later)) as journal:
            manifest = journal.manifest() if is_open else None
        if (
            manifest
            and manifest.group == settings.group
            and settings.journal_topic in (None, *manifest.ancestor_topics)
        ):
            return later
    return name


def _follow_seals(cluster: Cluster, name: str) -> tuple[str, bool]:
    """The last topic that exists on the way, and whether it holds records and no seal."""
    seen = set()
    while name not in seen and cluster.partitions(name):
        seen.add(name)
        with closing(JournalTopic(cluster, name)) as journal:
            if not (successors := journal.successors()):
                return name, journal.end() > 0
        name = next(filter(cluster.partitions, reversed(successors)), name)
    return name, False


def _noted_journals(cluster: Cluster, settings: TopicSettings) -> set[str]:
    try:
        count = cluster.partitions(settings.documents_topic) or 0
        partitions = [Partition(settings.documents_topic, number) for number in range(count)]
        return cluster.committed_notes(settings.group, partitions) if partitions else set()
    except Denied:  # an export needs only to read the journal
        return set()


@contextmanager
def open_journal(settings: ExportSettings | RebuildSettings) -> Iterator[tuple[JournalTopic, Manifest]]:
    """The group's journal, for a command that ends in one line if Kafka fails."""
    try:
        with closing(connect(settings)) as cluster:
            name = patiently(lambda: current_journal(cluster, settings))
            with closing(JournalTopic(cluster, name)) as journal:
                if not cluster.partitions(name) or (manifest := patiently(journal.manifest)) is None:
                    raise Halt(f"there is no journal in the topic {name}: check --group and --journal-topic")
                if not patiently(journal.is_claimed) and manifest.ancestors:
                    raise unfinished_rebuild(name)
                for gone in patiently(journal.successors):
                    log.warning(
                        "%s was rebuilt into %s, which is gone: it lacks all that was learned since", name, gone
                    )
                yield journal, manifest
    except KafkaError as error:
        raise Halt(f"Kafka: {error}") from None
