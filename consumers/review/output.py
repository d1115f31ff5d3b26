"""What a worker writes to the review topic as it tags and learns. It is acknowledged before the batch is committed."""

from collections.abc import Iterator, Sequence

import msgspec

from consumers.join.matching import Outcome
from consumers.kafka.port import Outgoing
from consumers.review.records import Note, ReviewDocument, document_records, note_records
from consumers.topics.document_columns import DocumentColumns
from streamml.data.batch import Partial
from streamml.wire.documents import MAX_ID_LENGTH, id_key

_MARK = b'"review":"'  # a label of this name has a number or a list after it, and quotes in a string are escaped


def marked_records(topic: str, rows: DocumentColumns, messages: Sequence[bytes]) -> Iterator[Outgoing]:
    """An id that came from a key may be longer than an answer can name, and its record too large to write."""
    marked = []
    for row in [row for row, message in enumerate(messages) if _MARK in message]:
        if len(name := rows.ids[row]) <= MAX_ID_LENGTH:
            served = msgspec.json.decode(messages[row])
            content = rows.texts[row], served["labels"], served["source"], rows.features[row]
            marked.append(ReviewDocument(name, served["review"], rows.timestamps[row], *content))
            if rows.vectors and rows.vector_sources:
                marked[-1].vector, marked[-1].vector_source = rows.vectors[row] or b"", rows.vector_sources[row]
    if marked:
        yield document_records(topic, marked)


def answered_records(topic: str, outcomes: Sequence[Outcome]) -> Iterator[Outgoing]:
    """A whole set takes its document out of the queue, whichever program sent it."""
    served = [each.served for each in outcomes if each.served and not isinstance(each.truth, Partial)]
    if marked := [msgspec.json.decode(message) for message in served if _MARK in message]:
        notes = [Note(id_key(each["id"]), "answered", source=each["source"]) for each in marked]
        yield note_records(topic, notes)
