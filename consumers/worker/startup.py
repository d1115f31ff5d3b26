"""Finds the group's journal and settings for a worker that is starting, or begins the journal of a new group."""

import logging
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from consumers.errors import Halt, offsets_ahead, unfinished_rebuild
from consumers.journal.discovery import current_journal
from consumers.journal.first_model import first_manifest, first_model, with_settings
from consumers.journal.manifest import INPUTS, Manifest
from consumers.journal.topic import JournalTopic
from consumers.kafka.port import Cluster, Unavailable
from consumers.settings import ServeSettings
from consumers.topics.setup import TopicPartitions, prepare

log = logging.getLogger(__name__)


class Group(NamedTuple):
    topics: TopicPartitions
    manifest: Manifest


def find_group(cluster: Cluster, settings: ServeSettings, saved: Manifest | None) -> Group:
    """`saved` is from the worker's checkpoint. Raises `Unavailable` for what may pass, and `Halt` for what will not."""
    name = current_journal(cluster, settings, saved.topic if saved else None)
    named = name == settings.journal
    topics = prepare(cluster, settings.model_copy(update={"journal_topic": name}))
    with closing(JournalTopic(cluster, name)) as journal:
        manifest = _manifest(journal, settings, topics, saved)
        if manifest.ancestors and not journal.is_claimed():
            raise unfinished_rebuild(name) if named else Unavailable(str(unfinished_rebuild(name)))
        if (successors := journal.successors()) and not any(map(cluster.partitions, successors)):
            raise Halt(
                f"the journal {name} was rebuilt into {successors[-1]}, which is gone. If it was rebuilt again since, "
                "name the newest --journal-topic. If that rebuild died, run it again"
            )
    if saved and saved.id not in (manifest.id, *manifest.ancestors):
        raise _foreign_state(settings)
    own_state = saved and saved.id == manifest.id
    holder = f"the state in {settings.state_dir}" if own_state else f"the group's journal {name}"
    _admit(manifest, settings, holder, named=named)
    return Group(topics, manifest)


def _manifest(
    journal: JournalTopic, settings: ServeSettings, topics: TopicPartitions, saved: Manifest | None
) -> Manifest:
    """A journal is begun only for a group that has no past."""
    cluster, first = journal.cluster, topics.journal[0]
    if saved and cluster.bounds([first])[first].start:
        log.error("The journal %s has lost its beginning: a worker without a checkpoint cannot start", first.topic)
        return saved
    committed = cluster.committed(settings.group, topics.documents)  # first, or a quicker worker's would count
    if manifest := journal.manifest():
        return manifest
    if saved:
        raise _foreign_state(settings)
    for partition, offset in committed.items():
        if offset:
            raise offsets_ahead(settings.group, partition, journal.name)
    proposal = first_manifest(settings, settings)
    first_model(proposal, settings)  # so that no journal begins with settings that cannot work
    return journal.begin(proposal)


def _admit(manifest: Manifest, settings: ServeSettings, holder: str, *, named: bool) -> None:
    """A worker takes the group's model settings. Any that it is given must agree, unless a rebuild has changed them."""
    inputs = {name: getattr(settings, name) for name in INPUTS}
    difference = manifest.input_difference(replace(manifest, **inputs))
    if not difference and (difference := manifest.model_difference(with_settings(manifest, settings))) and not named:
        log.warning("The group was rebuilt, and its settings replace this worker's: its %s", difference)
    elif difference:
        raise Halt(
            f"{holder} was made with other settings: its {difference}. "
            "Use the same, or change them with `streamml rebuild`"
        )


def _foreign_state(settings: ServeSettings) -> Halt:
    return Halt(
        f"the state in {settings.state_dir} is from another journal than {settings.journal} on this cluster, or that "
        "journal was lost. Name the right --journal-topic or an empty --state-dir; its checkpoint.model can be the "
        "--initial-model of a new --group"
    )
