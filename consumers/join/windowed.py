"""The join when it is on. It fills its store from the input topics, and empties it as the journal allows."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from consumers.clock import Clock
from consumers.join.base import Join
from consumers.join.matching import Joined, Matcher, Outcome
from consumers.join.served import outcomes_of
from consumers.join.store import DEAD_LETTER_OWNER
from consumers.journal.format import Entry, Progress
from consumers.kafka.port import Partition
from consumers.topics.document_columns import DocumentColumns
from consumers.topics.parsing import FeedbackRecord
from consumers.topics.reader import InputReader
from consumers.topics.setup import GRACE_MS, TopicPartitions

_MAINTENANCE_SECONDS = 1.0
_FEEDBACK_BATCHES_A_ROUND = 8
_WORTH_A_THREAD = 256  # documents

_writer = ThreadPoolExecutor(1, "join")


class WindowedJoin(Join):
    def __init__(self, matcher: Matcher, inputs: InputReader, clock: Clock) -> None:
        self._store, self._matcher, self._inputs, self._clock = matcher.store, matcher, inputs, clock
        self._grace = min(matcher.window_ms, GRACE_MS)
        self._expiry_seconds = min(max(matcher.window_ms / 100_000, 0.5), 60)
        self._expire_at: dict[int, float] = {}
        self._maintain_at = self._scrub_at = 0.0
        self._evicting, self._scrubbed = False, False

    def enter(self, owner: int, progress: Progress) -> Progress:
        floor = progress.position if progress.floor is None else progress.floor
        self._store.rewind(owner, floor, progress.position)
        self._expire_at[owner] = 0
        return progress._replace(floor=floor)

    def start_feedback(self, topics: TopicPartitions) -> None:
        """Every worker copies all feedback that is not yet resolved, so a rebalance never has to go back for any."""
        for partition in topics.feedback:
            if partition not in self._inputs:
                number, ends = partition.number, self._store.feedback_end
                if number not in ends or number < len(self._store.resolved()):
                    ends[number] = max(ends.get(number, 0), self._beginning(partition))
                self._inputs.start(partition, ends[number])

    def cover(self, owner: int, progress: Progress, topics: TopicPartitions) -> Progress:
        if len(progress.feedback) >= len(topics.feedback):
            return progress
        starts = tuple(map(self._beginning, topics.feedback[len(progress.feedback) :]))
        resolved = progress.resolved + starts if owner == DEAD_LETTER_OWNER else ()
        return progress._replace(
            feedback=progress.feedback + starts, feedback_floors=progress.feedback_floors + starts, resolved=resolved
        )

    def first_needed(self, owner: int, progress: Progress, topics: TopicPartitions) -> int | None:
        if len(progress.feedback) != len(topics.feedback):
            return None
        for partition, position in zip(topics.feedback, progress.feedback, strict=True):
            self._inputs.expect(partition, position)
        return None if self._lacks_feedback(progress) else self._store.documents_end[owner]

    def is_restoring(self, owner: int, progress: Progress) -> bool:
        return self._store.documents_end[owner] < progress.position or self._lacks_feedback(progress)

    def restore_documents(self, owner: int, rows: DocumentColumns) -> None:
        self._store.add_documents(owner, rows, None)

    @contextmanager
    def expecting(self, rows: DocumentColumns) -> Iterator[None]:
        """SQLite releases the GIL, so it writes out earlier batches meanwhile."""
        rows.pack_ahead()
        writing = _writer.submit(self._store.commit) if len(rows) >= _WORTH_A_THREAD else None
        try:
            yield
        finally:
            if writing:
                writing.result()

    def add_documents(self, owner: int, progress: Progress, rows: DocumentColumns, served: Sequence[bytes]) -> Joined:
        self._store.add_documents(owner, rows, served)
        return self._matcher.meet_documents(owner, progress, rows)

    def add_feedback(self, feedback: Sequence[FeedbackRecord]) -> None:
        self._store.add_feedback(feedback)

    def note_positions(self, owners: Iterable[int], topics: TopicPartitions) -> None:
        for owner in owners:
            self._store.documents_end[owner] = self._inputs.position(topics.documents[owner])
        for partition in topics.feedback:
            self._store.feedback_end[partition.number] = self._inputs.position(partition)

    def has_unmet_feedback(self, progress: Progress) -> bool:
        return any(self._store.feedback_end[number] > position for number, position in enumerate(progress.feedback))

    def advance(self, owner: int, progress: Progress, topics: TopicPartitions) -> Iterator[Joined]:
        for _ in range(_FEEDBACK_BATCHES_A_ROUND):
            if not self.has_unmet_feedback(progress):
                if self._clock.monotonic() >= self._expire_at[owner]:
                    yield from self._expire(owner, progress, topics)
                return
            yield (joined := self._matcher.meet_feedback(owner, progress))
            progress = joined.progress

    def outcomes(self, owner: int, examples: DocumentColumns, entry: Entry) -> Sequence[Outcome]:
        return outcomes_of(self._store, owner, examples, entry.matches)

    def waiting_documents(self, owners: Iterable[int]) -> int:
        return sum(self._store.sizes.get(owner, 0) for owner in owners)

    def maintain(self) -> None:
        due = self._clock.monotonic() >= self._maintain_at
        if due or self._evicting:
            journalled = {number: self._store.journalled(number) for number in self._store.cursors}
            floors = {number: each.floor for number, each in journalled.items() if each and each.floor}
            self._evicting = self._store.evict(floors, self._store.resolved())
            self._scrubbed &= not self._evicting
        if not self._scrubbed and not self._evicting and self._clock.monotonic() >= self._scrub_at:
            self._store.scrub()
            self._scrubbed, self._scrub_at = True, self._clock.monotonic() + self._expiry_seconds
        if due:
            self._store.index()
            self._store.commit()
            self._maintain_at = self._clock.monotonic() + _MAINTENANCE_SECONDS

    def _expire(self, owner: int, progress: Progress, topics: TopicPartitions) -> Iterator[Joined]:
        documents_time = self._inputs.time_passed(topics.documents[owner]) - self._grace
        feedback_time = min(map(self._inputs.time_passed, topics.feedback)) - self._grace
        expired = self._matcher.expire(owner, progress, documents_time, feedback_time)
        everyone = (
            [self._store.journalled(each.number) for each in topics.documents] if owner == DEAD_LETTER_OWNER else []
        )
        joined = self._matcher.resolve(expired, everyone)
        if joined.progress == expired:  # or else there may be more to resolve at once
            self._expire_at[owner] = self._clock.monotonic() + self._expiry_seconds
        if joined.progress != progress:
            yield joined

    def _lacks_feedback(self, progress: Progress) -> bool:
        ends = self._store.feedback_end
        return any(ends.get(number, 0) < position for number, position in enumerate(progress.feedback))

    def _beginning(self, partition: Partition) -> int:
        """Where a feedback partition begins for anyone new to it."""
        resolved, number = self._store.resolved(), partition.number
        return resolved[number] if number < len(resolved) else self._inputs.bounds[partition].start
