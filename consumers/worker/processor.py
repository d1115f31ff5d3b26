"""Turns input into steps for the partitions that a worker owns: predictions, dead letters and examples."""

import logging
from bisect import bisect_left
from collections.abc import Sequence
from itertools import compress
from typing import Any

from consumers.clock import Clock, milliseconds
from consumers.join.coordinator import Keeper
from consumers.join.matching import Pairs
from consumers.journal.format import Entry
from consumers.kafka.port import Outgoing, Records, Writer
from consumers.replica.served_model import Learner
from consumers.topics.delivery import Parcel, dead_letters
from consumers.topics.parsing import MAX_PREDICTION_BYTES, Documents, Note, Reject, read_documents, read_feedback
from consumers.topics.reader import Inputs
from consumers.topics.setup import Layout
from consumers.worker.owned_partition import Step, Tenure
from consumers.worker.status import Status
from consumers.worker.throttle import Throttle
from streamml.wire.documents import Parser

log = logging.getLogger(__name__)
log.addFilter(Throttle())

_UNMATCHED = "unmatched: no document with this id came within the join window"
_TOO_MANY_LABELS = f"too large: its prediction passes the limit of {MAX_PREDICTION_BYTES:,} bytes"
_MEETINGS_A_ROUND = 8


class Desk:
    def __init__(
        self,
        layout: Layout,
        inputs: Inputs,
        writer: Writer,
        parser: Parser,
        learner: Learner,
        keeper: Keeper | None,
        status: Status,
        clock: Clock,
    ) -> None:
        self.layout, self.inputs, self.writer, self.learner = layout, inputs, writer, learner
        self._parser, self._keeper, self._status, self._clock = parser, keeper, status, clock
        self._tenures: dict[int, Tenure] = {}
        self.tagging: set[int] = set()  # the partitions whose join is restored

    def enter(self, number: int, tenure: Tenure) -> None:
        self._tenures[number] = tenure
        if self._keeper:
            tenure.progress = self._keeper.enter(number, tenure.progress)

    def leave(self, number: int) -> None:
        self._tenures.pop(number, None)
        self.tagging.discard(number)
        self.inputs.stop(self.layout.documents[number])

    def work(self, timeout: float) -> None:
        """Take one batch of input."""
        self._start_reading()
        keeper = self._keeper
        if keeper and any(keeper.has_unmet_feedback(self._tenures[number].progress) for number in self.tagging):
            timeout = 0
        for records in self.inputs.poll(timeout):
            if records.partition.topic == self.layout.documents[0].topic:
                self._take_documents(records)
            else:
                self._take_feedback(records)
        self._note_positions()
        if keeper:
            for number in self.tagging:
                self._join(keeper, number, self._tenures[number])
            self._status.waiting_documents = sum(keeper.store.sizes.get(number, 0) for number in self._tenures)

    def is_restoring(self) -> bool:
        keeper = self._keeper
        return any(keeper and keeper.is_restoring(number, tenure.progress) for number, tenure in self._tenures.items())

    def tidy(self) -> None:
        if self._keeper:
            self._keeper.tidy()

    def keep(self) -> None:
        """Put the served predictions on disk, before the journal says that their documents are done."""
        if self._keeper:
            self._keeper.store.commit()

    def _start_reading(self) -> None:
        """A partition is read once the feedback that it has met is at hand, from its oldest document that is not."""
        keeper = self._keeper
        if keeper:
            keeper.read_feedback(self.layout)
        for number, tenure in self._tenures.items():
            partition = self.layout.documents[number]
            if keeper:
                tenure.progress = keeper.cover(number, tenure.progress, self.layout)
            if partition not in self.inputs and (not keeper or keeper.has_feedback(tenure.progress, self.layout)):
                start = keeper.store.documents_end[number] if keeper else tenure.progress.position
                self.inputs.start(partition, start, tenure.progress.last)
                self.inputs.expect(partition, tenure.progress.position)

    def _note_positions(self) -> None:
        """Positions also move without records: past transaction markers, and past what was deleted."""
        for number, tenure in self._tenures.items():
            if (partition := self.layout.documents[number]) in self.inputs:
                position = self.inputs.position(partition)
                if self._keeper:
                    self._keeper.store.documents_end[number] = position
                if position >= tenure.progress.position:
                    self.tagging.add(number)
                if position > tenure.progress.position:
                    tenure.progress = tenure.progress._replace(position=position)
        for partition in self.layout.feedback:
            assert self._keeper is not None
            self._keeper.store.notes_end[partition.number] = self.inputs.position(partition)

    def _take_documents(self, records: Records) -> None:
        number, keeper = records.partition.number, self._keeper
        tenure, now = self._tenures[number], milliseconds(self._clock)
        if keeper and (answered := bisect_left(records.offsets, tenure.progress.position)):
            keeper.store.add_documents(number, read_documents(records[:answered], self._parser, now).rows, None)
            if not (records := records[answered:]):
                return
        documents = read_documents(records, self._parser, now)
        rows, last = documents.rows, (records.offsets[-1], records.timestamps[-1])
        progress = tenure.progress._replace(position=last[0] + 1, last=last)
        step = Step(Entry(progress), input_bytes=sum(map(len, filter(None, records.values))))
        self._status.counters.tombstones += records.values.count(None)
        if rows:
            examples = rows.labelled()
            examples.pack_ahead()
            if keeper:
                rows.pack_ahead()
            messages = self.learner.tag(records.partition, documents)
            self._answer(records, documents, messages, step)
            step.entry.blocks += examples.packed()
            self._status.note_predictions(self._clock.time(), rows, messages)
            if keeper:
                keeper.store.add_documents(number, rows, messages)
                self._learn(keeper.join.meet_documents(number, progress, rows), step)
        self._reject(documents.rejects, number, step)
        tenure.add(step)

    def _answer(self, records: Records, documents: Documents, messages: list[bytes], step: Step) -> None:
        """A prediction that no record could hold becomes a dead letter, or its document would stop the stream."""
        columns: list[Any] = [documents.keys, messages, documents.headers]
        step.timestamps = documents.rows.timestamps
        if max(map(len, messages)) > MAX_PREDICTION_BYTES:
            fits = [len(message) <= MAX_PREDICTION_BYTES for message in messages]
            columns = [column and list(compress(column, fits)) for column in columns]
            step.timestamps = list(compress(step.timestamps, fits))
            documents.rejects.extend(
                Reject.of(records, bisect_left(records.offsets, offset), _TOO_MANY_LABELS)
                for offset, fit in zip(documents.rows.offsets, fits, strict=True)
                if not fit
            )
        if step.timestamps:
            place = self.layout.predictions[records.partition.number % len(self.layout.predictions)]
            step.parcels.append(Parcel(self.writer, Outgoing(*place, *columns)))

    def _take_feedback(self, records: Records) -> None:
        assert self._keeper is not None
        self._status.counters.tombstones += records.values.count(None)
        self._keeper.store.add_notes(read_feedback(records, self._parser, milliseconds(self._clock)))

    def _join(self, keeper: Keeper, number: int, tenure: Tenure) -> None:
        for _ in range(_MEETINGS_A_ROUND):
            if not keeper.has_unmet_feedback(tenure.progress):
                break
            progress, pairs, malformed = keeper.join.meet_feedback(number, tenure.progress)
            step = Step(Entry(progress))
            self._learn(pairs, step)
            self._reject_notes(malformed, step)
            tenure.add(step)
        progress, unmatched = keeper.sweep(number, tenure.progress, self.layout)
        if progress != tenure.progress:
            step = Step(Entry(progress))
            self._reject_notes(unmatched, step)
            self._status.counters.unmatched_feedback += len(unmatched)
            tenure.add(step)

    def _learn(self, pairs: Pairs, step: Step) -> None:
        if pairs.examples:
            self.learner.score(pairs.outcomes)
            self.learner.learn(pairs.examples)
            step.entry.blocks += pairs.examples.packed()
        step.entry.matches += pairs.matches
        self._status.counters.matched_feedback += len(pairs.matches)
        self._status.counters.unscored_feedback += sum(served is None for served, _ in pairs.outcomes)

    def _reject_notes(self, notes: Sequence[Note], step: Step) -> None:
        rejects = [
            Reject(self.layout.feedback[note.partition], note.offset, note.key, note.value, note.problem or _UNMATCHED)
            for note in notes
        ]
        self._reject(rejects, 0, step)

    def _reject(self, rejects: Sequence[Reject], number: int, step: Step) -> None:
        if rejects:
            place = self.layout.dead_letters[number % len(self.layout.dead_letters)]
            step.parcels += dead_letters(self.writer, *place, rejects)
            step.dead_letters += len(rejects)
            step.input_bytes += sum(len(reject.value) for reject in rejects)
            self._status.note_dead_letters(self._clock.time(), rejects)
            partition, offset, _, _, reason = rejects[0]
            log.warning("Sending dead letters, such as offset %d of %s: %s", offset, partition, reason)
