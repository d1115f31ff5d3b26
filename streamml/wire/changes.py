"""Debezium's change events: what each one does to the text and the labels of its row."""

from contextlib import suppress
from typing import Any, NamedTuple

from streamml.data.batch import Partial
from streamml.wire.documents import Document, Parser
from streamml.wire.values import InvalidRecord, top_fields

Row = dict[str, Any]

# What PostgreSQL sends for a large value that an update left alone: as text, an array, a map, and bytes.
_UNCHANGED = "__debezium_unavailable_value"
_PLACEHOLDERS = (
    _UNCHANGED,
    [_UNCHANGED],
    {_UNCHANGED: _UNCHANGED},
    _UNCHANGED.encode(),
    "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==",
)
CREATE, SNAPSHOT, UPDATE, DELETE = "crud"
_WITHOUT_ROWS = ("t", "m")  # a truncation and a logical message


class Change(NamedTuple):
    operation: str
    row: Row  # after the change; for a deletion, what is known of it before
    before: Row | None = None
    position: tuple[int, int] | None = None  # the time of the commit, and the place in PostgreSQL's log

    def repeats(self, last: tuple[int, int] | None) -> bool:
        """Whether it is no newer than a change that was seen: a connector that restarts sends some again.

        Both numbers must agree, because a clock can be set back and a restored database begins its log anew.
        """
        return bool(self.position and last and self.position[0] <= last[0] and self.position[1] <= last[1])


class Effect(NamedTuple):
    """What a change other than a deletion did."""

    document: Document  # the row as it now stands
    columns: Row  # those that are read, which is all that must be remembered for the next change
    new_text: bool
    new_labels: bool
    labels: frozenset[str]
    old_labels: frozenset[str]


def without_schema(value: Any) -> Any:
    """Kafka Connect's JSON converter wraps keys and values as `{"schema": ..., "payload": ...}`."""
    is_wrapped = isinstance(value, dict) and "payload" in value and value.keys() <= {"schema", "payload"}
    return value["payload"] if is_wrapped else value


def change_of(value: Any) -> Change | None:
    """From an event in its envelope, or flattened to the row. None if it is about no row."""
    if (event := without_schema(value)) is None:
        return Change(DELETE, {})
    if not isinstance(event, dict):
        raise InvalidRecord("not a JSON object")
    if not is_envelope(event):
        deleted = event.get("__deleted") in ("true", True)
        operation = DELETE if deleted else event.get("__op") or UPDATE
        position = _position(operation, event.get("__source_ts_ms"), event.get("__source_lsn", event.get("__lsn")))
        return None if operation in _WITHOUT_ROWS else Change(operation, event, None, position)
    operation, before, source = event["op"], _row(event.get("before")), _row(event.get("source")) or {}
    if operation in _WITHOUT_ROWS:
        return None
    row = before or {} if operation == DELETE else _row(event.get("after"))
    if row is None or operation not in (CREATE, SNAPSHOT, UPDATE, DELETE):
        raise InvalidRecord("not a Debezium change event: op must be c, r, u or d, and after must hold the row")
    return Change(operation, row, before, _position(operation, source.get("ts_ms"), source.get("lsn")))


def is_envelope(value: Any) -> bool:
    return isinstance(value, dict) and "op" in value and ("after" in value or "before" in value or "source" in value)


def known_columns(row: Row) -> Row:
    return {name: value for name, value in row.items() if value not in _PLACEHOLDERS}


class ChangeReader:
    """Compares a changed row with the columns that were remembered of it.

    >>> reader = ChangeReader(Parser())
    >>> created = reader.effect(Change(CREATE, {"id": 1, "text": "late", "labels": []}), None)
    >>> created.new_text, created.new_labels
    (True, False)
    >>> update = Change(UPDATE, {"id": 1, "text": "__debezium_unavailable_value", "labels": ["delivery"]})
    >>> reader.effect(update, created.columns)[:4:3]
    (Document(id=1, text='late', features=None, labels=['delivery'], vector=b''), True)
    """

    def __init__(self, parser: Parser) -> None:
        self._parser = parser
        self._names = top_fields(parser.paths)
        self._needed = set(top_fields(parser.content_paths))

    def effect(self, change: Change, remembered: Row | None) -> Effect:
        """Raises `InvalidRecord`."""
        row = change.row
        earlier = remembered or (change.before and known_columns(change.before)) or {}
        columns = {name: row[name] for name in self._names if name in row}
        for name in [name for name, value in columns.items() if value in _PLACEHOLDERS]:
            if name not in earlier and name in self._needed:
                raise InvalidRecord(
                    f"{name} is Debezium's placeholder for an unchanged value, and the row has not been seen before: "
                    "take a snapshot of the table, or give it REPLICA IDENTITY FULL"
                )
            columns[name] = earlier.get(name)
        document, old = self._parser.document_of(columns), None
        if earlier:
            with suppress(InvalidRecord):  # by default `before` holds only the key
                old = document if earlier == columns else self._parser.document_of(earlier)
        labels, old_labels = _label_set(document), _label_set(old)
        new_text = old is None or old._replace(labels=None) != document._replace(labels=None)
        if change.operation == CREATE:  # whatever had this id before was another row, or this same event
            new_labels = bool(labels) and (new_text or labels != old_labels)
            return Effect(document, columns, True, new_labels, labels, frozenset())
        new_labels = document.labels is not None and labels != old_labels
        return Effect(document, columns, new_text, new_labels, labels, old_labels)


def _label_set(document: Document | None) -> frozenset[str]:
    truth = document.labels if document else None
    return frozenset(truth.add if isinstance(truth, Partial) else truth or ())


def _row(value: Any) -> Row | None:
    return value if isinstance(value, dict) else None


def _position(operation: str, time: Any, place: Any) -> tuple[int, int] | None:
    """A snapshot's numbers are those of the snapshot, and say nothing of when the row was written."""
    return (time, place) if operation != SNAPSHOT and type(time) is int and type(place) is int else None
