"""Reads the journal, and keeps the model and the other followers equal to it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from consumers.join.matching import Outcome
from consumers.journal.format import NO_CLAIM, Entry, Handover, Kind
from consumers.journal.manifest import Manifest
from consumers.journal.topic import damaged
from consumers.journal.validity import Claim, Cursor, Validator
from consumers.kafka.port import Bounds, OutOfRange, Partition, Reader
from consumers.replica.served_model import ServedModel
from consumers.topics.document_columns import DocumentColumns

_RECORDS_AT_ONCE = 100
_START = Cursor()

Outcomes = Callable[[int, DocumentColumns, Entry], Sequence[Outcome]]


class Follower(Protocol):
    """State on disk that is made from the journal, as the join's store is. It may be behind the model or ahead."""

    cursors: dict[int, Cursor]  # how far it has come; the replica moves them

    def follow(self, number: int, entry: Entry, /) -> None:
        """Take a valid entry, perhaps for the second time."""

    def commit(self) -> None: ...

    def fork(self, journal: str, /) -> "Follower":
        """An empty one, off the state folder, that follows a rebuilt journal until this one can `adopt` it."""

    def adopt(self, fork: Any, /) -> None: ...


class Replica:
    def __init__(
        self, topic: str, manifest: Manifest, reader: Reader, served_model: ServedModel, followers: Sequence[Follower]
    ) -> None:
        self.topic, self.manifest, self.served_model, self.followers = topic, manifest, served_model, followers
        self.sealed = False
        self._reader = reader
        self._ends: dict[int, int] = {}
        self._validators: dict[int, Validator] = {}
        self.rewind({})

    def rewind(self, cursors: Mapping[int, Cursor]) -> None:
        """The model was restored, and now holds the examples before these cursors."""
        self._restored_to = cursors
        self._goal: dict[int, int] | None = None
        self.caught_up = False
        for number in self._validators:
            self._start_reading(number)

    def survey(self, bounds: Mapping[Partition, Bounds]) -> None:
        self._ends = {partition.number: end for partition, (_, end) in bounds.items() if partition.topic == self.topic}
        for number in self._ends.keys() - self._validators.keys():
            self._start_reading(number)
        self._goal = self._goal or self._ends

    def cursor(self, number: int) -> Cursor:
        return self._validators[number].cursor

    def learned_to(self) -> dict[int, Cursor]:
        cursors = dict(self._restored_to)
        for number, validator in self._validators.items():
            cursors[number] = max(validator.cursor, cursors.get(number, _START), key=lambda each: each.offset)
        return cursors

    def lag(self) -> int:
        return self._behind(self._ends)

    def read(self, timeout: float) -> Iterator[tuple[int, Claim | Entry | Handover]]:
        """Valid records with their partitions' numbers. The caller passes entries that are not its own to `learn`."""
        try:
            batches = self._reader.poll(timeout, _RECORDS_AT_ONCE)
        except OutOfRange as error:
            raise damaged(error.partition, error.offset) from None
        for records in () if self.sealed else batches:
            number = records.partition.number
            for event in self._validators[number].read(records):
                if isinstance(event, Handover):
                    self.sealed = event.kind is Kind.SEAL
                else:
                    self._pass_on(number, event)
                yield number, event
                if self.sealed:
                    return
        if not self.caught_up and self._goal and not self._behind(self._goal):
            self.caught_up = not self.manifest.ancestors or self.cursor(0).claim != NO_CLAIM  # the rebuild has finished

    def learn(self, number: int, entry: Entry, find_outcomes: Outcomes) -> None:
        if entry.blocks and self.cursor(number).offset > self._restored_to.get(number, _START).offset:
            rows = DocumentColumns.unpack(entry.blocks)
            if outcomes := find_outcomes(number, rows, entry):
                self.served_model.score(outcomes)
            self.served_model.learn(rows)

    def commit_followers(self) -> None:
        for follower in self.followers:
            follower.commit()

    def take_over(self, old: "Replica") -> None:
        """Pass what was learned here to the model and the followers that the worker uses, and go on with those."""
        old.served_model.adopt(self.served_model)
        for follower, fork in zip(old.followers, self.followers, strict=True):
            follower.adopt(fork)
        self.served_model, self.followers = old.served_model, old.followers
        old.close()

    def close(self) -> None:
        self._reader.close()

    def _pass_on(self, number: int, event: Claim | Entry) -> None:
        for follower in self.followers:
            if isinstance(event, Entry):
                follower.follow(number, event)
            follower.cursors[number] = self.cursor(number)

    def _start_reading(self, number: int) -> None:
        """From the checkpoint, or from earlier if a follower lacks entries that the model has."""
        tables = [self._restored_to, *(follower.cursors for follower in self.followers)]
        cursor = min((cursors.get(number, _START) for cursors in tables), key=lambda each: each.offset)
        self._validators[number] = Validator(cursor)
        self._reader.start(Partition(self.topic, number), cursor.offset)

    def _behind(self, ends: Mapping[int, int]) -> int:
        return sum(max(0, end - self._reader.position(Partition(self.topic, number))) for number, end in ends.items())
