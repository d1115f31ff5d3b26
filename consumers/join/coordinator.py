"""Keeps the join's store in step with Kafka: fills it from the input, and empties it as the journal allows."""

from collections.abc import Sequence

from consumers.clock import Clock
from consumers.join.matching import DEAD_LETTER_OWNER, Join
from consumers.journal.format import Progress
from consumers.kafka.port import Partition
from consumers.topics.parsing import FeedbackRecord
from consumers.topics.reader import InputReader
from consumers.topics.setup import TopicPartitions

_GRACE_MS = 300_000  # how long after its timestamp a record may still reach its topic
_TIDY_SECONDS = 1.0


class JoinCoordinator:
    def __init__(self, join: Join, inputs: InputReader, clock: Clock) -> None:
        self.store, self.join = join.store, join
        self._inputs, self._clock = inputs, clock
        self._grace = min(join.window_ms, _GRACE_MS)
        self._sweep_seconds = min(max(join.window_ms / 100_000, 0.5), 60)
        self._sweep_at: dict[int, float] = {}
        self._tidy_at, self._evicting = 0.0, False

    def read_feedback(self, layout: TopicPartitions) -> None:
        """Every worker copies all feedback that is not yet judged, so a rebalance never has to go back for any."""
        for partition in layout.feedback:
            if partition not in self._inputs:
                number, ends = partition.number, self.store.feedback_end
                if number not in ends or number < len(self._judged()):
                    ends[number] = max(ends.get(number, 0), self._beginning(partition))
                self._inputs.start(partition, ends[number])

    def enter(self, owner: int, progress: Progress) -> Progress:
        """Make the store fit the progress at which a partition was claimed."""
        floor = progress.position if progress.floor is None else progress.floor
        self.store.rewind(owner, floor, progress.position)
        self._sweep_at[owner] = 0
        return progress._replace(floor=floor)

    def cover(self, owner: int, progress: Progress, layout: TopicPartitions) -> Progress:
        """Give the progress a place for every feedback partition."""
        if len(progress.feedback) >= len(layout.feedback):
            return progress
        starts = tuple(map(self._beginning, layout.feedback[len(progress.feedback) :]))
        judged = progress.judged + starts if owner == DEAD_LETTER_OWNER else ()
        return progress._replace(
            feedback=progress.feedback + starts, feedback_floors=progress.feedback_floors + starts, judged=judged
        )

    def has_feedback(self, progress: Progress, layout: TopicPartitions) -> bool:
        """Whether the store holds all the feedback that this progress has met."""
        if len(progress.feedback) != len(layout.feedback):
            return False
        for partition, position in zip(layout.feedback, progress.feedback, strict=True):
            self._inputs.expect(partition, position)
        return not self._lacks_feedback(progress)

    def is_restoring(self, owner: int, progress: Progress) -> bool:
        return self.store.documents_end[owner] < progress.position or self._lacks_feedback(progress)

    def has_unmet_feedback(self, progress: Progress) -> bool:
        return any(self.store.feedback_end[number] > position for number, position in enumerate(progress.feedback))

    def sweep(self, owner: int, progress: Progress, layout: TopicPartitions) -> tuple[Progress, list[FeedbackRecord]]:
        """Now and then, expire what has waited long enough. The judge is also given feedback that found nothing."""
        if self._clock.monotonic() < self._sweep_at[owner] or self.has_unmet_feedback(progress):
            return progress, []
        documents_time = self._inputs.time_passed(layout.documents[owner]) - self._grace
        feedback_time = min(map(self._inputs.time_passed, layout.feedback)) - self._grace
        progress = self.join.expire(owner, progress, documents_time, feedback_time)
        everyone = (
            [self._valid(partition.number) for partition in layout.documents] if owner == DEAD_LETTER_OWNER else []
        )
        judged, unmatched = self.join.judge(progress, everyone)
        if judged == progress:
            self._sweep_at[owner] = self._clock.monotonic() + self._sweep_seconds
        return judged, unmatched

    def tidy(self) -> None:
        """Index, evict and commit, a little at a time."""
        due = self._clock.monotonic() >= self._tidy_at
        if due or self._evicting:
            valid = {number: self._valid(number) for number in self.store.cursors}
            floors = {number: each.floor for number, each in valid.items() if each and each.floor}
            self._evicting = self.store.evict(floors, self._judged())
        if due:
            self.store.index()
            self.store.commit()
            self._tidy_at = self._clock.monotonic() + _TIDY_SECONDS

    def _lacks_feedback(self, progress: Progress) -> bool:
        return any(
            self.store.feedback_end.get(number, 0) < position for number, position in enumerate(progress.feedback)
        )

    def _valid(self, number: int) -> Progress | None:
        cursor = self.store.cursors.get(number)
        return cursor.progress if cursor else None

    def _judged(self) -> Sequence[int]:
        progress = self._valid(DEAD_LETTER_OWNER)
        return progress.judged if progress else ()

    def _beginning(self, partition: Partition) -> int:
        """Where a feedback partition begins for anyone new to it."""
        judged = self._judged()
        return judged[partition.number] if partition.number < len(judged) else self._inputs.bounds[partition].start
