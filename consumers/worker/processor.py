"""Turns input into predictions, dead letters and examples, for the partitions that a worker owns."""

import logging
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from consumers.clock import Clock
from consumers.join.base import Join
from consumers.join.matching import Joined
from consumers.journal.format import Entry
from consumers.kafka.port import Records, Writer
from consumers.replica.served_model import ServedModel
from consumers.review.output import answered_records, marked_records
from consumers.rows.changes import RowChanges
from consumers.topics.delivery import Delivery, dead_letters
from consumers.topics.output import PredictionOutput
from consumers.topics.parsing import Decoder, Documents, Reject
from consumers.topics.reader import InputReader
from consumers.topics.setup import TopicPartitions
from consumers.worker.owned_partition import BatchResult, OwnedPartition
from consumers.worker.partition_state import Event, PartitionState
from consumers.worker.status import Status
from consumers.worker.throttle import Throttle

log = logging.getLogger(__name__)
log.addFilter(Throttle())

_UNMATCHED = "unmatched: no document with this id came within the join window"


@dataclass
class Processor:
    topics: TopicPartitions
    inputs: InputReader
    decoder: Decoder
    served_model: ServedModel
    join: Join
    output: PredictionOutput
    writer: Writer
    status: Status
    clock: Clock
    review_topic: str | None = None

    def take_input(self, partitions: Mapping[int, OwnedPartition], timeout: float) -> None:
        """Take one batch of input for the partitions that are being read."""
        self._start_reading(partitions)
        tagging = [owned for owned in partitions.values() if owned.state is PartitionState.TAGGING]
        if any(self.join.has_unmet_feedback(owned.progress) for owned in tagging):
            timeout = 0
        self.served_model.expect_embeddings()
        for records in self.inputs.poll(timeout, self.served_model.batch_limit):
            if records.partition.topic == self.topics.documents[0].topic:
                self._take_documents(records, partitions[records.partition.number])
            else:
                self.status.counters.tombstones += records.values.count(None)
                self.join.add_feedback(self.decoder.feedback(records, self.inputs.clock.latest_ms()))
        self._note_positions(partitions)
        for number, owned in partitions.items():
            if owned.state is PartitionState.TAGGING:
                for joined in self.join.advance(number, owned.progress, self.topics):
                    batch = BatchResult(Entry(joined.progress))
                    self._take_joined(joined, batch)
                    owned.add(batch)
        self.status.waiting_documents = self.join.waiting_documents(partitions)

    def _start_reading(self, partitions: Mapping[int, OwnedPartition]) -> None:
        self.join.start_feedback(self.topics)
        for number, owned in partitions.items():
            owned.progress = progress = self.join.cover(number, owned.progress, self.topics)
            partition = self.topics.documents[number]
            if partition in self.inputs or (start := self.join.first_needed(number, progress, self.topics)) is None:
                continue
            self.inputs.start(partition, start, progress.last)
            self.inputs.expect(partition, progress.position)

    def _note_positions(self, partitions: Mapping[int, OwnedPartition]) -> None:
        """Positions also move without records: past transaction markers, and past what was deleted."""
        started = [number for number in partitions if self.topics.documents[number] in self.inputs]
        self.join.note_positions(started, self.topics)
        for number in started:
            owned, position = partitions[number], self.inputs.position(self.topics.documents[number])
            if owned.state is PartitionState.RESTORING and position >= owned.progress.position:
                owned.move(Event.RESTORED)
            if position > owned.progress.position:
                owned.progress = owned.progress._replace(position=position)

    def _take_documents(self, records: Records, owned: OwnedPartition) -> None:
        now = self.inputs.clock.latest_ms()
        if answered := bisect_left(records.offsets, owned.progress.position):
            self.join.restore_documents(owned.number, self.decoder.answered(records[:answered], now))
            if not (records := records[answered:]):
                return
        documents = self.decoder.documents(records, now)
        last = records.offsets[-1], records.timestamps[-1]
        progress = owned.progress._replace(position=last[0] + 1, last=last)
        batch = BatchResult(Entry(progress), input_bytes=sum(map(len, filter(None, records.values))))
        self.status.counters.tombstones += records.values.count(None)
        if documents.changes:
            self._take_joined(documents.changes.before_tagging(progress), batch)
        messages: list[bytes] = []
        if rows := documents.rows:
            self.served_model.embed(rows)
            examples = rows.labelled()
            examples.pack_ahead()
            with self.join.expecting(rows):
                messages = self.served_model.tag(records.partition, documents)
            self._answer(documents, messages, batch)
            batch.entry.blocks += examples.packed()
            self._take_joined(self.join.add_documents(owned.number, progress, rows, messages), batch)
        if documents.changes:
            self._take_changes(documents.changes, messages, owned, batch)
        self._reject(documents.rejects, owned.number, batch)
        owned.add(batch)

    def _answer(self, documents: Documents, messages: list[bytes], batch: BatchResult) -> None:
        rows, held = documents.rows, bool(documents.changes and documents.changes.write_back)
        outgoing = list(self.output.records(documents, messages, self.topics))
        if self.review_topic and (marked := list(marked_records(self.review_topic, rows, messages))):
            outgoing += marked
            batch.entry.review_topic = self.review_topic
        batch.deliveries += [Delivery(self.writer, each, held=held) for each in outgoing]
        batch.timestamps = rows.timestamps
        if rejected := {reject.offset for reject in documents.rejects}:
            times = zip(rows.offsets, rows.timestamps, strict=True)
            batch.timestamps = [timestamp for offset, timestamp in times if offset not in rejected]
        self.status.recent.add_predictions(self.clock.time(), rows, messages)

    def _take_changes(
        self, changes: RowChanges, messages: list[bytes], owned: OwnedPartition, batch: BatchResult
    ) -> None:
        """Predicted tags are journalled before they are sent, so that any owner knows them when they come back."""
        assert batch.entry.progress is not None
        end = max(batch.entry.progress.position, self.inputs.bounds[self.topics.documents[owned.number]].end)
        if changes.write_back:
            owned.write_ahead(changes.served(messages, end), batch.deliveries)
        else:
            batch.entry.rows += changes.served(messages, end)
        batch.entry.rows += changes.states()
        self.status.counters.own_tags += changes.own_tags
        self._take_joined(changes.after_tagging(batch.entry.progress, messages), batch)

    def _take_joined(self, joined: Joined, batch: BatchResult) -> None:
        if joined.examples:
            self.served_model.score(joined.outcomes)
            self.served_model.learn(joined.examples)
            batch.entry.blocks += joined.examples.packed()
            self.status.recent.add_feedback(joined.examples)
        if self.review_topic:
            notes = answered_records(self.review_topic, joined.outcomes)
            batch.deliveries += [Delivery(self.writer, each) for each in notes]
        batch.entry.matches += joined.matches
        counters = self.status.counters
        counters.matched_feedback += len(joined.matches)
        counters.unscored_feedback += sum(outcome.first and outcome.served is None for outcome in joined.outcomes)
        counters.unmatched_feedback += sum(record.problem is None for record in joined.rejected)
        rejects = [
            Reject(self.topics.feedback[each.partition], each.offset, each.key, each.value, each.problem or _UNMATCHED)
            for each in joined.rejected
        ]
        self._reject(rejects, 0, batch)

    def _reject(self, rejects: Sequence[Reject], number: int, batch: BatchResult) -> None:
        if rejects:
            place = self.topics.dead_letters[number % len(self.topics.dead_letters)]
            batch.deliveries += dead_letters(self.writer, *place, rejects)
            batch.dead_letters += len(rejects)
            batch.input_bytes += sum(len(reject.value) for reject in rejects)
            self.status.recent.add_dead_letters(self.clock.time(), rejects)
            first = rejects[0]
            log.warning(
                "Sending dead letters, such as offset %d of %s: %s", first.offset, first.partition, first.reason
            )
