"""Reads documents and feedback: never past a hole, and knowing how far in time each partition has come."""

import logging
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from consumers.clock import CautiousClock
from consumers.errors import Halt, RegistryUnavailable
from consumers.kafka.port import Bounds, Cluster, OutOfRange, Partition, Reader, Records, Truncated

log = logging.getLogger(__name__)

_BATCH = 2000
_LONG_AGO = -(2**60)

Prepare = Callable[[Sequence[Records]], None]  # fetches the schemas that records need, before they count as read


@dataclass(slots=True)
class _Reading:
    position: int  # the next offset to hand over; records before it are only looked at
    expected: int  # the journal says that the partition reaches this far
    last_seen: tuple[int, int] | None  # the latest offset that is known, and the timestamp that it had
    from_oldest: bool  # it begins wherever the partition does
    batch_times: tuple[int, int] = (_LONG_AGO, _LONG_AGO)  # the earliest in each of the last two batches
    exhausted_at: int = _LONG_AGO  # everything written before this time has been read
    goal: tuple[int, int] | None = None  # a time, and the end that the partition had then


class InputReader:
    def __init__(
        self, cluster: Cluster, reader: Reader, clock: CautiousClock, prepare: Prepare, *, skip_deleted: bool
    ) -> None:
        self._prepare, self.clock = prepare, clock
        self._cluster, self._reader, self._skip_deleted = cluster, reader, skip_deleted
        self._readings: dict[Partition, _Reading] = {}
        self.bounds: Mapping[Partition, Bounds] = {}

    def __contains__(self, partition: Partition) -> bool:
        return partition in self._readings

    def start(self, partition: Partition, offset: int, last_seen: tuple[int, int] | None = None) -> None:
        oldest = self.bounds[partition].start
        self._readings[partition] = _Reading(offset, offset, last_seen, from_oldest=offset == oldest)
        self._seek(partition, oldest)

    def expect(self, partition: Partition, offset: int) -> None:
        reading = self._readings[partition]
        reading.expected = max(reading.expected, offset)

    def expected(self) -> dict[Partition, int]:
        return {partition: reading.expected for partition, reading in self._readings.items()}

    def stop(self, partition: Partition) -> None:
        if self._readings.pop(partition, None):
            self._reader.stop(partition)

    def position(self, partition: Partition) -> int:
        return self._readings[partition].position

    def lag(self, partitions: Iterable[Partition]) -> int:
        return sum(max(0, self.bounds[each].end - self.position(each)) for each in partitions if each in self)

    def time_passed(self, partition: Partition) -> int:
        """A partition that is read to its end follows the clock; one with a backlog, its records."""
        reading = self._readings[partition]
        return max(min(reading.batch_times), reading.exhausted_at)

    def survey(self, bounds: Mapping[Partition, Bounds], asked_at_ms: int) -> None:
        self.bounds, asked_at_ms = bounds, min(asked_at_ms, self.clock.earliest_ms() or _LONG_AGO)
        for partition, reading in self._readings.items():
            reading.position = max(reading.position, self._reader.position(partition))  # past transaction markers
            for goal in (reading.goal, (asked_at_ms, bounds[partition].end)):
                if goal and reading.position >= goal[1]:
                    reading.exhausted_at = goal[0]
            reading.goal = asked_at_ms, bounds[partition].end

    def poll(self, timeout: float, limit: int | None = None) -> list[Records]:
        """Raises `RegistryUnavailable`, and then hands over the same records at a later call."""
        try:
            batches = self._reader.poll(timeout, limit or _BATCH)
        except Truncated as error:
            raise recreated(error.partition) from None
        except OutOfRange as error:
            self._recover(error.partition, error.offset)
            return []
        try:
            self._prepare(batches)
        except RegistryUnavailable:
            for records in reversed(batches):
                self._reader.start(records.partition, records.offsets[0])
            raise
        return [checked for records in batches if (checked := self._check(records))]

    def _check(self, records: Records) -> Records:
        reading = self._readings[records.partition]
        if reading.last_seen and records.offsets[-1] >= reading.last_seen[0]:
            row = bisect_left(records.offsets, reading.last_seen[0])
            if records.offsets[row] == reading.last_seen[0] and records.timestamps[row] != reading.last_seen[1]:
                raise recreated(records.partition)
        if not reading.last_seen or records.offsets[-1] > reading.last_seen[0]:
            reading.last_seen = records.offsets[-1], records.timestamps[-1]
        if 0 <= (earliest := min(records.timestamps)) <= (self.clock.earliest_ms() or self.clock.latest_ms()):
            reading.batch_times = reading.batch_times[1], earliest
        first = bisect_left(records.offsets, reading.position)
        reading.position = max(reading.position, records.offsets[-1] + 1)
        return records[first:] if first else records

    def _recover(self, partition: Partition, offset: int) -> None:
        reading = self._readings[partition]
        needed = max(offset, reading.position)
        self._reader.start(partition, offset)  # to be told again, should the question below fail
        oldest, end = self._cluster.bounds([partition])[partition]
        if needed > end:
            raise recreated(partition)
        if needed < oldest and reading.from_oldest and not reading.last_seen:
            log.warning("%s now begins at offset %d: retention deleted more before the first read", partition, oldest)
        elif needed < oldest:
            loss = f"offsets {needed} to {oldest - 1} of {partition} were deleted while they were still needed"
            if not self._skip_deleted:
                raise Halt(
                    f"{loss}. Lengthen the topic's retention, and start with --skip-deleted to go on without them"
                )
            log.error("Going on, as --skip-deleted allows, though %s", loss)
        reading.position = max(needed, oldest)
        self._seek(partition, oldest)

    def _seek(self, partition: Partition, oldest: int) -> None:
        """Read the last record again, if it is still kept, to see that it is the same one."""
        reading = self._readings[partition]
        last = reading.last_seen[0] if reading.last_seen else -1
        self._reader.start(partition, last if oldest <= last < reading.position else reading.position)


def recreated(partition: Partition) -> Halt:
    return Halt(
        f"{partition} does not hold the records that the journal has read from it: it was made anew, or cut "
        "short as by an unclean leader election. "
        "`streamml rebuild --restart-input` keeps what was learned and reads it from its beginning"
    )
