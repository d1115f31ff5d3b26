"""Finds the journal that a group uses now, however often it has been rebuilt."""

from contextlib import closing

from consumers.journal.topic import JournalTopic
from consumers.kafka.port import Cluster, Denied, Partition
from consumers.settings import TopicSettings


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
