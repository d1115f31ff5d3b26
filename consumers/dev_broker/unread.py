"""Knows what each partition holds, and holds a write back until the records that it would drop have been read."""

import logging
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from consumers.dev_broker.mock import PARTITION_BATCHES, PARTITION_BYTES
from consumers.kafka.port import Partition

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 3.0


class StoredBatch(NamedTuple):
    end: int  # the offset after the batch
    size: int


@dataclass
class Contents:
    batches: deque[StoredBatch] = field(default_factory=deque)
    size: int = 0
    end: int = 0
    fetched: int = 0
    committed: int | None = None
    stalled: bool = False

    def to_drop(self, size: int) -> list[StoredBatch]:
        """The batches that must go to make room for one of this size."""
        found: list[StoredBatch] = []
        size += self.size
        for batch in self.batches:
            if size <= PARTITION_BYTES and len(self.batches) - len(found) < PARTITION_BATCHES:
                break
            found.append(batch)
            size -= batch.size
        return found

    def has_room(self, size: int) -> bool:
        read = self.fetched if self.committed is None else self.committed
        return all(batch.end <= read for batch in self.to_drop(size))


class UnreadRecords:
    """A record is read once any consumer has fetched it; in `inputs`, once the group has committed past it."""

    def __init__(self, inputs: Collection[str]) -> None:
        self.trimmed: set[Partition] = set()  # those that have dropped records
        self._inputs = inputs
        self._contents: defaultdict[Partition, Contents] = defaultdict(Contents)
        self._changed = threading.Condition()

    def fetch(self, positions: Mapping[Partition, int], timeout: float) -> bool:
        """Note where a consumer is, and wait until there is something to tell it. Returns whether there is."""
        with self._changed:
            asked = [(self._contents[partition], offset) for partition, offset in positions.items()]
            for contents, offset in asked:
                if contents.fetched < offset <= contents.end:
                    contents.fetched = offset
                    self._changed.notify_all()
            return self._changed.wait_for(lambda: any(contents.end != offset for contents, offset in asked), timeout)

    def committed(self, positions: Iterable[tuple[Partition, int]]) -> None:
        with self._changed:
            for partition, offset in positions:
                if partition.topic in self._inputs:
                    self._contents[partition].committed = offset
                    self._changed.notify_all()

    def admit(self, sizes: Mapping[Partition, int], write: Callable[[], Mapping[Partition, int]]) -> None:
        """Write batches once there is room, or raise `TimeoutError`. `write` gives the partitions' new ends."""

        def full() -> list[Partition]:
            return [partition for partition, size in sizes.items() if not self._contents[partition].has_room(size)]

        with self._changed:
            if not self._changed.wait_for(lambda: not full(), PATIENCE_SECONDS):
                for partition in full():
                    self._note_stall(partition)
                raise TimeoutError
            for partition, end in write().items():
                self._note_write(partition, StoredBatch(end, sizes[partition]))
            self._changed.notify_all()

    def _note_stall(self, partition: Partition) -> None:
        if not self._contents[partition].stalled:
            self._contents[partition].stalled = True
            logger.warning("%s is full: writes to it must wait until a consumer has read its oldest records", partition)

    def _note_write(self, partition: Partition, batch: StoredBatch) -> None:
        contents = self._contents[partition]
        for _ in contents.to_drop(batch.size):
            contents.size -= contents.batches.popleft().size
            if partition not in self.trimmed:
                self.trimmed.add(partition)
                logger.warning("%s has passed 5 MB: from now on its oldest records are dropped once read", partition)
        contents.batches.append(batch)
        contents.size += batch.size
        contents.end, contents.stalled = batch.end, False
