"""What a worker writes to the review topic as it tags and learns. It is acknowledged before the batch is committed."""

from collections.abc import Callable, Iterator, Sequence

import msgspec

from consumers.join.matching import Outcome
from consumers.kafka.port import Outgoing
from consumers.review.records import Note, ReviewDocument, document_records, note_records
from consumers.topics.document_columns import DocumentColumns
from streamml.data.batch import Partial
from streamml.wire.documents import id_key

_MARK = b'"review":"'  # a label of this name has a number or a list after it, and quotes in a string are escaped


def marked_records(
    topic: str, rows: DocumentColumns, messages: Sequence[bytes], came_before: Callable[[str, int], bool]
) -> Iterator[Outgoing]:
    """Feedback joins the first document with its id. A later one is left out, or its labels would go to that text."""
    marked = []
    for row in [row for row, message in enumerate(messages) if _MARK in message]:
        name, timestamp = rows.ids[row], rows.timestamps[row]
        if rows.ids.index(name) == row and not came_before(name, timestamp):
            served = msgspec.json.decode(messages[row])
            content = rows.texts[row], served["labels"], rows.features[row]
            marked.append(ReviewDocument(name, served["review"], timestamp, *content))
            if rows.vectors and rows.vector_sources:
                marked[-1].vector, marked[-1].vector_source = rows.vectors[row] or b"", rows.vector_sources[row]
    if marked:
        yield document_records(topic, marked)


def answered_records(topic: str, outcomes: Sequence[Outcome]) -> Iterator[Outgoing]:
    """A whole set takes its document out of the queue, whichever program sent it."""
    served = [each.served for each in outcomes if each.served and not isinstance(each.truth, Partial)]
    if marked := [msgspec.json.decode(message) for message in served if _MARK in message]:
        yield note_records(topic, [Note(id_key(message["id"]), "answered") for message in marked])
