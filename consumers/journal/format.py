"""What the journal holds, and its bytes.

A record's value is a header and a body. The header is the magic bytes, the format, the kind, and for the parts of an
entry the offset of their claim and their sequence number.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import orjson

from consumers.errors import newer_release
from consumers.migrations import FORMAT, Json, known, migrate, stamp
from consumers.topics.document_columns import dump, load_truth
from streamml.data.batch import Truth

PART_BYTES = 900_000  # inside Kafka's usual limit on a record
NO_CLAIM = -1  # entries that a rebuild copied come before any claim

_MAGIC = b"smlj"
_HEADER = struct.Struct("<4sBBqq")
_LENGTH = struct.Struct("<I")
_MATCH_BYTES = 100  # roughly


class Kind(IntEnum):
    MANIFEST = 0  # the first record of partition 0: whose journal this is, and for which model
    CLAIM = 1  # a worker takes the partition over; the body is a random token
    PART = 2
    LAST_PART = 3  # an entry counts when this arrives
    SEAL = 4  # a rebuild closed the journal. The body of this kind and the next two is a `Handover`
    NOTICE = 5  # a rebuild will seal the journal soon, so workers begin to learn the new one
    HOLD = 6  # a worker's answer to a notice: it is not ready for the seal


class Frame(NamedTuple):
    kind: Kind
    body: bytes
    claim: int = NO_CLAIM
    sequence: int = 0

    def encode(self) -> bytes:
        return _HEADER.pack(_MAGIC, FORMAT, self.kind, self.claim, self.sequence) + self.body

    @classmethod
    def decode(cls, value: bytes | None) -> Self | None:
        """None for a record that streamml did not write."""
        if value is None or len(value) < _HEADER.size or not value.startswith(_MAGIC):
            return None
        _, version, kind, claim, sequence = _HEADER.unpack_from(value)
        if version > FORMAT:
            raise newer_release(f"the journal has format {version}")
        if kind > max(Kind):
            raise newer_release(f"the journal has a record of the unknown kind {kind}")
        return cls(Kind(kind), value[_HEADER.size :], claim, sequence)


class Handover(NamedTuple):
    """A step in the move from this journal to the one that a rebuild has made."""

    kind: Kind
    topic: str
    journal: str | None = None  # the id of the new journal
    problem: str | None = None  # in a hold: why the worker will never be ready

    def frame(self) -> Frame:
        values = {key: value for key, value in self._asdict().items() if value and key != "kind"}
        return Frame(self.kind, dump(stamp(values)))

    @classmethod
    def decode(cls, frame: Frame) -> Self:
        stored = orjson.loads(frame.body) if frame.body.startswith(b"{") else frame.body.decode()
        return cls(frame.kind, **migrate("handover", stored, cls._fields[1:]))


class Progress(NamedTuple):
    """How far the work on one partition of documents has come. The lists have a place for each feedback partition."""

    position: int  # documents before this offset are answered
    last: tuple[int, int] | None = None  # the latest record's offset and timestamp, which betray a recreated topic
    floor: int | None = None  # documents from here on wait for feedback; None if the join has never been on
    feedback: tuple[int, ...] = ()  # feedback before these has met the documents before `position`
    feedback_floors: tuple[int, ...] = ()  # feedback from here on waits for a document
    resolved: tuple[int, ...] = ()  # in partition 0 only: feedback before these is matched or is a dead letter

    def as_dict(self) -> Json:
        return {key: value for key, value in self._asdict().items() if value not in (None, ())}

    @staticmethod
    def from_dict(saved: Json) -> "Progress":
        return Progress(0).changed(saved)

    def changes_from(self, earlier: "Progress") -> Json:
        """What differs, and of a list only the places that do, as there may be hundreds of feedback partitions."""
        changes: Json = {}
        for key, old, new in zip(self._fields, earlier, self, strict=True):
            if old == new:
                continue
            if isinstance(old, tuple) and isinstance(new, tuple) and len(old) == len(new) > 2:
                changes[key] = {str(place): value for place, value in enumerate(new) if value != old[place]}
            else:
                changes[key] = new
        return changes

    def changed(self, changes: Json) -> "Progress":
        values = self._asdict()
        for key, change in known("progress", changes, self._fields).items():
            if isinstance(change, dict):
                change = [change.get(str(place), old) for place, old in enumerate(values[key])]
            values[key] = tuple(change) if isinstance(change, list) else change
        return Progress(**values)


class Match(NamedTuple):
    """Feedback that found its document, whether or not it taught anything."""

    timestamp: int  # these three order a document's feedback
    partition: int
    offset: int
    document: int  # its offset
    truth: Truth  # None once a rebuild has left it out


@dataclass(slots=True)
class Entry:
    """Examples in the order that they were learned, and the progress that they complete."""

    progress: Progress | None  # None in a journal that starts its input afresh
    blocks: list[bytes] = field(default_factory=list)  # packed `DocumentColumns`
    matches: list[Match] = field(default_factory=list)
    rows: list[bytes] = field(default_factory=list)  # packed `RowBlock`s: what is remembered of a table's rows
    review_topic: str | None = None  # where some of its documents went, so that an erasure can find them

    @property
    def nbytes(self) -> int:
        return sum(map(len, self.blocks)) + sum(map(len, self.rows)) + _MATCH_BYTES * len(self.matches)

    def extend(self, later: "Entry") -> None:
        self.progress = later.progress
        self.blocks += later.blocks
        self.matches += later.matches
        self.rows += later.rows
        self.review_topic = later.review_topic or self.review_topic

    def frames(self, claim: int, sequence: int, previous: Progress | None = None) -> Iterator[Frame]:
        """`previous` is the progress of the valid entry before this one, from which only the changes are written."""
        values: Json = {
            "matches": self.matches,
            "block_sizes": list(map(len, self.blocks)),
            "row_sizes": list(map(len, self.rows)),
            "review_topic": self.review_topic,
        }
        values = {key: value for key, value in values.items() if value}
        if self.progress and previous:
            values["changes"] = self.progress.changes_from(previous)
        elif self.progress:
            values["progress"] = self.progress.as_dict()
        head = dump(stamp(values))
        body = b"".join([_LENGTH.pack(len(head)), head, *self.blocks, *self.rows])
        for number, start in enumerate(range(0, len(body), PART_BYTES), sequence):
            end = start + PART_BYTES
            yield Frame(Kind.PART if end < len(body) else Kind.LAST_PART, body[start:end], claim, number)

    @classmethod
    def decode(cls, body: bytes, previous: Progress | None = None) -> Self:
        head_end = _LENGTH.size + _LENGTH.unpack_from(body)[0]
        keys = "progress", "changes", "matches", "block_sizes", "row_sizes", "review_topic"
        head = migrate("entry", orjson.loads(body[_LENGTH.size : head_end]), keys)
        sizes = head.get("block_sizes", [])
        ends = accumulate([*sizes, *head.get("row_sizes", ())], initial=head_end)
        blocks = [body[start:end] for start, end in pairwise(ends)]
        progress = Progress.from_dict(head["progress"]) if head.get("progress") else None
        return cls(
            previous.changed(head["changes"]) if previous and "changes" in head else progress,
            blocks[: len(sizes)],
            [Match._make([*place, load_truth(truth)]) for *place, truth in head.get("matches", ())],
            blocks[len(sizes) :],
            head.get("review_topic"),
        )
