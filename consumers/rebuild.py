"""`streamml rebuild`: copies the journal to a new topic under a new charter, leaving out what was asked.

The old journal is sealed only after a model has learned the copy, so a rebuild that cannot work changes nothing. The
seal fences every worker, and what they wrote before it is copied too: the group need not be stopped first.
"""

import logging
from collections import defaultdict
from contextlib import closing

from consumers.journal.charter import Charter, first_model
from consumers.journal.format import NO_CLAIM, PART_BYTES, Entry, Frame, Kind
from consumers.journal.selection import Selection
from consumers.journal.topic import JournalTopic, open_journal
from consumers.settings import RebuildSettings
from consumers.topics import prepare_journal
from streamml.errors import UserError
from streamml.model import Model, warm_up

log = logging.getLogger(__name__)

_MATCHES_AN_ENTRY = 10_000


def run(settings: RebuildSettings) -> None:
    name = settings.new_journal_topic
    if name in settings.topics:
        raise UserError(f"--new-journal-topic must be a new topic, and {name} is in use")
    selection, model = Selection(settings), first_model(settings)
    with (
        open_journal(settings, settings.journal) as (old, old_charter),
        closing(JournalTopic(old.cluster, name)) as new,
    ):
        charter = Charter.propose(settings, model).succeeding(old_charter)
        if (difference := old_charter.input_difference(charter)) and not settings.restart_input:
            raise UserError(f"the journal's {difference}: name the same topics, or add --restart-input")
        if difference := old_charter.model_difference(charter):
            log.warning("The model settings change: the old journal's %s", difference)
        warm_up(model.recipe)
        prepare_journal(old.cluster, name, len(old.partitions()))
        if new.charter() or new.found(charter).id != charter.id:
            raise UserError(f"the topic {name} already holds a journal: name another --new-journal-topic")

        copy = _Copy(new, selection, model, restart_input=settings.restart_input)
        copy.extend(old)
        for partition in old.partitions():
            old.append(partition.number, [Frame(Kind.SEAL, name.encode())])
        copy.extend(old)
        new.append(0, [Frame(Kind.CLAIM, b"")])  # tells workers that the copy is whole

    if missing := sorted(selection.ids_not_found):
        log.warning("%d of the ids to leave out were not in the journal, such as %s", len(missing), missing[0])
    print(f"Copied {selection.kept:,} examples to {name}, and left out {selection.left_out:,}.")
    print(f"The model has learned {model.learned:,} examples and {len(model.labels):,} labels.")
    print(f"Start every worker with --journal-topic {name} and this rebuild's model settings.")


class _Copy:
    """Entries are merged as they are copied, so empty ones vanish."""

    def __init__(self, target: JournalTopic, selection: Selection, model: Model, *, restart_input: bool) -> None:
        self._target, self._selection, self._model, self._restart_input = target, selection, model, restart_input
        self._drafts: dict[int, Entry] = {}
        self._sequences: dict[int, int] = defaultdict(int)

    def extend(self, source: JournalTopic) -> None:
        for number, entry in source.entries():
            rows = self._selection.examples(entry)
            if rows:
                self._model.learn(rows.batch())
            draft = self._drafts.setdefault(number, Entry(None))
            draft.blocks += rows.packed()
            if not self._restart_input:
                draft.progress = entry.progress
                draft.matches += self._selection.matches(entry)
            if sum(map(len, draft.blocks)) > PART_BYTES // 2 or len(draft.matches) > _MATCHES_AN_ENTRY:
                self._write(number)
        for number in list(self._drafts):
            self._write(number)

    def _write(self, number: int) -> None:
        frames = list(self._drafts.pop(number).frames(NO_CLAIM, self._sequences[number]))
        self._sequences[number] += len(frames)
        self._target.append(number, frames)
