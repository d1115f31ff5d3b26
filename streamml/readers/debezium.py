"""A file of Debezium's change events, read as the documents that they bring."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from streamml.data.batch import Partial
from streamml.wire.changes import DELETE, Change, ChangeReader, Row, change_of, known_columns
from streamml.wire.documents import Document, Parser, id_key
from streamml.wire.values import InvalidRecord, find


def rows_in(events: Sequence[Any]) -> list[Row]:
    """To choose the columns by. A bad event is named when its turn comes."""
    rows = []
    for event in events:
        with suppress(InvalidRecord):
            if (change := change_of(event)) and change.operation != DELETE:
                rows.append(known_columns(change.row))
    return rows


class ChangeLog:
    """Gives a document whenever a row's text is new and, if `labelled`, whenever its labels are."""

    def __init__(self, parser: Parser, *, labelled: bool) -> None:
        self._parser, self._reader, self._labelled = parser, ChangeReader(parser), labelled
        self._columns: dict[str, Row] = {}
        self._positions: dict[str, tuple[int, int]] = {}
        self._learned: set[str] = set()

    def document_of(self, event: Any) -> Document | None:
        if (change := change_of(event)) is None or (name := self._name(change)) is None:
            return None
        if change.repeats(self._positions.get(name)):
            return None
        if change.position:
            self._positions[name] = change.position
        if change.operation == DELETE:
            self._columns.pop(name, None)
            self._learned.discard(name)
            return None
        effect = self._reader.effect(change, self._columns.get(name))
        self._columns[name] = effect.columns
        if not (effect.new_labels and self._labelled):
            return effect.document._replace(labels=None) if effect.new_text else None
        if name not in self._learned:
            self._learned.add(name)
            return effect.document
        # A correction is learned and never scored, as it must not be: the model has seen this row's labels.
        return effect.document._replace(
            labels=Partial(sorted(effect.labels), sorted(effect.old_labels - effect.labels))
        )

    def _name(self, change: Change) -> str | None:
        if (identifier := find(change.row, self._parser.id_paths)) is not None:
            return id_key(identifier)
        if change.operation == DELETE:
            return None
        raise InvalidRecord("the row has no id, by which its changes could be followed: name a column with --id-field")
