"""One worker's ownership of one partition: its claim, and its work on the way into the journal.

A step's predictions and dead letters are acknowledged first. Then it joins the draft of the next entry. One entry is
out at a time, and is sent again unchanged until it has been read back under this claim.
"""

import os
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from consumers.journal.format import Entry, Frame, Kind, Progress
from consumers.journal.topic import outgoing
from consumers.journal.validity import Cursor
from consumers.kafka.port import Partition, Writer
from consumers.topics.delivery import Delivery

# Entries wait a little, so that a trickle does not fill the journal with tiny ones.
_LINGER_SECONDS, _EMPTY_LINGER_SECONDS = 0.2, 1.0
_FULL_ENTRY_BYTES = 1 << 19
_READ_BACK_SECONDS = 30.0
_STEP_BYTES, _MATCH_BYTES = 1 << 15, 100


@dataclass(slots=True)
class BatchResult:
    """What one batch did."""

    entry: Entry
    deliveries: list[Delivery] = field(default_factory=list)
    input_bytes: int = 0
    timestamps: Sequence[int] = ()  # of the documents that it answered
    dead_letters: int = 0
    cut: bool = False  # an entry must end here, for a checkpoint


def _weight(entry: Entry) -> int:
    return sum(map(len, entry.blocks)) + _MATCH_BYTES * len(entry.matches)


class OwnedPartition:
    def __init__(self, journal: Partition, writer: Writer, committed: int | None, now: float) -> None:
        self._journal, self._writer = journal, writer
        self.token = os.urandom(16)
        self.committed = committed  # the group's offset, from before the claim
        self.claim: int | None = None
        self.leaving = False
        self.progress = Progress(0)
        self._confirmed: Progress | None = self.progress
        self.unconfirmed_bytes = 0  # bytes of work that is not confirmed
        self._sequence = 0
        self._steps: deque[BatchResult] = deque()
        self._draft, self._draft_cut = Entry(self.progress), False
        self._sent: Entry | None = None
        self._sent_cut = False
        self._delivery: Delivery | None = None
        self._post([Frame(Kind.CLAIM, self.token)], now)

    def begin(self, cursor: Cursor, progress: Progress) -> None:
        """The claim has been read back, with everything before it."""
        self.claim, self._confirmed, self._delivery = cursor.claim, cursor.progress, None
        self.progress = self._draft.progress = progress

    @property
    def awaiting_acknowledgement(self) -> bool:
        return bool(self._steps)

    @property
    def learned_unconfirmed(self) -> bool:
        """Whether the model holds examples that the journal may never accept."""
        entries = [*(step.entry for step in self._steps), self._draft, self._sent]
        return any(entry and entry.blocks for entry in entries)

    @property
    def settled(self) -> bool:
        return (
            not (self._steps or self._sent or self._draft_cut or self.unconfirmed_bytes)
            and self.progress == self._confirmed
        )

    def add(self, step: BatchResult) -> None:
        assert step.entry.progress is not None
        self.progress = step.entry.progress
        self._steps.append(step)
        self.unconfirmed_bytes += _STEP_BYTES + step.input_bytes + _weight(step.entry)

    def collect(self, now: float) -> list[BatchResult]:
        """Send again what failed, and move the steps that are acknowledged into the draft. Returns them."""
        if self._delivery and self._delivery.delivered(now) and now > self._posted_at + _READ_BACK_SECONDS:
            self._post(self._frames, now)  # a broker can lose what it acknowledged
        for step in self._steps:
            step.deliveries = [delivery for delivery in step.deliveries if not delivery.delivered(now)]
        collected = []
        while self._steps and not self._steps[0].deliveries and not self._draft_cut:
            collected.append(step := self._steps.popleft())
            self._draft.progress, self._draft_cut = step.entry.progress, step.cut
            self._draft.blocks += step.entry.blocks
            self._draft.matches += step.entry.matches
            self.unconfirmed_bytes -= _STEP_BYTES + step.input_bytes
        if not self._steps and not self._draft_cut:
            self._draft.progress = self.progress  # which may have moved with nothing to send
        return collected

    def entry_due(self, now: float) -> bool:
        if self.claim is None or self._sent:
            return False
        weight = _weight(self._draft)
        if self._draft_cut or weight >= _FULL_ENTRY_BYTES:
            return True
        if not weight and self._draft.progress == self._confirmed:
            return False
        return self.leaving or now >= self._posted_at + (_LINGER_SECONDS if weight else _EMPTY_LINGER_SECONDS)

    def send_entry(self, now: float) -> None:
        assert self.claim is not None
        self._sent, self._sent_cut = self._draft, self._draft_cut
        self._draft, self._draft_cut = Entry(self._sent.progress), False
        self._post(self._sent.frames(self.claim, self._sequence), now)
        self._sequence += len(self._frames)

    def confirm(self) -> bool:
        """The entry that was out has been read back. Returns whether it ends at a cut."""
        assert self._sent is not None and self._sent.progress is not None
        self.unconfirmed_bytes -= _weight(self._sent)
        self._confirmed, self._sent, self._delivery = self._sent.progress, None, None
        return self._sent_cut

    def _post(self, frames: Iterable[Frame], now: float) -> None:
        self._frames, self._posted_at = list(frames), now
        self._delivery = Delivery(self._writer, outgoing(self._journal, self._frames))
