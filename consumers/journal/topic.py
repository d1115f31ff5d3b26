"""Reads and writes a journal, waiting for each answer: for a worker's start, a rebuild and an export."""

import logging
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import TypeVar

import orjson

from consumers.errors import Halt
from consumers.journal.format import Entry, Frame, Kind
from consumers.journal.manifest import Manifest
from consumers.journal.validity import Cursor, Seal, Validator
from consumers.kafka.connect import connect
from consumers.kafka.port import Cluster, KafkaError, Outgoing, OutOfRange, Partition, Records, Unavailable, Writer
from consumers.kafka.settings import KafkaSettings
from consumers.topics.delivery import Delivery

log = logging.getLogger(__name__)

T = TypeVar("T")

_PATIENCE_SECONDS = 30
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


def read_spans(cluster: Cluster, spans: dict[Partition, range]) -> Generator[Records, None, None]:
    """The records at these offsets, and perhaps some after them. Raises `OutOfRange`."""
    with closing(cluster.reader()) as reader:
        for partition, span in spans.items():
            reader.start(partition, span.start)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while unread := [partition for partition, span in spans.items() if reader.position(partition) < span.stop]:
            if batches := reader.poll(0.1, 100):
                yield from batches
                deadline = time.monotonic() + _PATIENCE_SECONDS
            elif time.monotonic() > deadline:
                raise Unavailable(f"nothing came from {unread[0]} for {_PATIENCE_SECONDS} seconds")


class JournalTopic:
    def __init__(self, cluster: Cluster, name: str) -> None:
        self.cluster, self.name = cluster, name
        self._validators: dict[Partition, Validator] = {}
        self._positions: dict[Partition, int] = {}
        self._sealed: set[Partition] = set()
        self._writer: Writer | None = None

    def partitions(self) -> list[Partition]:
        """A broker that is starting may not know the topic yet, and that must not pass for an empty journal."""
        if not (count := self.cluster.partitions(self.name)):
            raise Unavailable(f"the topic {self.name} is gone")
        return [Partition(self.name, number) for number in range(count)]

    def manifest(self) -> Manifest | None:
        """None if the journal is empty. Of workers that propose one at the same time, the first wins."""
        first = Partition(self.name, 0)
        if not (end := self.cluster.bounds([first])[first].end):
            return None
        with closing(self._records({first: range(end)})) as batches:
            frame = Frame.decode(next(batches).values[0])
        if frame is None or frame.kind is not Kind.MANIFEST:
            raise Halt(f"the topic {self.name} holds records that are not a journal's: name another --journal-topic")
        return Manifest.from_dict(orjson.loads(frame.body))

    def successors(self) -> list[str]:
        """The topics that its seals name."""
        first = Partition(self.name, 0)
        start, end = self.cluster.bounds([first])[first]
        batches = self._records({first: range(max(start, end - _SEAL_DEPTH), end)})
        frames = (Frame.decode(value) for records in batches for value in records.values)
        return [frame.body.decode() for frame in frames if frame and frame.kind is Kind.SEAL]

    def begin(self, proposal: Manifest) -> Manifest:
        """Propose a manifest for an empty journal, and return the one that won."""
        self.append(0, [Frame(Kind.MANIFEST, orjson.dumps(proposal.as_dict()))])
        if (manifest := self.manifest()) is None:
            raise Unavailable(f"{self.name} does not yet show what was written to it")
        return manifest

    def entries(self) -> Iterator[tuple[int, Entry]]:
        """Valid entries with their partitions' numbers, from where the last call ended to the present end."""
        bounds = patiently(lambda: self.cluster.bounds(self.partitions())).items()
        unread = {
            part: range(self._positions.get(part, 0), end) for part, (_, end) in bounds if part not in self._sealed
        }
        for records in self._records(unread):
            partition = records.partition
            self._positions[partition] = records.offsets[-1] + 1
            for event in self._validators.setdefault(partition, Validator(Cursor())).read(records):
                if isinstance(event, Seal):
                    self._sealed.add(partition)
                elif isinstance(event, Entry) and partition not in self._sealed:
                    yield partition.number, event

    def append(self, number: int, frames: Iterable[Frame]) -> None:
        self._writer = self._writer or self.cluster.writer()
        delivery = Delivery(self._writer, outgoing(Partition(self.name, number), frames))
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not delivery.delivered(time.monotonic()):
            if time.monotonic() > deadline:
                raise Unavailable(f"a write to {self.name} was not acknowledged in {_PATIENCE_SECONDS} seconds")
            time.sleep(0.001)

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def _records(self, spans: dict[Partition, range]) -> Generator[Records, None, None]:
        try:
            yield from read_spans(self.cluster, spans)
        except OutOfRange as error:
            raise damaged(error.partition, error.offset) from None


@contextmanager
def open_journal(settings: KafkaSettings, name: str) -> Iterator[tuple[JournalTopic, Manifest]]:
    """A journal that is in use, for a command that ends in one line if Kafka fails."""
    try:
        with closing(connect(settings)) as cluster, closing(JournalTopic(cluster, name)) as journal:
            if not cluster.partitions(name) or (manifest := patiently(journal.manifest)) is None:
                raise Halt(f"there is no journal in the topic {name}: check --group and --journal-topic")
            for successor in patiently(journal.successors):
                if cluster.partitions(successor):
                    raise Halt(
                        f"the journal {name} was rebuilt: name --journal-topic {successor}. If that rebuild died or "
                        "was a mistake, delete its topic first"
                    )
                log.warning(
                    "%s was rebuilt into %s, which is gone: it lacks all that was learned since", name, successor
                )
            yield journal, manifest
    except KafkaError as error:
        raise Halt(f"Kafka: {error}") from None
