"""`streamml rebuild`: gives the group a new journal, with other settings or without some examples."""

import json
import logging
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

from consumers.commands.dry_run import dry_run
from consumers.commands.session import open_journal
from consumers.journal.exclusions import Exclusions
from consumers.journal.first_model import first_model, with_settings
from consumers.journal.format import Progress
from consumers.journal.manifest import INPUTS, Manifest
from consumers.journal.rewrite import Rewrite
from consumers.journal.topic import JournalTopic, patiently, read_span
from consumers.kafka.port import Cluster, Partition
from consumers.replica.embedding import embed
from consumers.review.erasure import erase
from consumers.settings import RebuildSettings
from consumers.topics.setup import prepare_journal
from streamml.errors import UserError
from streamml.model import Model, warm_up
from streamml.recipe import Recipe
from streamml.settings.logs import printable

log = logging.getLogger(__name__)

_SHOWN_CHARACTERS = 200


def run(settings: RebuildSettings) -> None:
    exclusions = Exclusions(settings)
    with open_journal(settings) as (old, old_manifest):
        manifest = _new_manifest(old, old_manifest, settings)
        model = first_model(manifest, settings)
        print("\n".join(map(printable, _changes(old_manifest, manifest))) or "No setting changes.", flush=True)
        warm_up(model.recipe)
        if settings.dry_run:
            dry_run(old, exclusions, first_model(old_manifest, settings), model)
        else:
            review_topics = _rebuild(old, old_manifest, manifest, model, exclusions)
            _erase_from_review(old.cluster, {*review_topics, *filter(None, [settings.review_topic])}, exclusions)
    if missing := sorted(exclusions.ids_not_found):
        log.warning("%d of the ids to leave out were not in the journal, such as %s", len(missing), missing[0])


def _new_manifest(journal: JournalTopic, old: Manifest, settings: RebuildSettings) -> Manifest:
    inputs = {name: getattr(settings, name) for name in INPUTS if name in settings.model_fields_set}
    new = with_settings(replace(old, **inputs), settings, settings.reset)
    if (difference := old.input_difference(replace(new, group=old.group))) and not settings.restart_input:
        raise UserError(f"the journal's {difference}: name the same topics, or add --restart-input")
    topic = settings.new_journal_topic or patiently(lambda: _unused_topic(journal.cluster, new))
    if topic in (*settings.topics, journal.name, new.documents_topic, new.feedback_topic):
        raise UserError(f"--new-journal-topic must be a new topic, and {topic} is in use")
    return new.rebuilt(journal.name, topic, restarted_input=settings.restart_input)


def _unused_topic(cluster: Cluster, manifest: Manifest) -> str:
    """Such as `streamml-journal-2`. A rebuild that failed may have left that one behind."""
    names = (f"{manifest.group}-journal-{number}" for number in count(len(manifest.ancestors) + 2))
    return next(name for name in names if not (cluster.partitions(name) and JournalTopic(cluster, name).end()))


def _changes(old: Manifest, new: Manifest) -> Iterator[str]:
    def settings(manifest: Manifest) -> dict[str, Any]:
        values = {name: getattr(manifest, name) for name in (*INPUTS, "initial_model")}
        return values | Recipe.from_dict(manifest.recipe).as_dict()

    def show(value: object) -> str:
        text = "unset" if value is None else json.dumps(value, ensure_ascii=False)
        return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."

    before, after = settings(old), settings(new)
    for name in before | after:
        if before.get(name) != after.get(name):
            yield f"{name}: {show(before.get(name))} -> {show(after.get(name))}"


def _rebuild(
    old: JournalTopic, old_manifest: Manifest, manifest: Manifest, model: Model, exclusions: Exclusions
) -> set[str]:
    """Returns the review topics that the journal names."""
    name, cluster = str(manifest.topic), old.cluster
    same_documents = manifest.documents_topic if manifest.documents_topic == old_manifest.documents_topic else None
    restart = partial(_restart, cluster, same_documents) if manifest.restarted_input else None
    with closing(JournalTopic(cluster, name)) as new:
        patiently(lambda: prepare_journal(cluster, name, len(old.partitions())))
        if patiently(lambda: new.manifest() or new.begin(manifest)).id != manifest.id:
            raise UserError(f"the topic {name} already holds a journal: name another --new-journal-topic")
        rewrite = Rewrite(old, new, exclusions, lambda rows: model.learn(embed(model, rows).batch()), restart)
        rewrite.run(manifest.id, with_notice=manifest.continues(old_manifest))
    print(f"Copied {exclusions.kept:,} examples to {name}, and left out {exclusions.left_out:,}.")
    print(f"The model {manifest.model_id} has learned {model.learned:,} examples and {len(model.labels):,} labels.")
    if manifest.continues(old_manifest):
        print("Workers move to it by themselves.")
    else:
        print("Running workers have stopped. Start them again with this rebuild's group and input topics.")
    return rewrite.review_topics


def _erase_from_review(cluster: Cluster, topics: set[str], exclusions: Exclusions) -> None:
    for topic in sorted(topics) if exclusions.ids else ():
        print(f"Erased {len(erase(cluster, topic, exclusions.ids)):,} documents from the review topic {topic}.")


def _restart(cluster: Cluster, documents_topic: str | None, number: int, progress: Progress) -> Progress | None:
    """Documents that are still the journal's are never read again, or their labels would be learned twice."""
    if documents_topic and patiently(lambda: _is_intact(cluster, Partition(documents_topic, number), progress)):
        return Progress(progress.position, progress.last, progress.floor)
    return None


def _is_intact(cluster: Cluster, partition: Partition, progress: Progress) -> bool:
    """Whether a partition still has the last record that was read from it, or has only outlived it."""
    if progress.last is None or partition.number >= (cluster.partitions(partition.topic) or 0):
        return False
    (start, end), (offset, timestamp) = cluster.bounds([partition])[partition], progress.last
    if end < progress.position or start > offset:
        return end >= progress.position
    with closing(read_span(cluster, partition, range(offset, offset + 1))) as batches:
        records = next(batches, None)
    return not records or records.offsets[0] != offset or records.timestamps[0] == timestamp
