"""Keeps a model equal to the journal, and saves it as a checkpoint whenever all that it holds is valid."""

from collections.abc import Collection, Iterator, Mapping
from typing import Protocol

from consumers.errors import Halt
from consumers.join.served import outcomes_of
from consumers.join.store import JoinStore
from consumers.journal.format import NO_CLAIM, Entry
from consumers.journal.manifest import Manifest
from consumers.journal.topic import damaged
from consumers.journal.validity import Claim, Cursor, Seal, Validator
from consumers.kafka.port import Bounds, OutOfRange, Partition, Reader
from consumers.replica.served_model import ServedModel
from consumers.replica.snapshot_buffer import SnapshotBuffer
from consumers.topics.document_columns import DocumentColumns
from streamml.model.file import Snapshot

CHECKPOINT_VERSION = 1
_RECORDS_AT_ONCE = 100
_RECORDS_WORTH_A_CHECKPOINT = 10_000  # even if they taught nothing


class Checkpoints(Protocol):
    def load(self) -> Snapshot | None:
        """The newest sound checkpoint, once any save has ended."""

    def buffer(self, size: int) -> SnapshotBuffer | None:
        """Memory for a copy of the model. The first call only begins to make it ready, which keeps this `busy`."""

    def save(self, checkpoint: Snapshot) -> None:
        """Begin to write one."""

    def busy(self) -> bool:
        """Whether one is being written. Raises if that failed."""

    def settle(self) -> None:
        """Wait for any save, and hold no memory for a copy any more."""


class Replica:
    def __init__(
        self,
        topic: str,
        manifest: Manifest,
        reader: Reader,
        served_model: ServedModel,
        files: Checkpoints,
        store: JoinStore | None,
    ) -> None:
        self._topic, self._manifest, self._reader = topic, manifest, reader
        self._served_model, self._files, self._store = served_model, files, store
        self._ends: dict[int, int] = {}
        self._validators: dict[int, Validator] = {}

    def restore(self, checkpoint: Snapshot | None) -> None:
        """Go back to a checkpoint, to read the journal on from there."""
        self._served_model.restore(checkpoint)
        saved = checkpoint.extra["cursors"] if checkpoint else []
        self._restored_to = {number: Cursor.load(cursor) for number, cursor in saved}
        self._saved = (self._served_model.learned, self._records(self._restored_to)) if checkpoint else None
        self._cut: Snapshot | None = None  # a checkpoint that waits for its own entries to be read back
        self._cut_cursors: dict[int, Cursor] = {}
        self._cut_awaits: set[int] = set()
        self._goal: dict[int, int] | None = None
        self.caught_up = False
        for number in self._validators:
            self._follow(number)

    def reload(self) -> None:
        """Go back to the newest checkpoint on disk."""
        self._cut = None  # first, so that there are never two copies
        self.restore(self._files.load())

    def survey(self, bounds: Mapping[Partition, Bounds]) -> None:
        self._ends = {partition.number: end for partition, (_, end) in bounds.items() if partition.topic == self._topic}
        for number, cursor in self._cursors().items():
            if cursor.offset > self._ends.get(number, 0):
                raise damaged(Partition(self._topic, number), cursor.offset - 1)
        for number in self._ends.keys() - self._validators.keys():
            self._follow(number)
        self._goal = self._goal or self._ends

    def cursor(self, number: int) -> Cursor:
        return self._validators[number].cursor

    def lag(self) -> int:
        return self._behind(self._ends)

    def read(self, timeout: float) -> Iterator[tuple[int, Claim | Entry]]:
        """Valid records with their partitions' numbers. The caller passes entries that are not its own to `learn`."""
        try:
            batches = self._reader.poll(timeout, _RECORDS_AT_ONCE)
        except OutOfRange as error:
            raise damaged(error.partition, error.offset) from None
        for records in batches:
            number = records.partition.number
            for event in self._validators[number].read(records):
                if isinstance(event, Seal):
                    raise Halt(
                        f"the journal {self._topic} was rebuilt: start with --journal-topic {event.successor} and the "
                        "model settings of that rebuild"
                    )
                if self._store:
                    self._store.add_matches(number, event.matches if isinstance(event, Entry) else (), valid=True)
                    self._store.cursors[number] = self.cursor(number)
                yield number, event
        if not self.caught_up and self._goal and not self._behind(self._goal):
            if self._manifest.ancestors and self.cursor(0).claim == NO_CLAIM:
                raise Halt(f"the rebuild into {self._topic} has not finished: wait for it, or rebuild into a new topic")
            self.caught_up = True

    def learn(self, number: int, entry: Entry) -> None:
        if entry.blocks and self.cursor(number).offset > self._restored_to.get(number, Cursor()).offset:
            rows = DocumentColumns.unpack(entry.blocks)
            if self._store and (outcomes := outcomes_of(self._store, number, rows, entry.matches)):
                self._served_model.score(outcomes)
            self._served_model.learn(rows)

    @property
    def saving(self) -> bool:
        return self._files.busy() or self._cut is not None

    def worth_saving(self) -> bool:
        if self._saved is None:
            return True
        learned, records = self._saved
        return (
            self._served_model.learned > learned
            or self._records(self._cursors()) > records + _RECORDS_WORTH_A_CHECKPOINT
        )

    def cut(self, unconfirmed: Collection[int], buffer: SnapshotBuffer) -> None:
        """Copy the model now. It is saved once each of these partitions has called `confirm_cut`."""
        self._cut = self._served_model.snapshot(buffer)
        self._cut_cursors, self._cut_awaits = self._cursors(), set(unconfirmed)
        self._save_if_valid()

    def confirm_cut(self, number: int) -> None:
        """The journal, as far as it is read, has exactly the examples of this partition that the copy holds."""
        if number in self._cut_awaits:
            self._cut_cursors[number] = self.cursor(number)
            self._cut_awaits.remove(number)
            self._save_if_valid()

    def _save_if_valid(self) -> None:
        if self._cut and not self._cut_awaits:
            checkpoint, self._cut = self._cut, None
            cursors = list(self._cut_cursors.items())
            checkpoint.extra |= {
                "checkpoint": CHECKPOINT_VERSION,
                "charter": self._manifest.as_dict(),
                "cursors": cursors,
            }
            self._saved = checkpoint.description["learned"], self._records(self._cut_cursors)
            if self._store:
                self._store.commit()
            self._files.save(checkpoint)

    def _follow(self, number: int) -> None:
        """From the checkpoint, or from earlier if the join's store lacks matches that the model has."""
        cursor = self._restored_to.get(number, Cursor())
        if self._store:
            cursor = min(cursor, self._store.cursors.get(number, Cursor()), key=lambda each: each.offset)
        self._validators[number] = Validator(cursor)
        self._reader.start(Partition(self._topic, number), cursor.offset)

    def _cursors(self) -> dict[int, Cursor]:
        """How far the model has learned."""
        cursors = dict(self._restored_to)
        for number, validator in self._validators.items():
            cursors[number] = max(validator.cursor, cursors.get(number, Cursor()), key=lambda each: each.offset)
        return cursors

    def _behind(self, ends: Mapping[int, int]) -> int:
        return sum(max(0, end - self._reader.position(Partition(self._topic, number))) for number, end in ends.items())

    @staticmethod
    def _records(cursors: Mapping[int, Cursor]) -> int:
        return sum(cursor.offset for cursor in cursors.values())
