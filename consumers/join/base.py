"""What a worker asks of the join, and the answers when the join is off. `owner` is a partition of documents."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from consumers.join.matching import Joined, Outcome
from consumers.journal.format import Entry, Progress
from consumers.topics.document_columns import DocumentColumns
from consumers.topics.parsing import FeedbackRecord
from consumers.topics.setup import TopicPartitions


class Join:
    """With `--join-window 0` no feedback is read, and no document waits. `WindowedJoin` overrides every method."""

    def enter(self, owner: int, progress: Progress) -> Progress:
        """Get ready for a partition that was claimed at this progress."""
        return progress

    def start_feedback(self, topics: TopicPartitions) -> None:
        """Read every partition of feedback."""

    def cover(self, owner: int, progress: Progress, topics: TopicPartitions) -> Progress:
        """Give the progress a place for every feedback partition."""
        return progress

    def first_needed(self, owner: int, progress: Progress, topics: TopicPartitions) -> int | None:
        """The offset from which to read documents; None until the feedback that they have met is at hand."""
        return progress.position

    def is_restoring(self, owner: int, progress: Progress) -> bool:
        return False

    def restore_documents(self, owner: int, rows: DocumentColumns) -> None:
        """Take documents that were answered before, and still wait for feedback."""

    @contextmanager
    def expecting(self, rows: DocumentColumns) -> Iterator[None]:
        """Do what can be done while the model tags these documents. The join must not be used meanwhile."""
        yield

    def add_documents(self, owner: int, progress: Progress, rows: DocumentColumns, served: Sequence[bytes]) -> Joined:
        """Take documents that were just tagged, and pair them with the feedback that came first."""
        return Joined(progress)

    def add_feedback(self, feedback: Sequence[FeedbackRecord]) -> None:
        """Keep feedback until every partition has met it."""

    def note_positions(self, owners: Iterable[int], topics: TopicPartitions) -> None:
        """Everything that the input reader has passed has been handed over."""

    def has_unmet_feedback(self, progress: Progress) -> bool:
        return False

    def advance(self, owner: int, progress: Progress, topics: TopicPartitions) -> Iterable[Joined]:
        """Pair new feedback with a partition's waiting documents, and expire what has waited long enough."""
        return ()

    def outcomes(self, owner: int, examples: DocumentColumns, entry: Entry) -> Sequence[Outcome]:
        """The predictions of this worker for which another worker's entry brings the labels."""
        return ()

    def waiting_documents(self, owners: Iterable[int]) -> int:
        return 0

    def maintain(self) -> None:
        """Called in every round, for upkeep that is done a little at a time."""
