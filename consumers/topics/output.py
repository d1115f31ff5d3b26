"""What is written for a batch of documents once they are tagged."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any, Protocol

from consumers.kafka.port import Outgoing
from consumers.topics.parsing import Documents, Reject
from consumers.topics.setup import TopicPartitions

MAX_PREDICTION_BYTES = 700_000
_TOO_LARGE = f"too large: its prediction passes the limit of {MAX_PREDICTION_BYTES:,} bytes"


class Output(Protocol):
    def records(self, documents: Documents, messages: Sequence[bytes], topics: TopicPartitions) -> Iterator[Outgoing]:
        """Records that Kafka must acknowledge before the batch is committed. `messages` are the predictions as JSON.

        A document that cannot be answered is added to `documents.rejects`, so that it does not stop the stream.
        """


class PredictionOutput:
    def records(self, documents: Documents, messages: Sequence[bytes], topics: TopicPartitions) -> Iterator[Outgoing]:
        records = documents.records
        columns: list[Any] = [documents.keys, messages, documents.headers]
        if max(map(len, messages)) > MAX_PREDICTION_BYTES:
            fits = [len(message) <= MAX_PREDICTION_BYTES for message in messages]
            columns = [column and list(compress(column, fits)) for column in columns]
            for offset, fit in zip(documents.rows.offsets, fits, strict=True):
                if not fit:
                    documents.rejects.append(Reject.of(records, bisect_left(records.offsets, offset), _TOO_LARGE))
        if columns[0]:
            yield Outgoing(*topics.predictions[records.partition.number % len(topics.predictions)], *columns)
