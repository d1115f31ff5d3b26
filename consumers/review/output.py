"""What a worker writes to the review topic as it tags and learns. It is acknowledged before the batch is committed."""

from collections.abc import Iterator, Sequence

import msgspec

from consumers.join.matching import Outcome
from consumers.kafka.port import Outgoing
from consumers.review.records import Note, ReviewDocument, document_records, note_records
from consumers.topics.parsing import Documents
from consumers.topics.setup import TopicPartitions
from streamml.data.batch import Partial
from streamml.wire.documents import id_key

_MARK = b'"review":"'  # a label of this name has a number or a list after it, and quotes in a string are escaped


class ReviewOutput:
    def __init__(self, topic: str) -> None:
        self._topic = topic

    def records(self, documents: Documents, messages: Sequence[bytes], topics: TopicPartitions) -> Iterator[Outgoing]:
        rows, marked = documents.rows, []
        for row in [row for row, message in enumerate(messages) if _MARK in message]:
            served = msgspec.json.decode(messages[row])
            content = rows.texts[row], served["labels"], rows.features[row]
            marked.append(ReviewDocument(rows.ids[row], served["review"], rows.timestamps[row], *content))
        if marked:
            yield document_records(self._topic, marked)


def answered_records(topic: str, outcomes: Sequence[Outcome]) -> Iterator[Outgoing]:
    """A whole set takes its document out of the queue, whichever program sent it."""
    served = [each.served for each in outcomes if each.served and not isinstance(each.truth, Partial)]
    if marked := [msgspec.json.decode(message) for message in served if _MARK in message]:
        yield note_records(topic, [Note(id_key(message["id"]), "answered") for message in marked])
