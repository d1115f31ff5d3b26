"""Reads and writes a journal, waiting for each answer: for a worker's start, a rebuild and an export."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TypeVar

import orjson
import zstandard

from consumers.errors import Halt
from consumers.journal.format import NO_CLAIM, PART_BYTES, Entry, Frame, Handover, Kind
from consumers.journal.manifest import Manifest
from consumers.journal.validity import Cursor, Validator
from consumers.kafka.port import Cluster, Outgoing, OutOfRange, Partition, Reader, Records, Unavailable, Writer
from consumers.topics.delivery import Delivery
from streamml.errors import UserError

T = TypeVar("T")

_PATIENCE_SECONDS = 30
_MANIFEST_LEVEL = 15  # of Zstandard
_SEAL_DEPTH = 50  # records: workers stop when they read a seal, so few can follow it


def outgoing(partition: Partition, frames: Iterable[Frame]) -> Outgoing:
    values = [frame.encode() for frame in frames]
    return Outgoing(*partition, [None] * len(values), values)


def damaged(partition: Partition, offset: int) -> Halt:
    return Halt(
        f"offset {offset} of the journal {partition} is needed and is not there: records were deleted, or the topic "
        "was made anew. Restore the topic, or start a new --group with a checkpoint as its --initial-model"
    )


def patiently(question: Callable[[], T]) -> T:
    """Outlast the election of a leader, which every new topic needs and any restart of a broker brings."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return question()
        except Unavailable:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.25)


def read_span(cluster: Cluster, partition: Partition, span: range) -> Generator[Records, None, None]:
    """The records at these offsets, and perhaps some after them. Raises `OutOfRange`."""
    with closing(cluster.reader()) as reader:
        reader.start(partition, span.start)
        yield from _read_until(reader, {partition: span.stop})


def deliver(writer: Writer, sends: Sequence[Outgoing]) -> None:
    """Write to one topic, trying again until all is acknowledged."""
    unsent, deadline = [Delivery(writer, records) for records in sends], time.monotonic() + _PATIENCE_SECONDS
    while unsent := [delivery for delivery in unsent if not delivery.delivered(time.monotonic())]:
        if time.monotonic() > deadline:
            raise Unavailable(f"a write to {sends[0].topic} was not acknowledged in {_PATIENCE_SECONDS} seconds")
        time.sleep(0.001)


def _read_until(reader: Reader, ends: dict[Partition, int]) -> Iterator[Records]:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while unread := [partition for partition, end in ends.items() if reader.position(partition) < end]:
        if batches := reader.poll(0.1, 100):
            yield from batches
            deadline = time.monotonic() + _PATIENCE_SECONDS
        elif time.monotonic() > deadline:
            raise Unavailable(f"nothing came from {unread[0]} for {_PATIENCE_SECONDS} seconds")


@contextmanager
def _nothing_missing() -> Iterator[None]:
    try:
        yield
    except OutOfRange as error:
        raise damaged(error.partition, error.offset) from None


def _manifest_body(manifest: Manifest) -> bytes:
    """JSON, compressed if a large taxonomy would not fit in a record otherwise."""
    body = orjson.dumps(manifest.as_dict())
    if len(body) > PART_BYTES and len(body := zstandard.compress(body, _MANIFEST_LEVEL)) > PART_BYTES:
        raise UserError(
            f"the model settings take {len(body):,} bytes when compressed, past the limit of {PART_BYTES:,}: "
            "shorten the taxonomy's descriptions"
        )
    return body


def manifest_in(records: Records) -> Manifest:
    """From the first records of a journal."""
    topic, frame = records.partition.topic, Frame.decode(records.values[0])
    if frame is None:
        raise Halt(f"the topic {topic} holds records that are not a journal's: name another --journal-topic")
    if frame.kind is not Kind.MANIFEST:
        raise Halt(
            f"the journal {topic} was lost while a worker was writing to it, as happens when `streamml broker` is "
            "restarted. Stop every worker, and start a new --group with an empty --state-dir; a copy of the old "
            "checkpoint.model can be its --initial-model"
        )
    return Manifest.from_dict(
        orjson.loads(frame.body if frame.body.startswith(b"{") else zstandard.decompress(frame.body))
    )


class JournalTopic:
    def __init__(self, cluster: Cluster, name: str) -> None:
        self.cluster, self.name = cluster, name
        self.sealed: dict[int, list[str]] = {}  # by partition, the topics of the seals that `entries` has met
        self.holds: list[Handover] = []  # those that it has met
        self._first = Partition(name, 0)
        self._validators: dict[Partition, Validator] = {}
        self._reader: Reader | None = None
        self._writer: Writer | None = None

    def partitions(self) -> list[Partition]:
        """A broker that is starting may not know the topic yet, and that must not pass for an empty journal."""
        if not (count := self.cluster.partitions(self.name)):
            raise Unavailable(f"the topic {self.name} is gone")
        return [Partition(self.name, number) for number in range(count)]

    def end(self) -> int:
        """Of the first partition."""
        return self.cluster.bounds([self._first])[self._first].end

    def manifest(self) -> Manifest | None:
        """None if the journal is empty. Of workers that propose one at the same time, the first wins."""
        if not (end := self.end()):
            return None
        with _nothing_missing(), closing(read_span(self.cluster, self._first, range(end))) as batches:
            return manifest_in(next(batches))

    def successors(self) -> list[str]:
        """The topics that its seals name."""
        return [Handover.decode(frame).topic for frame in self._tail() if frame.kind is Kind.SEAL]

    def is_claimed(self) -> bool:
        """A rebuild makes the first claim when its copy is whole."""
        copied = Kind.MANIFEST, Kind.PART, Kind.LAST_PART
        return any(frame.kind not in copied or frame.claim != NO_CLAIM for frame in self._tail())

    def begin(self, proposal: Manifest) -> Manifest:
        """Propose a manifest for an empty journal, and return the one that won."""
        self.append([0], [Frame(Kind.MANIFEST, _manifest_body(proposal))])
        if (manifest := self.manifest()) is None:
            raise Unavailable(f"{self.name} does not yet show what was written to it")
        return manifest

    def entries(self, *, copied: bool = True) -> Iterator[tuple[int, Entry]]:
        """Valid entries with their partitions' numbers, from where the last call ended to the present end.

        Without `copied`, those that a rebuild brought from the journal before are left out.
        """
        bounds = patiently(lambda: self.cluster.bounds(self.partitions()))
        self._reader = self._reader or self.cluster.reader()
        for partition in bounds.keys() - self._validators.keys():
            self._validators[partition] = Validator(Cursor())
            self._reader.start(partition, 0)
        with _nothing_missing():
            for records in _read_until(self._reader, {partition: end for partition, (_, end) in bounds.items()}):
                number, validator = records.partition.number, self._validators[records.partition]
                for event in validator.read(records):
                    if isinstance(event, Handover):
                        self._note(number, event)
                    wanted = number not in self.sealed and (copied or validator.cursor.claim != NO_CLAIM)
                    if isinstance(event, Entry) and wanted:
                        yield number, event

    def append(self, numbers: Iterable[int], frames: Sequence[Frame]) -> None:
        """Write the same frames to each of these partitions."""
        self._writer = self._writer or self.cluster.writer()
        deliver(self._writer, [outgoing(Partition(self.name, number), frames) for number in numbers])

    def close(self) -> None:
        for client in filter(None, [self._reader, self._writer]):
            client.close()
        self._reader = self._writer = None

    def _note(self, number: int, handover: Handover) -> None:
        if handover.kind is Kind.SEAL:
            self.sealed.setdefault(number, []).append(handover.topic)
        elif handover.kind is Kind.HOLD:
            self.holds.append(handover)

    def _tail(self) -> list[Frame]:
        start, end = self.cluster.bounds([self._first])[self._first]
        with _nothing_missing():
            batches = read_span(self.cluster, self._first, range(max(start, end - _SEAL_DEPTH), end))
            return [frame for records in batches for frame in map(Frame.decode, records.values) if frame]
