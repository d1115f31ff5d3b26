"""Sorts input records into documents, feedback and what must be refused."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

from consumers.kafka.port import Headers, Partition, Records
from consumers.topics.document_columns import DocumentColumns
from streamml.data.batch import Truth
from streamml.wire.documents import Id, InvalidRecord, Parser, id_key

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

    def feedback(self, records: Records, now_ms: int) -> list[FeedbackRecord]: ...


class JsonDecoder:
    def __init__(self, parser: Parser) -> None:
        self._parser = parser

    def documents(self, records: Records, now_ms: int) -> Documents:
        parse, parsed, rejects = self._parser.document, [], []
        headers = records.headers if any(records.headers) else None
        too_large = _large_envelopes(records.keys, headers)
        skipped = set()
        for row, value in enumerate(records.values):
            if value is None:
                skipped.add(row)
                continue
            try:
                if row in too_large:
                    raise InvalidRecord(
                        f"too large: the key and headers pass the limit of {MAX_ENVELOPE_BYTES:,} bytes"
                    )
                parsed.append(parse(value))
            except InvalidRecord as error:
                skipped.add(row)
                rejects.append(Reject.of(records, row, str(error)))

        def kept(column: list) -> list:
            return [cell for row, cell in enumerate(column) if row not in skipped] if skipped else column

        offsets, keys = kept(records.offsets), kept(records.keys)
        sent_ids, texts, features, truths = zip(*parsed, strict=True) if parsed else ((), (), (), ())
        ids = id_keys = sent_ids
        if set(map(type, sent_ids)) != {str}:
            prefix = "{}-{}".format(*records.partition)
            ids = tuple(
                sent if sent is not None else _key_as_id(key) or f"{prefix}-{offset}"
                for sent, key, offset in zip(sent_ids, keys, offsets, strict=True)
            )
            id_keys = tuple(map(id_key, ids))
        rows = DocumentColumns(id_keys, offsets, believable(kept(records.timestamps), now_ms), texts, features, truths)
        return Documents(rows, ids, keys, headers and kept(headers), rejects, records)

    def feedback(self, records: Records, now_ms: int) -> list[FeedbackRecord]:
        feedback = []
        timestamps = believable(records.timestamps, now_ms)
        for offset, timestamp, key, value in zip(
            records.offsets, timestamps, records.keys, records.values, strict=True
        ):
            if value is None:
                continue
            place = records.partition.number, offset, timestamp
            try:
                sent, truth = self._parser.feedback(value)
                if (named := _key_as_id(key) if sent is None else id_key(sent)) is None:
                    raise InvalidRecord("feedback names no document: it has no id and no key")
                feedback.append(FeedbackRecord(*place, named, truth, None, key, value))
            except InvalidRecord as error:
                feedback.append(FeedbackRecord(*place, None, None, str(error), key, value))
        return feedback


def believable(timestamps: list[int], now_ms: int) -> list[int]:
    """A time that is missing or in the future becomes now, or its record would hold the join window open."""
    if not timestamps or (min(timestamps) >= 0 and max(timestamps) <= now_ms):
        return timestamps
    return [timestamp if 0 <= timestamp <= now_ms else now_ms for timestamp in timestamps]


def _key_as_id(key: bytes | None) -> str | None:
    return key.decode(errors="backslashreplace") if key else None


def _large_envelopes(keys: Sequence[bytes | None], headers: Sequence[Headers] | None) -> set[int]:
    sizes = [len(key) if key else 0 for key in keys]
    for row, pairs in enumerate(headers or ()):
        for name, value in pairs or ():
            sizes[row] += len(name.encode()) + len(value or b"") + _HEADER_BYTES
    if max(sizes, default=0) <= MAX_ENVELOPE_BYTES:
        return set()
    return {row for row, size in enumerate(sizes) if size > MAX_ENVELOPE_BYTES}
