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


class ValueEncoder(Protocol):
    def encode(self, documents: Documents, messages: Sequence[bytes]) -> list[bytes | str]:
        """For each document the value to write, or else the reason that there is none."""


class PredictionOutput:
    def __init__(self, encoder: ValueEncoder | None = None) -> None:
        self._encoder = encoder

    def records(self, documents: Documents, messages: Sequence[bytes], topics: TopicPartitions) -> Iterator[Outgoing]:
        """`messages` are the predictions as JSON. A document that cannot be answered joins `documents.rejects`."""
        records = documents.records
        values = self._encoder.encode(documents, messages) if self._encoder else messages
        columns: list[Any] = [documents.keys, values, documents.headers]
        if max(map(len, values)) > MAX_PREDICTION_BYTES or (self._encoder and str in map(type, values)):
            fits = [isinstance(value, bytes) and len(value) <= MAX_PREDICTION_BYTES for value in values]
            columns = [column and list(compress(column, fits)) for column in columns]
            for offset, value, fit in zip(documents.rows.offsets, values, fits, strict=True):
                if not fit:
                    reason = value if isinstance(value, str) else _TOO_LARGE
                    documents.rejects.append(Reject.of(records, bisect_left(records.offsets, offset), reason))
        if columns[0]:
            yield Outgoing(*topics.predictions[records.partition.number % len(topics.predictions)], *columns)
