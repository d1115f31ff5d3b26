"""What the journal holds, and its bytes.

A record's value is a header and a body. The header is the magic bytes, the version, the kind, and for the parts of an
entry the offset of their claim and their sequence number.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self

import orjson

from consumers.errors import Halt
from consumers.topics.document_columns import dump, load_truth
from streamml.data.batch import Truth

VERSION = 1
PART_BYTES = 900_000  # inside Kafka's usual limit on a record
NO_CLAIM = -1  # entries that a rebuild copied come before any claim

_MAGIC = b"smlj"
_HEADER = struct.Struct("<4sBBqq")
_LENGTH = struct.Struct("<I")


class Kind(IntEnum):
    MANIFEST = 0  # the first record of partition 0: whose journal this is, and for which model
    CLAIM = 1  # a worker takes the partition over; the body is a random token
    PART = 2
    LAST_PART = 3  # an entry counts when this arrives
    SEAL = 4  # a rebuild closed the journal; the body names the topic that replaces it


class Frame(NamedTuple):
    kind: Kind
    body: bytes
    claim: int = NO_CLAIM
    sequence: int = 0

    def encode(self) -> bytes:
        return _HEADER.pack(_MAGIC, VERSION, self.kind, self.claim, self.sequence) + self.body

    @classmethod
    def decode(cls, value: bytes | None) -> Self | None:
        """None for a record that streamml did not write."""
        if value is None or len(value) < _HEADER.size or not value.startswith(_MAGIC):
            return None
        _, version, kind, claim, sequence = _HEADER.unpack_from(value)
        if version != VERSION:
            raise Halt(f"the journal has format {version}, and this streamml reads format {VERSION}: upgrade it")
        return cls(Kind(kind), value[_HEADER.size :], claim, sequence)


class Progress(NamedTuple):
    """How far the work on one partition of documents has come. The lists have a place for each feedback partition."""

    position: int  # documents before this offset are answered
    last: tuple[int, int] | None = None  # the latest record's offset and timestamp, which betray a recreated topic
    floor: int | None = None  # documents from here on wait for feedback; None if the join has never been on
    feedback: tuple[int, ...] = ()  # feedback before these has met the documents before `position`
    feedback_floors: tuple[int, ...] = ()  # feedback from here on waits for a document
    judged: tuple[int, ...] = ()  # in partition 0 only: feedback before these found a document or is a dead letter

    @classmethod
    def load(cls, values: list[Any]) -> Self:
        cells: list[Any] = [tuple(value) if isinstance(value, list) else value for value in values]
        return cls(*cells)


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

    def frames(self, claim: int, sequence: int) -> Iterator[Frame]:
        head = dump([self.progress, self.matches, list(map(len, self.blocks))])
        body = b"".join([_LENGTH.pack(len(head)), head, *self.blocks])
        for number, start in enumerate(range(0, len(body), PART_BYTES), sequence):
            end = start + PART_BYTES
            yield Frame(Kind.PART if end < len(body) else Kind.LAST_PART, body[start:end], claim, number)

    @classmethod
    def decode(cls, body: bytes) -> Self:
        head_end = _LENGTH.size + _LENGTH.unpack_from(body)[0]
        progress, matches, sizes = orjson.loads(body[_LENGTH.size : head_end])
        return cls(
            progress and Progress.load(progress),
            [body[start:end] for start, end in pairwise(accumulate(sizes, initial=head_end))],
            [Match._make([*place, load_truth(truth)]) for *place, truth in matches],
        )
