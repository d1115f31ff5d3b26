"""What a worker asks of the join, and the answers when the join is off. `owner` is a partition of documents."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

from consumers.join.matching import Joined, Outcome
from consumers.journal.format import Entry, Progress
from consumers.topics.document_columns import DocumentColumns
from consumers.topics.parsing import FeedbackRecord
from consumers.topics.setup import TopicPartitions


class Join(Protocol):
    def enter(self, owner: int, progress: Progress) -> Progress:
        """Get ready for a partition that was claimed at this progress."""

    def start_feedback(self, topics: TopicPartitions) -> None:
        """Read every partition of feedback."""

    def cover(self, owner: int, progress: Progress, topics: TopicPartitions) -> Progress:
        """Give the progress a place for every feedback partition."""

    def first_needed(self, owner: int, progress: Progress, topics: TopicPartitions) -> int | None:
        """The offset from which to read documents; None until the feedback that they have met is at hand."""

    def is_restoring(self, owner: int, progress: Progress) -> bool: ...

    def restore_documents(self, owner: int, rows: DocumentColumns) -> None:
        """Take documents that were answered before, and still wait for feedback."""

    def expect_documents(self, rows: DocumentColumns) -> None:
        """Begin what can be done while the model tags them."""

    def add_documents(self, owner: int, progress: Progress, rows: DocumentColumns, served: Sequence[bytes]) -> Joined:
        """Take documents that were just tagged, and pair them with the feedback that came first."""

    def add_feedback(self, feedback: Sequence[FeedbackRecord]) -> None:
        """Keep feedback until every partition has met it."""

    def note_positions(self, owners: Iterable[int], topics: TopicPartitions) -> None:
        """Everything that the input reader has passed has been handed over."""

    def has_unmet_feedback(self, progress: Progress) -> bool: ...

    def advance(self, owner: int, progress: Progress, topics: TopicPartitions) -> Iterable[Joined]:
        """Pair new feedback with a partition's waiting documents, and expire what has waited long enough."""

    def outcomes(self, owner: int, examples: DocumentColumns, entry: Entry) -> Sequence[Outcome]:
        """The predictions of this worker for which another worker's entry brings the labels."""

    def waiting_documents(self, owners: Iterable[int]) -> int: ...

    def maintain(self) -> None:
        """Called in every round, for upkeep that is done a little at a time."""


def _always(answer: object) -> Callable[..., Any]:
    return lambda *_: answer


class NoJoin:
    """With `--join-window 0` no feedback is read, and no document waits."""

    start_feedback = restore_documents = expect_documents = add_feedback = note_positions = maintain = _always(None)
    is_restoring = has_unmet_feedback = _always(False)
    advance = outcomes = _always(())
    waiting_documents = _always(0)

    def enter(self, owner: int, progress: Progress) -> Progress:
        return progress

    def cover(self, owner: int, progress: Progress, topics: TopicPartitions) -> Progress:
        return progress

    def first_needed(self, owner: int, progress: Progress, topics: TopicPartitions) -> int:
        return progress.position

    def add_documents(self, owner: int, progress: Progress, rows: DocumentColumns, served: Sequence[bytes]) -> Joined:
        return Joined(progress)
