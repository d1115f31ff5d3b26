"""The records of the review topic: documents, and notes of what became of them.

A note has no value, so other readers skip it as a tombstone. One that closes a document has the document's key, and
Kafka's compaction then deletes the text. All go to one partition, so that every worker sees them in the same order.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Annotated, Any, Literal

import msgspec

from consumers.kafka.port import Outgoing, Records

PARTITION = 0
MAX_CHARACTERS = 100_000  # of a document's text; the rest is cut
MAX_BYTES = 900_000
_NOTE_HEADER = "streamml-review"

Reason = Literal["audit", "unsure"]
Source = dict[str, str | int]  # a prediction's, which tells its document from others with that id
Action = Literal["held", "released", "skipped", "answered", "erased"]


class ReviewDocument(msgspec.Struct, omit_defaults=True):
    id: Annotated[str, msgspec.Meta(min_length=1)]
    review: Reason
    timestamp: int  # the document's own, in milliseconds since the epoch
    text: str
    labels: list[str]  # as they were served
    source: Source | None = None
    features: Any = None  # numbers, by name or as a list
    vector: bytes = b""  # its embedding, so that it is not encoded again
    vector_source: str | None = None
    truncated: bool = False


class Note(msgspec.Struct, omit_defaults=True):
    id: str
    action: Action
    reviewer: str = ""
    source: Source | None = None  # of the text that was answered

    @property
    def closes(self) -> bool:
        return self.action in ("answered", "erased")


def document_records(topic: str, documents: Iterable[ReviewDocument]) -> Outgoing:
    keys, values = [], []
    for document in documents:
        text = document.text[:MAX_CHARACTERS]
        cut = msgspec.structs.replace(document, text=text, truncated=text != document.text)
        if len(value := msgspec.json.encode(cut)) > MAX_BYTES:
            value = msgspec.json.encode(msgspec.structs.replace(cut, features=None, labels=[], truncated=True))
        keys.append(document.id.encode())
        values.append(value)
    return Outgoing(topic, PARTITION, keys, values)


def note_records(topic: str, notes: list[Note]) -> Outgoing:
    keys = [(b"" if note.closes else b"\0") + note.id.encode() for note in notes]
    headers = [[(_NOTE_HEADER, msgspec.json.encode(note))] for note in notes]
    return Outgoing(topic, PARTITION, keys, [None] * len(notes), headers)


def read_records(records: Records) -> Iterator[tuple[int, ReviewDocument | Note]]:
    """Each with its record's timestamp. Records of other programs are passed over."""
    for timestamp, value, headers in zip(records.timestamps, records.values, records.headers, strict=True):
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            if value:
                yield timestamp, msgspec.json.decode(value, type=ReviewDocument)
            else:
                yield timestamp, msgspec.json.decode(dict(headers or ()).get(_NOTE_HEADER) or b"", type=Note)
