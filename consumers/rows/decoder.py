"""Turns change events into the rows to tag and the labels to learn."""

from typing import NamedTuple

from consumers.formats.values import ValueReader, loaded
from consumers.kafka.port import Headers, Records
from consumers.rows.changes import Relabelling, RowChanges, as_json
from consumers.rows.table import Row, RowTable
from consumers.topics.document_columns import DocumentColumns
from consumers.topics.parsing import Documents, RecordDecoder, Reject, believable, documents_of, oversized
from streamml.wire.changes import DELETE, Change, ChangeReader, Effect, change_of, known_columns
from streamml.wire.documents import Document, Id, id_key
from streamml.wire.values import InvalidRecord, find

_MOVED = "__debezium.oldkey"  # a header of the event that creates a row anew because its primary key has changed


class _Event(NamedTuple):
    place: int  # in its batch
    id: Id
    key: str  # names the row
    change: Change


class ChangeDecoder(RecordDecoder):
    def __init__(self, values: ValueReader, table: RowTable, *, write_back: bool) -> None:
        super().__init__(values)
        self._table, self._write_back, self._reader = table, write_back, ChangeReader(values.parser)

    def documents(self, records: Records, now_ms: int) -> Documents:
        number, rejects = records.partition.number, oversized(records)
        events, timestamps = self._events(records, rejects), believable(records.timestamps, now_ms)
        known = self._table.rows(number, {event.key for event in events})
        changes, indexes, documents, values = RowChanges(self._write_back), [], [], []
        for index, identifier, key, change in events:
            old = changes.rows.get(key) or known.get(key)
            if old and change.repeats(old.position):
                continue
            row = Row(key, id_key(identifier), records.offsets[index], timestamps[index], None, change.position)
            if old:
                row.position, row.settled = change.position or old.position, old.settled
            if change.operation == DELETE:
                if old and old.columns:
                    changes.rows[key] = row
                continue
            try:
                effect = self._reader.effect(change, old.columns if old else None)
            except InvalidRecord as error:
                rejects[index] = Reject.of(records, index, str(error))
                continue
            if document := self._apply(effect, row, old, records.headers[index], changes):
                indexes.append(index)
                documents.append(document._replace(id=identifier))
                values.append(known_columns(change.row) | effect.columns)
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

    def _apply(
        self, effect: Effect, row: Row, old: Row | None, headers: Headers, changes: RowChanges
    ) -> Document | None:
        """Complete a row's new state, and note what it teaches. Gives the document to tag, if its text is new."""
        if old and old.columns == effect.columns and not effect.new_text:
            return None
        changes.rows[row.key], row.columns = row, effect.columns
        teaches = effect.new_labels and not _has_moved(headers)
        if teaches and old and self._write_back and self._is_written_back(row, effect):
            changes.own_tags += 1
            teaches = False
        if effect.new_text:
            row.tagged, row.scored = row.offset, teaches  # labels that come with their text are scored at once
            changes.tagged[row.key, row.offset] = row
            return effect.document if teaches else effect.document._replace(labels=None)
        if old:
            row.tagged, row.scored = old.tagged, old.scored
        if teaches:
            self._relabel(row, effect.document, changes)
        return None

    def _is_written_back(self, row: Row, effect: Effect) -> bool:
        """Each prediction is expected back once. One that equals the old labels has come, and changed nothing."""
        served, new = self._table.served(row.key), as_json(effect.labels)
        expected = {each.labels for each in served if row.settled.get(each.labels, -1) < each.since <= row.offset}
        row.settled = row.settled | dict.fromkeys(expected & {as_json(effect.old_labels), new}, row.offset)
        return new in expected

    def _relabel(self, row: Row, document: Document, changes: RowChanges) -> None:
        first, row.scored = not row.scored, True
        if (row.key, row.tagged) in changes.tagged:
            changes.recent.append(Relabelling(row, document, first))
        else:
            served = self._table.served(row.key) if first else ()
            changes.earlier.append(Relabelling(row, document, first, served[-1].labels if served else None))


def _has_moved(headers: Headers) -> bool:
    return any(name == _MOVED for name, _ in headers or ())


def _row_key(key: Id | None, identifier: Id) -> str:
    """Neither is enough alone: a primary key may have several columns, and a topic may be keyed by another one."""
    name = id_key(identifier)
    return name if key is None or id_key(key) == name else f"{key}/{name}"
