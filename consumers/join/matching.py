"""Pairs feedback with the documents of one partition, and lets both expire.

A `Progress` says exactly which documents and which feedback are waiting. Each method here moves it on and returns the
pairs whose later half it passed, so no pair is found twice, by this owner or the next.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

import orjson

from consumers.join.labels import new_example
from consumers.join.store import DEAD_LETTER_OWNER, JoinStore, StoredBlock
from consumers.journal.erasure import is_erasure
from consumers.journal.format import Match, Progress
from consumers.topics.document_columns import DocumentColumns
from consumers.topics.parsing import FeedbackRecord
from streamml.data.batch import Truth
from streamml.model.labels import LabelRules

FEEDBACK_AT_ONCE = 500


class Outcome(NamedTuple):
    """What is now known of a document that came without a whole set, and the message that it was served."""

    served: bytes | None  # None if it is lost
    truth: Truth
    timestamp: int = 0  # of the labels
    first: bool = True  # its first feedback, or its first whole set
    owner: int = 0  # with the match, this tells one document from another
    match: Match | None = None


@dataclass(slots=True)
class Joined:
    """What the join did as it moved a partition on to this progress."""

    progress: Progress
    matches: list[Match] = field(default_factory=list)
    examples: DocumentColumns = field(default_factory=DocumentColumns)
    outcomes: list[Outcome] = field(default_factory=list)
    rejected: list[FeedbackRecord] = field(default_factory=list)  # malformed, or given up as unmatched


class Matcher:
    def __init__(self, store: JoinStore, window_ms: int, rules: Callable[[], LabelRules]) -> None:
        """The rules are asked for each time, as a rebuild changes them."""
        self.store, self.window_ms, self._rules = store, window_ms, rules

    def meet_documents(self, owner: int, progress: Progress, rows: DocumentColumns) -> Joined:
        """Pair documents that have just been stored with the feedback that came before them."""
        feedback = [
            record
            for record in self.store.feedback_for_ids(owner, rows.ids)
            if record.partition < len(progress.feedback)
            and progress.feedback_floors[record.partition] <= record.offset < progress.feedback[record.partition]
        ]
        return self._pair(owner, progress, feedback)

    def meet_feedback(self, owner: int, progress: Progress) -> Joined:
        """Pair some of the stored feedback that this partition has not met. One owner also rejects the malformed."""
        feedback: list[FeedbackRecord] = []
        malformed, positions = [], list(progress.feedback)
        for partition, start in enumerate(progress.feedback):
            if start < self.store.feedback_end[partition] and len(feedback) < FEEDBACK_AT_ONCE:
                end = self.store.end_of_feedback(partition, start, self.store.feedback_end[partition], FEEDBACK_AT_ONCE)
                feedback += self.store.feedback_for_partition(owner, partition, start, end)
                if owner == DEAD_LETTER_OWNER:
                    malformed += self.store.malformed_feedback(partition, start, end)
                positions[partition] = end
        joined = self._pair(owner, progress._replace(feedback=tuple(positions)), feedback)
        joined.rejected = malformed
        return joined

    def expire(self, owner: int, progress: Progress, documents_time: int, feedback_time: int) -> Progress:
        """Raise the floors past what nothing can match any more, now that each input has passed these times."""
        assert progress.floor is not None
        first = self.store.first_document_since(owner, progress.floor, feedback_time - self.window_ms)
        feedback_floors = []
        for partition, (start, end) in enumerate(zip(progress.feedback_floors, progress.feedback, strict=True)):
            waiting = self.store.first_feedback_since(partition, start, end, documents_time - self.window_ms)
            feedback_floors.append(end if waiting is None else waiting)
        floor = progress.position if first is None else max(first, progress.floor)
        return progress._replace(floor=floor, feedback_floors=tuple(feedback_floors))

    def resolve(self, progress: Progress, everyone: Sequence[Progress | None]) -> Joined:
        """Find some of the feedback that every partition has given up, by the journal, and that none has matched."""
        unmatched, resolved = [], list(progress.resolved)
        floors = [other.feedback_floors if other else () for other in everyone]
        for partition, (start, *given_up) in enumerate(zip(progress.resolved, *floors, strict=False)):
            if start < min(given_up, default=0):
                resolved[partition] = self.store.end_of_feedback(partition, start, min(given_up), FEEDBACK_AT_ONCE)
                unmatched += self.store.unmatched_feedback(partition, start, resolved[partition])
        return Joined(progress._replace(resolved=tuple(resolved)), rejected=unmatched)

    def _pair(self, owner: int, progress: Progress, feedback: list[FeedbackRecord]) -> Joined:
        joined, examples = Joined(progress), []
        if not feedback:
            return joined
        assert progress.floor is not None
        self.store.index()
        for record in sorted(feedback, key=lambda record: (record.timestamp, record.partition, record.offset)):
            if not (found := self._first_document(owner, progress.floor, record)):
                continue
            (rows, served), row = found
            if self._is_first_elsewhere((rows.timestamps[row], owner), record):
                continue
            match = Match(record.timestamp, record.partition, record.offset, rows.offsets[row], record.truth)
            history = self.store.matches_of(owner, match.document)
            newest = list(islice(history, 1))
            if any(map(is_erasure, newest)):
                match, truth, first_whole_set = match._replace(truth=None), None, False
            else:
                truth, first_whole_set = new_example(rows.truths[row], chain(newest, history), match, self._rules())
            self.store.add_matches(owner, [match], valid=False)
            joined.matches.append(match)
            if truth is not None:
                examples.append(rows.row(row) | {"timestamps": record.timestamp, "truths": truth})
            if truth is not None and not isinstance(rows.truths[row], list):
                message, first = served[row] if served else None, first_whole_set or not newest
                joined.outcomes.append(Outcome(message, truth, match.timestamp, first, owner, match))
        joined.examples = DocumentColumns.of_rows(examples)
        return joined

    def _first_document(self, owner: int, floor: int, record: FeedbackRecord) -> tuple[StoredBlock, int] | None:
        assert record.id is not None
        named = _named_place(record.value)
        for number in self.store.blocks_with(owner, record.id, floor, record.timestamp - self.window_ms):
            rows = (block := self.store.block(number)).rows
            for row in [row for row, name in enumerate(rows.ids) if name == record.id]:
                offset, apart = rows.offsets[row], abs(rows.timestamps[row] - record.timestamp)
                if offset >= floor and apart <= self.window_ms and named in (None, (owner, offset)):
                    return block, row
        return None

    def _is_first_elsewhere(self, ours: tuple[int, int], record: FeedbackRecord) -> bool:
        """Whether another partition is known to have an earlier document for it, so that its owner pairs the two."""
        assert record.id is not None
        for other in self.store.other_partitions_with(ours[1], record.id):
            if found := self._first_document(other, 0, record):
                stored, row = found
                if (stored.rows.timestamps[row], other) < ours:
                    return True
        return False


def _named_place(feedback: bytes) -> tuple[int, int] | None:
    """The partition and offset by which feedback picks one of the documents that share its id."""
    if b'"prediction_source"' in feedback:
        with suppress(ValueError, LookupError, TypeError):
            source = orjson.loads(feedback)["prediction_source"]
            return source["partition"], source["offset"]
    return None
