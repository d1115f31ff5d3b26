"""Decides when to save the model, and restores it.

The model holds examples that the journal has not confirmed yet, and may never accept. So a checkpoint begins as a copy
in memory, and is written only when the journal has confirmed every example in it. Tagging goes on meanwhile.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from consumers.clock import Clock
from consumers.journal.manifest import Manifest
from consumers.journal.validity import Cursor, dump_cursors, load_cursors
from consumers.migrations import Json, migrate, stamp
from consumers.replica.replica import Replica
from consumers.replica.snapshot_buffer import SnapshotBuffer
from streamml.model.file import Snapshot

_RECORDS_WORTH_A_CHECKPOINT = 10_000  # even if they taught nothing


@dataclass
class Checkpoint:
    """The section that makes a model file a checkpoint: which journal the model has learned, and how far."""

    section: ClassVar[str] = "checkpoint"
    manifest: Manifest
    cursors: dict[int, Cursor]

    def as_dict(self) -> Json:
        return stamp({"manifest": self.manifest.as_dict(), "cursors": dump_cursors(self.cursors)})

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        values = migrate("checkpoint", saved, ("manifest", "cursors"))
        return cls(Manifest.from_dict(values["manifest"]), load_cursors(values["cursors"]))


class CheckpointFiles(Protocol):
    def load(self) -> Snapshot | None:
        """The newest sound checkpoint, once any save has ended."""

    def buffer(self, size: int) -> SnapshotBuffer | None:
        """Memory for a copy of the model. The first call only begins to make it ready, which keeps this `busy`."""

    def save(self, checkpoint: Snapshot) -> None:
        """Begin to write one."""

    def busy(self) -> bool:
        """Whether one is being written. Raises if that failed."""

    def wait(self) -> None:
        """Wait for any save, and hold no memory for a copy any more."""

    def delete_checkpoints(self) -> None: ...


class _Pending(NamedTuple):
    snapshot: Snapshot
    cursors: dict[int, Cursor]
    unconfirmed: set[int]


class Checkpointer:
    def __init__(self, files: CheckpointFiles, replica: Replica, interval: float, clock: Clock) -> None:
        self._files, self._replica, self._interval, self._clock = files, replica, interval, clock
        self._pending: _Pending | None = None
        self._saved: tuple[int, int] | None = None  # the examples and the journal records in the newest checkpoint
        self._due_at = 0.0

    def restore(self, snapshot: Snapshot | None) -> None:
        """Go back to a checkpoint, or to the first model."""
        self._replica.served_model.restore(snapshot)
        cursors = checkpoint.cursors if snapshot and (checkpoint := snapshot.get(Checkpoint)) else {}
        self._replica.rewind(cursors)
        self._saved = (self._replica.served_model.learned, _records(cursors)) if snapshot else None
        self._due_at = self._clock.monotonic() + self._interval

    def reload(self) -> None:
        self._pending = None  # first, so that there are never two copies
        self.restore(self._files.load())

    def start_afresh(self, replica: Replica) -> None:
        """The journal was rebuilt. The old checkpoints may hold what it has erased."""
        self._replica, self._pending, self._saved = replica, None, None
        self._files.delete_checkpoints()
        self.hurry()

    def hurry(self) -> None:
        self._due_at = 0

    def is_due(self) -> bool:
        busy = self._files.busy() or self._pending
        return not busy and self._clock.monotonic() >= self._due_at and self._has_news()

    def begin(self, unconfirmed: Collection[int]) -> bool:
        """Copy the model, if the memory is ready. It is written once `confirm` has named each of these partitions."""
        if buffer := self._files.buffer(self._replica.served_model.nbytes):
            self._copy(buffer, unconfirmed)
        return buffer is not None

    def confirm(self, number: int) -> None:
        """The journal, as far as it is read, has exactly the examples of this partition that the copy holds."""
        if self._pending and number in self._pending.unconfirmed:
            self._pending.cursors[number] = self._replica.cursor(number)
            self._pending.unconfirmed.remove(number)
            self._save_if_confirmed()

    def finish(self) -> None:
        """Begin the last checkpoint, when all work is confirmed."""
        if self._has_news() and not self._replica.sealed:
            self._files.wait()
            self._copy(SnapshotBuffer(self._replica.served_model.nbytes), ())

    def _has_news(self) -> bool:
        if self._saved is None or self._replica.served_model.learned > self._saved[0]:
            return True
        return _records(self._replica.learned_to()) > self._saved[1] + _RECORDS_WORTH_A_CHECKPOINT

    def _copy(self, buffer: SnapshotBuffer, unconfirmed: Collection[int]) -> None:
        self._due_at = self._clock.monotonic() + self._interval
        snapshot = self._replica.served_model.snapshot(buffer)
        self._pending = _Pending(snapshot, self._replica.learned_to(), set(unconfirmed))
        self._save_if_confirmed()

    def _save_if_confirmed(self) -> None:
        if self._pending and not self._pending.unconfirmed:
            (snapshot, cursors, _), self._pending = self._pending, None
            self._saved = snapshot.description["learned"], _records(cursors)
            self._replica.commit_followers()
            self._files.save(snapshot.put(Checkpoint(self._replica.manifest, cursors)))


def _records(cursors: Mapping[int, Cursor]) -> int:
    return sum(cursor.offset for cursor in cursors.values())
