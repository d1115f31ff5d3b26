"""Turns input into steps for the partitions that a worker owns: predictions, dead letters and examples."""

import logging
from bisect import bisect_left
from collections.abc import Sequence
from itertools import compress
from typing import Any

from consumers.clock import Clock, milliseconds
from consumers.join.coordinator import JoinCoordinator
from consumers.join.matching import Pairs
from consumers.journal.format import Entry
from consumers.kafka.port import Outgoing, Records, Writer
from consumers.replica.served_model import ServedModel
from consumers.topics.delivery import Delivery, dead_letters
from consumers.topics.parsing import (
    MAX_PREDICTION_BYTES,
    Documents,
    FeedbackRecord,
    Reject,
    read_documents,
    read_feedback,
)
from consumers.topics.reader import InputReader
from consumers.topics.setup import TopicPartitions
from consumers.worker.owned_partition import BatchResult, OwnedPartition
from consumers.worker.status import Status
from consumers.worker.throttle import Throttle
from streamml.wire.documents import Parser

log = logging.getLogger(__name__)
log.addFilter(Throttle())

_UNMATCHED = "unmatched: no document with this id came within the join window"
_TOO_MANY_LABELS = f"too large: its prediction passes the limit of {MAX_PREDICTION_BYTES:,} bytes"
_MEETINGS_A_ROUND = 8


class Processor:
    def __init__(
        self,
        layout: TopicPartitions,
        inputs: InputReader,
        writer: Writer,
        parser: Parser,
        served_model: ServedModel,
        coordinator: JoinCoordinator | None,
        status: Status,
        clock: Clock,
    ) -> None:
        self.layout, self.inputs, self.writer, self.served_model = layout, inputs, writer, served_model
        self._parser, self._coordinator, self._status, self._clock = parser, coordinator, status, clock
        self._owned: dict[int, OwnedPartition] = {}
        self.tagging: set[int] = set()  # the partitions whose join is restored

    def enter(self, number: int, owned: OwnedPartition) -> None:
        self._owned[number] = owned
        if self._coordinator:
            owned.progress = self._coordinator.enter(number, owned.progress)

    def leave(self, number: int) -> None:
        self._owned.pop(number, None)
        self.tagging.discard(number)
        self.inputs.stop(self.layout.documents[number])

    def work(self, timeout: float) -> None:
        """Take one batch of input."""
        self._start_reading()
        coordinator = self._coordinator
        if coordinator and any(coordinator.has_unmet_feedback(self._owned[number].progress) for number in self.tagging):
            timeout = 0
        for records in self.inputs.poll(timeout):
            if records.partition.topic == self.layout.documents[0].topic:
                self._take_documents(records)
            else:
                self._take_feedback(records)
        self._note_positions()
        if coordinator:
            for number in self.tagging:
                self._join(coordinator, number, self._owned[number])
            self._status.waiting_documents = sum(coordinator.store.sizes.get(number, 0) for number in self._owned)

    def is_restoring(self) -> bool:
        coordinator = self._coordinator
        return any(
            coordinator and coordinator.is_restoring(number, owned.progress) for number, owned in self._owned.items()
        )

    def tidy(self) -> None:
        if self._coordinator:
            self._coordinator.tidy()

    def keep(self) -> None:
        """Put the served predictions on disk, before the journal says that their documents are done."""
        if self._coordinator:
            self._coordinator.store.commit()

    def _start_reading(self) -> None:
        """A partition is read once the feedback that it has met is at hand, from its oldest document that is not."""
        coordinator = self._coordinator
        if coordinator:
            coordinator.read_feedback(self.layout)
        for number, owned in self._owned.items():
            partition = self.layout.documents[number]
            if coordinator:
                owned.progress = coordinator.cover(number, owned.progress, self.layout)
            if partition not in self.inputs and (
                not coordinator or coordinator.has_feedback(owned.progress, self.layout)
            ):
                start = coordinator.store.documents_end[number] if coordinator else owned.progress.position
                self.inputs.start(partition, start, owned.progress.last)
                self.inputs.expect(partition, owned.progress.position)

    def _note_positions(self) -> None:
        """Positions also move without records: past transaction markers, and past what was deleted."""
        for number, owned in self._owned.items():
            if (partition := self.layout.documents[number]) in self.inputs:
                position = self.inputs.position(partition)
                if self._coordinator:
                    self._coordinator.store.documents_end[number] = position
                if position >= owned.progress.position:
                    self.tagging.add(number)
                if position > owned.progress.position:
                    owned.progress = owned.progress._replace(position=position)
        for partition in self.layout.feedback:
            assert self._coordinator is not None
            self._coordinator.store.feedback_end[partition.number] = self.inputs.position(partition)

    def _take_documents(self, records: Records) -> None:
        number, coordinator = records.partition.number, self._coordinator
        owned, now = self._owned[number], milliseconds(self._clock)
        if coordinator and (answered := bisect_left(records.offsets, owned.progress.position)):
            coordinator.store.add_documents(number, read_documents(records[:answered], self._parser, now).rows, None)
            if not (records := records[answered:]):
                return
        documents = read_documents(records, self._parser, now)
        rows, last = documents.rows, (records.offsets[-1], records.timestamps[-1])
        progress = owned.progress._replace(position=last[0] + 1, last=last)
        step = BatchResult(Entry(progress), input_bytes=sum(map(len, filter(None, records.values))))
        self._status.counters.tombstones += records.values.count(None)
        if rows:
            examples = rows.labelled()
            examples.pack_ahead()
            if coordinator:
                rows.pack_ahead()
            messages = self.served_model.tag(records.partition, documents)
            self._answer(records, documents, messages, step)
            step.entry.blocks += examples.packed()
            self._status.note_predictions(self._clock.time(), rows, messages)
            if coordinator:
                coordinator.store.add_documents(number, rows, messages)
                self._learn(coordinator.join.meet_documents(number, progress, rows), step)
        self._reject(documents.rejects, number, step)
        owned.add(step)

    def _answer(self, records: Records, documents: Documents, messages: list[bytes], step: BatchResult) -> None:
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
            step.deliveries.append(Delivery(self.writer, Outgoing(*place, *columns)))

    def _take_feedback(self, records: Records) -> None:
        assert self._coordinator is not None
        self._status.counters.tombstones += records.values.count(None)
        self._coordinator.store.add_feedback(read_feedback(records, self._parser, milliseconds(self._clock)))

    def _join(self, coordinator: JoinCoordinator, number: int, owned: OwnedPartition) -> None:
        for _ in range(_MEETINGS_A_ROUND):
            if not coordinator.has_unmet_feedback(owned.progress):
                break
            progress, pairs, malformed = coordinator.join.meet_feedback(number, owned.progress)
            step = BatchResult(Entry(progress))
            self._learn(pairs, step)
            self._reject_feedback(malformed, step)
            owned.add(step)
        progress, unmatched = coordinator.sweep(number, owned.progress, self.layout)
        if progress != owned.progress:
            step = BatchResult(Entry(progress))
            self._reject_feedback(unmatched, step)
            self._status.counters.unmatched_feedback += len(unmatched)
            owned.add(step)

    def _learn(self, pairs: Pairs, step: BatchResult) -> None:
        if pairs.examples:
            self.served_model.score(pairs.outcomes)
            self.served_model.learn(pairs.examples)
            step.entry.blocks += pairs.examples.packed()
        step.entry.matches += pairs.matches
        self._status.counters.matched_feedback += len(pairs.matches)
        self._status.counters.unscored_feedback += sum(served is None for served, _ in pairs.outcomes)

    def _reject_feedback(self, items: Sequence[FeedbackRecord], step: BatchResult) -> None:
        rejects = [
            Reject(self.layout.feedback[item.partition], item.offset, item.key, item.value, item.problem or _UNMATCHED)
            for item in items
        ]
        self._reject(rejects, 0, step)

    def _reject(self, rejects: Sequence[Reject], number: int, step: BatchResult) -> None:
        if rejects:
            place = self.layout.dead_letters[number % len(self.layout.dead_letters)]
            step.deliveries += dead_letters(self.writer, *place, rejects)
            step.dead_letters += len(rejects)
            step.input_bytes += sum(len(reject.value) for reject in rejects)
            self._status.note_dead_letters(self._clock.time(), rejects)
            partition, offset, _, _, reason = rejects[0]
            log.warning("Sending dead letters, such as offset %d of %s: %s", offset, partition, reason)
