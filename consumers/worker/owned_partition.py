"""One partition that a worker owns: its claim, and its work on the way into the journal.

A batch's predictions and dead letters are acknowledged first. Then it joins the draft of the next entry. One entry is
out at a time, and is sent again unchanged until it has been read back under this claim.
"""

import os
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from consumers.journal.format import NO_CLAIM, Entry, Frame, Kind, Progress
from consumers.journal.topic import outgoing
from consumers.journal.validity import Cursor
from consumers.kafka.port import Partition, Writer
from consumers.topics.delivery import Delivery
from consumers.worker.partition_state import TRANSITIONS, Event, PartitionState
from consumers.worker.status import Unsent

# Entries wait a little, so that a trickle does not fill the journal with tiny ones.
_LINGER_SECONDS, _EMPTY_LINGER_SECONDS = 0.2, 1.0
_FULL_ENTRY_BYTES = 1 << 19
_READ_BACK_SECONDS = 30.0
_FEEDBACK_LAG = 1 / 20  # of the join window: how long the journal may lack the positions of feedback for others
_BATCH_OVERHEAD_BYTES = 1 << 15


@dataclass(slots=True)
class BatchResult:
    """What one batch did. Several are merged into the draft of an entry."""

    entry: Entry
    deliveries: list[Delivery] = field(default_factory=list)
    input_bytes: int = 0
    timestamps: Sequence[int] = ()  # of the documents that it answered
    dead_letters: int = 0
    checkpoint: bool = False  # the model was copied just after it, so an entry must end here
    since: float | None = None  # when the wait for its acknowledgement began
    held: list[Delivery] = field(default_factory=list)  # sent only once the entry is confirmed


class OwnedPartition:
    def __init__(self, journal: Partition, writer: Writer, committed: int | None, window: float, now: float) -> None:
        self._journal, self._writer = journal, writer
        self._lag_seconds = window * _FEEDBACK_LAG
        self._exact_at = now + self._lag_seconds
        self.number, self.state = journal.number, PartitionState.CLAIMING
        self.token = os.urandom(16)
        self.committed = committed  # the group's offset, from before the claim
        self.progress = Progress(0)
        self.unconfirmed_bytes = 0
        self._claim, self._sequence = NO_CLAIM, 0
        self._confirmed: Progress | None = self.progress
        self._batches: deque[BatchResult] = deque()  # whose output is not all acknowledged
        self._draft = BatchResult(Entry(self.progress))
        self._sent: BatchResult | None = None
        self._delivery: Delivery | None = None
        self._post([Frame(Kind.CLAIM, self.token)], now)

    def move(self, event: Event) -> None:
        self.state = TRANSITIONS[self.state, event]

    def begin(self, cursor: Cursor, progress: Progress) -> None:
        """The claim has been read back, with everything before it."""
        self.move(Event.CLAIM_READ)
        self._claim, self._confirmed, self._delivery = cursor.claim, cursor.progress, None
        self.progress = self._draft.entry.progress = progress

    @property
    def awaiting_acknowledgement(self) -> bool:
        return bool(self._batches)

    def unsent(self, now: float) -> Unsent:
        began = [batch.since for batch in self._batches if batch.deliveries and batch.since is not None]
        if self._delivery and not self._post_acknowledged:
            began.append(self._posted_at)
        predictions = sum(len(batch.timestamps) for batch in self._batches if batch.deliveries)
        return Unsent(predictions, now - min(began, default=now))

    @property
    def learned_unconfirmed(self) -> bool:
        """Whether the model holds examples that the journal may never accept."""
        return any(batch and batch.entry.blocks for batch in (*self._batches, self._draft, self._sent))

    @property
    def all_confirmed(self) -> bool:
        in_hand = self.unconfirmed_bytes or self._sent or self._draft.checkpoint
        return not in_hand and self.progress == self._confirmed

    def add(self, batch: BatchResult) -> None:
        assert batch.entry.progress is not None
        self.progress = batch.entry.progress
        self._batches.append(batch)
        self.unconfirmed_bytes += _BATCH_OVERHEAD_BYTES + batch.input_bytes + batch.entry.nbytes

    def write_ahead(self, rows: list[bytes], held: Iterable[Delivery]) -> None:
        """Put these in the next entry, ahead of their batch, and release the deliveries once it is confirmed."""
        self._draft.entry.rows += rows
        self._draft.held += held
        self.unconfirmed_bytes += sum(map(len, rows))

    def collect(self, now: float) -> list[BatchResult]:
        """Send again what failed, and move the batches that are acknowledged into the draft. Returns them."""
        self._post_acknowledged = bool(self._delivery and self._delivery.delivered(now))
        if self._post_acknowledged and now > self._posted_at + _READ_BACK_SECONDS:
            self._post(self._frames, now)  # a broker can lose what it acknowledged
        for batch in self._batches:
            batch.since = now if batch.since is None else batch.since
            batch.deliveries = [delivery for delivery in batch.deliveries if not delivery.delivered(now)]
        collected, draft = [], self._draft
        while self._batches and not self._batches[0].deliveries and not draft.checkpoint:
            collected.append(batch := self._batches.popleft())
            draft.entry.extend(batch.entry)
            draft.checkpoint = batch.checkpoint
            draft.dead_letters += batch.dead_letters
            self.unconfirmed_bytes -= _BATCH_OVERHEAD_BYTES + batch.input_bytes
        if not self._batches and not draft.checkpoint:
            draft.entry.progress = self.progress  # which may have moved with nothing to send
        return collected

    def entry_due(self, now: float) -> bool:
        if self.state is PartitionState.CLAIMING or self._sent:
            return False
        size = self._draft.entry.nbytes
        if self._draft.checkpoint or self._draft.held or size >= _FULL_ENTRY_BYTES:
            return True
        linger = _LINGER_SECONDS if size else _EMPTY_LINGER_SECONDS
        if self.state is not PartitionState.DRAINING and now < self._posted_at + linger:
            return False
        return bool(size) or self._progress_to_send(now) != self._confirmed

    def send_entry(self, now: float) -> None:
        progress = self._progress_to_send(now)
        if progress == self._draft.entry.progress:
            self._exact_at = now + self._lag_seconds
        self._sent, self._draft = self._draft, BatchResult(Entry(self._draft.entry.progress))
        self._sent.entry.progress = progress
        self._post(self._sent.entry.frames(self._claim, self._sequence, self._confirmed), now)
        self._sequence += len(self._frames)

    def confirm(self) -> bool:
        """The entry that was out has been read back. Returns whether a checkpoint waits for it."""
        assert self._sent is not None
        sent, self._sent, self._delivery = self._sent, None, None
        self.unconfirmed_bytes -= sent.entry.nbytes
        self._confirmed = sent.entry.progress
        for delivery in sent.held:
            delivery.release()
        return sent.checkpoint

    def _progress_to_send(self, now: float) -> Progress | None:
        """The draft's, but with the old positions in the feedback partitions where nothing was matched.

        Every owner reads all feedback, and most of it is for others. To journal each step would make the journal grow
        with the square of the partitions, and the next owner loses nothing by passing over that feedback again.
        """
        new, old = self._draft.entry.progress, self._confirmed
        exact = self.state is PartitionState.DRAINING or self._draft.dead_letters or now >= self._exact_at
        if exact or not new or not old or (len(new.feedback), new.resolved) != (len(old.feedback), old.resolved):
            return new
        feedback = list(old.feedback)
        for number in {match.partition for match in self._draft.entry.matches}:
            feedback[number] = new.feedback[number]
        return new._replace(feedback=tuple(feedback), feedback_floors=old.feedback_floors)

    def _post(self, frames: Iterable[Frame], now: float) -> None:
        self._frames, self._posted_at, self._post_acknowledged = list(frames), now, False
        self._delivery = Delivery(self._writer, outgoing(self._journal, self._frames))
