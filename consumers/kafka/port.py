"""All that the service asks of Kafka. Each client has an adapter, and the simulation has one in memory.

Records travel by column, a partition at a time, so no object is built for each. Group membership is apart from
reading: the group only says who owns what, and one reader without a group fetches every topic from positions that the
journal gives. One thread calls all of these objects.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

Headers = Sequence[tuple[str, bytes | None]] | None
Answer = TypeVar("Answer")

LARGEST_BATCH = 100_000_000  # bytes, once inflated
TOO_LARGE = b"its batch of records is larger than 100 MB when decompressed"
"""Stands for the value of each record in such a batch, which is never inflated whole."""


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}[{self.number}]"


class Bounds(NamedTuple):
    start: int  # the oldest offset that the broker still has
    end: int  # the offset after the newest record


class Retention(NamedTuple):
    """What a topic may delete. None is no limit."""

    milliseconds: int | None
    size: int | None
    compacted: bool


@dataclass(slots=True)
class Records:
    """One or more consecutive records of a partition. Offsets rise, with gaps."""

    partition: Partition
    offsets: list[int]
    timestamps: list[int]  # milliseconds since the epoch; negative where a record has none
    keys: list[bytes | None]
    values: list[bytes | None]  # None is a tombstone
    headers: list[Headers]

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, rows: slice) -> "Records":
        columns = self.offsets[rows], self.timestamps[rows], self.keys[rows], self.values[rows], self.headers[rows]
        return Records(self.partition, *columns)


@dataclass(slots=True)
class Outgoing:
    """Records to append, in order. Each has a key or a value."""

    topic: str
    partition: int | None  # None leaves the choice to the client, by key
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    headers: Sequence[Headers] | None = None  # None when no record has any
    timestamps: Sequence[int] | None = None  # None stamps them with the time of sending


class KafkaError(Exception):
    """A failure that trying again will not mend, such as a refused login or an oversized record. One line."""


class Unavailable(KafkaError):
    """The cluster did not answer in time, or may answer otherwise later. A write may still have landed."""


class Denied(KafkaError):
    """The cluster's access control lists do not allow it."""

    def __init__(self, needs: str) -> None:
        super().__init__(f"not authorised: this user needs the ACL {needs}")


class OutOfRange(KafkaError):
    """A reader's position is not in the partition: the records were deleted, or the topic was made anew."""

    def __init__(self, partition: Partition, offset: int) -> None:
        super().__init__(f"offset {offset} is not in {partition}")
        self.partition, self.offset = partition, offset


class Truncated(OutOfRange):
    """Records that were read are gone, as after an unclean election. Others may now have their offsets."""


class Reader(Protocol):
    """Fetches chosen partitions as `read_committed`. It has no group, never commits and never resets an offset."""

    def start(self, partition: Partition, offset: int) -> None:
        """Read a partition from an offset, dropping whatever was fetched from it before. Others are not disturbed."""

    def stop(self, partition: Partition) -> None:
        """Read a partition no more. Does nothing if it was not being read."""

    def poll(self, timeout: float, limit: int) -> list[Records]:
        """At most `limit` records, returned as soon as there are any. Empty while the cluster is down.

        Raises `OutOfRange`, or `KafkaError` for what retries cannot mend.
        """

    def position(self, partition: Partition) -> int:
        """The offset after all that `poll` has returned or passed over, such as transaction markers. Never blocks."""

    def close(self) -> None: ...


class Receipt(Protocol):
    def done(self) -> bool:
        """Whether every record of one `send` is acknowledged by all replicas in sync. Never blocks.

        Raises `Unavailable` or `KafkaError` once any of them has failed.
        """


class Writer(Protocol):
    """An idempotent producer that lingers for a millisecond or two at most. The caller bounds what is in flight."""

    def send(self, records: Outgoing) -> Receipt:
        """Queue records without waiting for the broker. Every failure is reported by the receipt.

        Sends that follow a failure must work once the cluster does, even if that takes a new producer.
        """

    def is_holding(self) -> bool:
        """Whether some sends wait behind others. They leave only when this or a receipt is asked, so ask soon."""
        return False

    def close(self) -> None:
        """Stop at once, abandoning what is not acknowledged."""


class Membership(Protocol):
    """A place in the consumer group of one topic, kept alive in the background. It consumes no records."""

    def assignment(self) -> frozenset[int]:
        """The partitions that are this member's now: none before it has joined, once revoked, or once lost.

        Never blocks. Raises `KafkaError` if the member can never join. A member that has not called this for
        `max.poll.interval.ms` is stuck: it leaves the group, and joins again at its next call.
        """

    def commit(self, offsets: Mapping[int, int], note: str = "") -> None:
        """Publish positions for the tools that show lag. Never blocks; a failure is logged, not raised.

        Partitions that are no longer assigned are left out. The latest `note` is stored with each offset.
        """

    def close(self) -> None:
        """Finish the last commit and leave the group, within a few seconds."""


class Cluster(Protocol):
    """A way into one cluster. Its questions block for a few seconds at most, then raise `Unavailable`."""

    def partitions(self, topic: str) -> int | None:
        """A topic's partition count, freshly fetched; None if there is no such topic."""

    def create(
        self, topic: str, partitions: int | None, config: Mapping[str, str], replicas: int | None = None
    ) -> bool:
        """Make a topic, or add partitions until it has that many. None takes the broker's default for a new topic.

        Returns whether the topic was missing. Raises `KafkaError` if the broker will not. A broker that only makes
        topics on first use may choose another count, so ask `partitions` afterwards.
        """

    def retention(self, topic: str) -> Retention | None:
        """None if the broker will not say."""

    def bounds(self, partitions: Collection[Partition], *, stable: bool = False) -> dict[Partition, Bounds]:
        """Freshly fetched. The end is the high watermark, which a reader reaches only when no transaction is open.

        With `stable`, it is the position of a reader that has read all that it can for now.
        """

    def committed(self, group: str, partitions: Collection[Partition]) -> dict[Partition, int]:
        """A group's offsets, without joining it. Partitions that have none are left out."""

    def committed_notes(self, group: str, partitions: Collection[Partition]) -> set[str]:
        """The notes that are stored with those offsets, less empty ones."""

    def later(self, question: Callable[["Cluster"], Answer]) -> Future[Answer]:
        """Put questions to the cluster in the background, on connections of their own. Never blocks."""

    def reader(self) -> Reader: ...

    def writer(self) -> Writer: ...

    def join(self, group: str, topic: str) -> Membership: ...

    def close(self) -> None: ...
