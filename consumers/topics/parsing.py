"""Sorts input records into documents, feedback and what must be refused."""

from collections.abc import Sequence
from contextlib import suppress
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

from consumers.formats.cloudevents import has_events, without_event
from consumers.formats.values import Value, ValueReader
from consumers.kafka.port import Headers, Partition, Records
from consumers.topics.document_columns import DocumentColumns
from streamml.data.batch import Truth
from streamml.wire.documents import Document, Id, InvalidRecord, id_key

if TYPE_CHECKING:
    from consumers.rows.changes import RowChanges

MAX_ENVELOPE_BYTES = 250_000  # a prediction keeps its document's key and headers, and all must fit in a record
_HEADER_BYTES = 6  # its two lengths


class Reject(NamedTuple):
    """A record on its way to the dead letters."""

    partition: Partition
    offset: int
    key: bytes | None
    value: bytes
    reason: str

    @classmethod
    def of(cls, records: Records, row: int, reason: str) -> Self:
        return cls(records.partition, records.offsets[row], records.keys[row], records.values[row] or b"", reason)


class Documents(NamedTuple):
    """The valid documents of some records, with what their predictions must carry."""

    rows: DocumentColumns
    ids: Sequence[Id]  # as they were sent
    keys: Sequence[bytes | None]
    headers: Sequence[Headers] | None
    rejects: list[Reject]
    records: Records  # all that were decoded; `rows.offsets` says which became documents
    values: Sequence[Value] = ()  # each document's whole record, out of its framing and wrappers
    changes: "RowChanges | None" = None  # what else the records did, if they are a table's change events


class FeedbackRecord(NamedTuple):
    """A record of the feedback topic: an id and a truth, or else a problem."""

    partition: int
    offset: int
    timestamp: int
    id: str | None
    truth: Truth
    problem: str | None
    key: bytes | None
    value: bytes


class Decoder(Protocol):
    """Makes sense of a batch of records. A record may give nothing, as a tombstone does."""

    def documents(self, records: Records, now_ms: int) -> Documents: ...

    def answered(self, records: Records, now_ms: int) -> DocumentColumns:
        """The documents of records that the journal is already past, for a join that is being restored."""

    def feedback(self, records: Records, now_ms: int) -> list[FeedbackRecord]: ...


class RecordDecoder:
    """Each record is one document, or one piece of feedback."""

    def __init__(self, values: ValueReader) -> None:
        self._values = values

    def documents(self, records: Records, now_ms: int) -> Documents:
        rejects = oversized(records)
        indexes, parsed, values = self._parse(records, rejects)
        if None in map(itemgetter(0), parsed):
            for place, (index, document) in enumerate(zip(indexes, parsed, strict=True)):
                if document.id is None:
                    parsed[place] = document._replace(id=self._other_id(records, index))
        return documents_of(records, indexes, parsed, values, rejects, now_ms)

    def answered(self, records: Records, now_ms: int) -> DocumentColumns:
        return self.documents(records, now_ms).rows

    def feedback(self, records: Records, now_ms: int) -> list[FeedbackRecord]:
        feedback, (topic, number) = [], records.partition
        timestamps = believable(records.timestamps, now_ms)
        for offset, timestamp, key, value, headers in zip(
            records.offsets, timestamps, records.keys, records.values, records.headers, strict=True
        ):
            if value is None:
                continue
            place = number, offset, timestamp
            try:
                sent, truth = self._values.feedback(value, headers)
                if (named := self._values.key(topic, key) if sent is None else sent) is None:
                    raise InvalidRecord("feedback names no document: it has no id and no key")
                feedback.append(FeedbackRecord(*place, id_key(named), truth, None, key, value))
            except InvalidRecord as error:
                feedback.append(FeedbackRecord(*place, None, None, str(error), key, value))
        return feedback

    def _parse(
        self, records: Records, rejects: dict[int, Reject]
    ) -> tuple[Sequence[int], list[Document], Sequence[Value]]:
        """The places of the valid records, their documents and their values."""
        values: list[Any] = records.values
        if self._values.expects_json and not rejects and None not in values and not has_events(records.headers):
            with suppress(InvalidRecord):  # usually every record is a plain document
                return range(len(values)), list(map(self._values.parser.document, values)), values
        indexes, parsed, values = [], [], []
        for index, (data, headers) in enumerate(zip(records.values, records.headers, strict=True)):
            if data is None or index in rejects:
                continue
            try:
                document, value = self._values.document(data, headers)
            except InvalidRecord as error:
                rejects[index] = Reject.of(records, index, str(error))
                continue
            indexes.append(index)
            parsed.append(document)
            values.append(value)
        return indexes, parsed, values

    def _other_id(self, records: Records, index: int) -> Id:
        topic, number = records.partition
        named = self._values.key(topic, records.keys[index])
        if named is None:
            named = self._values.event_id(records.values[index] or b"", records.headers[index])
        return f"{topic}-{number}-{records.offsets[index]}" if named is None else named


def documents_of(
    records: Records,
    indexes: Sequence[int],
    parsed: Sequence[Document],
    values: Sequence[Value],
    rejects: dict[int, Reject],
    now_ms: int,
) -> Documents:
    """From documents that have their ids, and were found at these places in a batch."""

    def kept(column: list) -> list:
        return [column[index] for index in indexes] if len(indexes) < len(records) else column

    ids: Sequence[Any]
    ids, texts, features, truths, vectors = zip(*parsed, strict=True) if parsed else ((), (), (), (), ())
    id_keys = ids if set(map(type, ids)) == {str} else tuple(map(id_key, ids))
    timestamps = believable(kept(records.timestamps), now_ms)
    rows = DocumentColumns(
        id_keys, kept(records.offsets), timestamps, texts, features, truths, vectors if any(vectors) else None
    )
    headers = kept(records.headers) if any(records.headers) else None
    if headers and has_events(headers):
        headers = list(map(without_event, headers))
    in_order = [rejects[index] for index in sorted(rejects)]
    return Documents(rows, ids, kept(records.keys), headers, in_order, records, values)


def believable(timestamps: list[int], now_ms: int) -> list[int]:
    """A time that is missing or in the future becomes now, or its record would hold the join window open."""
    if not timestamps or (min(timestamps) >= 0 and max(timestamps) <= now_ms):
        return timestamps
    return [timestamp if 0 <= timestamp <= now_ms else now_ms for timestamp in timestamps]


def oversized(records: Records) -> dict[int, Reject]:
    """The records, by their places, whose key and headers leave no room for a prediction."""
    sizes = [len(key) if key else 0 for key in records.keys]
    for row, pairs in enumerate(records.headers if any(records.headers) else ()):
        for name, value in pairs or ():
            sizes[row] += len(name.encode()) + len(value or b"") + _HEADER_BYTES
    if max(sizes, default=0) <= MAX_ENVELOPE_BYTES:
        return {}
    reason = f"too large: the key and headers pass the limit of {MAX_ENVELOPE_BYTES:,} bytes"
    large = [row for row, size in enumerate(sizes) if size > MAX_ENVELOPE_BYTES and records.values[row] is not None]
    return {row: Reject.of(records, row, reason) for row in large}
