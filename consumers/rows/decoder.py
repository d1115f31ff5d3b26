"""Turns change events into the rows to tag and the labels to learn."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import orjson

from consumers.formats.values import ValueReader, loaded
from consumers.join.matching import Outcome
from consumers.kafka.port import Records
from consumers.rows.table import Row, RowBlock, RowTable, Served
from consumers.topics.document_columns import DocumentColumns
from consumers.topics.parsing import Documents, JsonDecoder, Reject, believable, documents_of, oversized
from streamml.data.batch import Truth
from streamml.wire.changes import DELETE, Change, ChangeReader, Effect, change_of, known_columns
from streamml.wire.documents import Document, Id, id_key
from streamml.wire.values import InvalidRecord, find

_MOVED = "__debezium.oldkey"  # a header of the event that creates a row anew because its primary key has changed


class _Event(NamedTuple):
    place: int  # in its batch
    id: Id
    key: str  # names the row
    change: Change


@dataclass
class RowChanges:
    """What a batch of events did, besides bringing documents to tag."""

    write_back: bool
    rows: dict[str, Row] = field(default_factory=dict)  # as they now stand
    tagged: dict[tuple[str, int], Row] = field(default_factory=dict)  # one for each document, by key and offset
    relabelled: list[tuple[Row, Document]] = field(default_factory=list)  # labels to learn that came without new text
    earlier: list[Outcome] = field(default_factory=list)  # labels for rows that an earlier batch tagged
    recent: dict[tuple[str, int], Outcome] = field(default_factory=dict)  # and for those that this one tags
    own_tags: int = 0

    def examples(self) -> DocumentColumns:
        cells = [(row.id, row.offset, row.timestamp, *document[1:]) for row, document in self.relabelled]
        return DocumentColumns(*zip(*cells, strict=True))  # type: ignore[arg-type]

    def outcomes(self, messages: Sequence[bytes]) -> list[Outcome]:
        served = dict(zip(self.tagged, messages, strict=True))
        recent = [each._replace(served=_tags_only(_labels_of(served[place]))) for place, each in self.recent.items()]
        return self.earlier + recent

    def states(self) -> list[bytes]:
        return RowBlock(rows=list(self.rows.values())).pack()

    def served(self, messages: Sequence[bytes], since: int) -> list[bytes]:
        """`since` is an offset that the partition had reached before the predictions were sent."""
        pairs = zip(self.tagged.values(), messages, strict=True)
        notes = [Served(row.key, since, _labels_of(message), row.id) for row, message in pairs]
        return RowBlock(served=notes).pack()


class ChangeDecoder(JsonDecoder):
    def __init__(self, values: ValueReader, table: RowTable, *, write_back: bool) -> None:
        super().__init__(values.parser, values)
        self._table, self._write_back, self._reader = table, write_back, ChangeReader(values.parser)

    def documents(self, records: Records, now_ms: int) -> Documents:
        number, rejects = records.partition.number, oversized(records)
        events, timestamps = self._events(records, rejects), believable(records.timestamps, now_ms)
        known = self._table.rows(number, {event.key for event in events})
        changes, indexes, documents, values = RowChanges(self._write_back), [], [], []
        for index, identifier, key, change in events:
            old = known.get(key)
            if old and change.repeats(old.position):
                continue
            row = Row(key, id_key(identifier), records.offsets[index], timestamps[index], None, change.position)
            if old:
                row.position, row.settled = change.position or old.position, old.settled
            if change.operation == DELETE:
                if old and old.columns:
                    known[key] = changes.rows[key] = row
                continue
            try:
                effect = self._reader.effect(change, old.columns if old else None)
            except InvalidRecord as error:
                rejects[index] = Reject.of(records, index, str(error))
                continue
            if old and old.columns == effect.columns and not effect.new_text:
                continue
            if any(name == _MOVED for name, _ in records.headers[index] or ()):
                effect = effect._replace(new_labels=False)
            known[key] = changes.rows[key] = row
            learns = self._advance(row, old, effect, changes)
            if effect.new_text:
                changes.tagged[key, row.offset] = row
                indexes.append(index)
                documents.append(effect.document._replace(id=identifier, labels=learns))
                values.append(known_columns(change.row) | effect.columns)
            elif learns is not None:
                changes.relabelled.append((row, effect.document))
        self._table.stage(number, changes.rows)
        return documents_of(records, indexes, documents, values, rejects, now_ms)._replace(changes=changes)

    def answered(self, records: Records, now_ms: int) -> DocumentColumns:
        """The table is past these events, so each row waits for feedback with its latest text and labels."""
        events, indexes, documents = self._events(records, {}), [], []
        known = self._table.rows(records.partition.number, {event.key for event in events})
        for index, identifier, key, _ in events:
            if (row := known.get(key)) and row.columns and row.tagged == records.offsets[index]:
                try:
                    document = self._values.parser.document_of(row.columns)
                except InvalidRecord:  # the settings have changed since
                    continue
                indexes.append(index)
                documents.append(document._replace(id=identifier, labels=None))
        return documents_of(records, indexes, documents, (), {}, now_ms).rows

    def _events(self, records: Records, rejects: dict[int, Reject]) -> list[_Event]:
        events, topic, values = [], records.partition.topic, self._values
        for index, data in enumerate(records.values):
            if index in rejects:
                continue
            try:
                change = change_of(None if data is None else loaded(values.content(data, records.headers[index])))
                if change is None:
                    continue
                key = values.key(topic, records.keys[index])
                own = find(change.row, values.parser.id_paths)
                identifier = own if type(own) in (str, int, float) else key
                if identifier is not None:
                    events.append(_Event(index, identifier, _row_key(key, identifier), change))
                elif change.operation != DELETE:
                    raise InvalidRecord("the row has no id and its event no key: name a column with --id-field")
            except InvalidRecord as error:
                rejects[index] = Reject.of(records, index, str(error))
        return events

    def _advance(self, row: Row, old: Row | None, effect: Effect, changes: RowChanges) -> Truth:
        """Fill in a row's new state. Gives the labels to learn, if there are any."""
        row.columns, labels = effect.columns, effect.document.labels
        if old and old.columns:
            row.tagged, row.scored = old.tagged, old.scored
        if effect.new_text:
            row.tagged, row.scored = row.offset, False
        if not effect.new_labels:
            return None
        served = [each for each in self._table.served(row.key) if each.since <= row.offset] if old else []
        if self._write_back and self._is_written_back(row, served, _as_key(effect.old_labels), _as_key(effect.labels)):
            changes.own_tags += 1
            return None
        if not (row.scored or effect.new_text):  # labels that come with their text are scored as it is tagged
            if (row.key, row.tagged) in changes.tagged:
                changes.recent[row.key, row.tagged] = Outcome(None, labels, row.timestamp)
            elif latest := self._table.served(row.key)[-1:]:
                changes.earlier.append(Outcome(_tags_only(latest[0].labels), labels, row.timestamp))
        row.scored = True
        return labels

    @staticmethod
    def _is_written_back(row: Row, served: Sequence[Served], old: str, new: str) -> bool:
        """Each prediction is expected back once. One that equals the old labels came without a change."""
        expected = {each.labels for each in served if each.since > row.settled.get(each.labels, -1)}
        row.settled = row.settled | dict.fromkeys(expected & {old, new}, row.offset)
        return new in expected


def _row_key(key: Id | None, identifier: Id) -> str:
    """Neither is enough alone: a primary key may have several columns, and a topic may be keyed by another one."""
    name = id_key(identifier)
    return name if key is None or id_key(key) == name else f"{key}/{name}"


def _labels_of(message: bytes) -> str:
    return _as_key(orjson.loads(message)["labels"])


def _tags_only(labels: str) -> bytes:
    """A message to score, with no mark for audit: a table shows only the tags that people change, never a sample."""
    return b'{"labels":%b}' % labels.encode()


def _as_key(labels: Sequence[str] | frozenset[str]) -> str:
    return msgspec.json.encode(sorted(set(labels))).decode()
