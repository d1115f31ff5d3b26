"""`streamml rebuild`: copies the journal to a new topic under a new manifest, leaving out what was asked.

The old journal is sealed only after a model has learned the copy, so a rebuild that cannot work changes nothing. The
seal fences every worker, and what they wrote before it is copied too: the group need not be stopped first.
"""

import logging
from contextlib import closing

from consumers.journal.exclusions import Exclusions
from consumers.journal.format import Frame, Kind, Progress
from consumers.journal.manifest import Manifest, first_model
from consumers.journal.rewrite import Rewrite
from consumers.journal.topic import JournalTopic, open_journal, patiently, read_spans
from consumers.kafka.port import Cluster, Partition
from consumers.settings import GroupModelSettings, RebuildSettings
from consumers.topics.setup import prepare_journal
from streamml.errors import UserError
from streamml.model import Model, warm_up
from streamml.recipe import Recipe

log = logging.getLogger(__name__)


def run(settings: RebuildSettings) -> None:
    name = settings.new_journal_topic
    if name in settings.topics:
        raise UserError(f"--new-journal-topic must be a new topic, and {name} is in use")
    exclusions = Exclusions(settings)
    with (
        open_journal(settings, settings.journal) as (old, old_manifest),
        closing(JournalTopic(old.cluster, name)) as new,
    ):
        model = _first_model(settings, old_manifest)
        manifest = Manifest.propose(settings, model, settings.initial_model).succeeding(old_manifest)
        _compare(old_manifest, manifest, settings)
        warm_up(model.recipe)
        patiently(lambda: prepare_journal(old.cluster, name, len(old.partitions())))
        if patiently(lambda: new.manifest() or new.begin(manifest)).id != manifest.id:
            raise UserError(f"the topic {name} already holds a journal: name another --new-journal-topic")

        def resume(number: int, progress: Progress) -> Progress | None:
            """Documents that are still the journal's are never read again, or their labels would be learned twice."""
            if not settings.restart_input:
                return progress
            partition = Partition(manifest.documents_topic, number)
            if partition.topic == old_manifest.documents_topic and patiently(
                lambda: _is_intact(old.cluster, partition, progress)
            ):
                return Progress(progress.position, progress.last, progress.floor)
            return None

        copy = Rewrite(new, exclusions, model, same_input=not settings.restart_input)
        copy.extend(old)
        for partition in patiently(old.partitions):
            old.append(partition.number, [Frame(Kind.SEAL, name.encode())])
        copy.extend(old)
        copy.finish(resume)

    if missing := sorted(exclusions.ids_not_found):
        log.warning("%d of the ids to leave out were not in the journal, such as %s", len(missing), missing[0])
    print(f"Copied {exclusions.kept:,} examples to {name}, and left out {exclusions.left_out:,}.")
    print(f"The model has learned {model.learned:,} examples and {len(model.labels):,} labels.")
    model_settings = "this rebuild's" if old_manifest.model_difference(manifest) else "the same"
    print(f"Start every worker with --journal-topic {name} and {model_settings} model settings.")


def _first_model(settings: RebuildSettings, old: Manifest) -> Model:
    """With no model settings given, the group's stay."""
    if settings.model_fields_set & GroupModelSettings.model_fields.keys():
        return first_model(settings)
    if old.initial_model:
        raise UserError("the group began from a trained model: name it in --initial-model, or give new model settings")
    return Model(Recipe.from_dict(old.recipe))


def _compare(old: Manifest, new: Manifest, settings: RebuildSettings) -> None:
    if old.group != new.group and "group" not in settings.model_fields_set:
        raise UserError(f"the journal {settings.journal} belongs to the group {old.group}: name it in --group")
    if (difference := old.input_difference(new)) and not settings.restart_input:
        raise UserError(f"the journal's {difference}: name the same topics, or add --restart-input")
    if difference := old.model_difference(new):
        log.warning("The model settings change: the old journal's %s", difference)


def _is_intact(cluster: Cluster, partition: Partition, progress: Progress) -> bool:
    """Whether a partition still has the last record that was read from it, or has only outlived it."""
    if progress.last is None or partition.number >= (cluster.partitions(partition.topic) or 0):
        return False
    (start, end), (offset, timestamp) = cluster.bounds([partition])[partition], progress.last
    if end < progress.position or start > offset:
        return end >= progress.position
    with closing(read_spans(cluster, {partition: range(offset, offset + 1)})) as batches:
        records = next(batches, None)
    return not records or records.offsets[0] != offset or records.timestamps[0] == timestamp
