"""Formats whose rows are records with named fields, which are then read exactly as those of a topic are."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from streamml.data.batch import Batch
from streamml.readers import debezium, exports, names
from streamml.readers.columns import DISTINCT_CELLS, Kind, Role, Schema, TableReader, kind_of
from streamml.readers.exports import Reshape
from streamml.readers.reader import Block, Rows, parse_each
from streamml.settings.groups import FieldSettings
from streamml.wire.changes import is_envelope, without_schema
from streamml.wire.columns import ColumnParser
from streamml.wire.documents import Document
from streamml.wire.values import InvalidRecord, find, listing

_ENOUGH_ROWS = 20  # to say that a field is missing; a slow pipe may have brought fewer
_DEPTH = 3  # of the objects whose fields are listed
_MOST_FIELDS = 100_000  # that are looked at
_PATH_SETTINGS = (
    "id_field",
    "text_field",
    "features_field",
    "embedding_field",
    "label_field",
    "category_field",
    "feature_columns",
)
_RENAMED_BY_EXPORT = ("id_field", "text_field", "features_field", "feature_columns", "label_field", "label_columns")


class RecordReader(TableReader):
    has_records = True
    title: str
    parser: ColumnParser
    reshape: Reshape | None = None
    changes: debezium.ChangeLog | None = None

    def choose_fields(self, sample: Sequence[Any]) -> None:
        """Give the fields of the first records their roles, as the columns of a table get theirs."""
        records = [record for record in sample if isinstance(record, dict)]
        if are_changes := self.are_changes(records):
            self.title += " from Debezium"
        records = debezium.rows_in(records) if are_changes else self._reshaped(records)
        self._values: dict[str, list[Any]] = {}
        for record in records:
            self._gather(record)
        if records and all(map(exports.is_own, records)):
            self._use_own_fields()
        conclusive = bool(self._values) and (self.source.size is not None or len(sample) >= _ENOUGH_ROWS)
        fields = listing(self._values, 30)
        self._add_named(records, conclusive)
        if isinstance(like := self.options.like, RecordReader):
            self.use_roles(like.columns)
        else:
            self._look_inside()
            kinds = [_kind(path, values) for path, values in self._values.items()]
            self.choose_roles(Schema(list(self._values), kinds, records=True))
        label_paths = self.columns.names_of(Role.LABELS)
        found = self.find_label_style([find(record, [path]) for path in label_paths for record in records])
        self.parser = ColumnParser(self._settings(), found, in_file=True)
        if are_changes:
            self.changes = debezium.ChangeLog(self.parser, labelled=self.options.labelled)
        if conclusive and not any(path in self._values for path in self.parser.content_paths):
            raise self.source.error(
                f"has nothing to classify: name a field with --text-field or --features-field; its fields are {fields}"
            )
        self.description = "; ".join([self.title, self.columns.describe(Role.IGNORED), *self.label_notes()])
        self.no_labels = f"has no labels: name their field with --label-field; its fields are {fields}"

    def are_changes(self, records: Sequence[Any]) -> bool:
        """Debezium's envelope is known by sight, unless a path leads into it. Flattened rows need the setting."""
        settings = self.settings
        if settings.envelope and not any(map(exports.is_own, records)):
            return True
        paths = [*_paths_in(settings), *_paths_in(self.options.trained.settings())]
        if any(path.startswith(("after.", "payload.")) for path in paths):
            return False
        events = map(without_schema, records)
        return bool(records) and all(is_envelope(event) and event["op"] in ("c", "r", "u", "d") for event in events)

    @property
    def reads_plainly(self) -> bool:
        return not (self.reshape or self.changes)

    def at_once(self, by_column: Callable[..., tuple[Batch, list[Any]]], *records: Any) -> list[Block]:
        """The records as one block, or nothing if any is bad or unusual and they must be read one by one."""
        try:
            return [Block(*by_column(*records))] if self.reads_plainly else []
        except InvalidRecord:
            return []

    def parse_records(self, records: Sequence[Any], lines: Sequence[int]) -> Rows:
        return parse_each(self.parser.document_of if self.reads_plainly else self.document_of, records, lines)

    def document_of(self, record: Any) -> Document | None:
        if self.changes:
            return self.changes.document_of(record)
        if self.reshape and isinstance(record, dict) and (record := self.reshape(record)) is None:
            return None
        return self.parser.document_of(record)

    def _reshaped(self, records: list[dict[str, Any]]) -> list[dict[str, Any]]:
        if not (export := exports.recognise(records)):
            return records
        tool, self.reshape = export
        self.title += f" from {tool}"
        return [reshaped for record in records if (reshaped := self.reshape(record)) is not None]

    def _use_own_fields(self) -> None:
        """A group's settings describe its topic. Its export has plain names, and its categories among the features."""
        settings = self.settings
        absent = [key for key in _RENAMED_BY_EXPORT if not self._values.keys() >= set(_paths_in(settings, [key]))]
        plain = {key: FieldSettings.model_fields[key].default for key in absent}
        self.override(**plain)
        for name in settings.category_field:
            self._values.setdefault(name, [])
        self.title += " from streamml export"

    def _settings(self) -> FieldSettings:
        """The settings that name every field in use."""
        columns, chosen = self.columns, self.usage.settings()
        named = {key: getattr(chosen, key) for key in _PATH_SETTINGS}
        label_columns = () if chosen.label_field else tuple(columns.names_of(Role.FLAG, Role.LABELS))
        return self.settings.model_copy(update=named | {"label_columns": label_columns})

    def _gather(self, record: Any, prefix: str = "") -> None:
        """Note the values under each dotted path."""
        whole = (*names.FEATURES, self.settings.features_field)
        for key, value in record.items() if isinstance(record, dict) and len(self._values) < _MOST_FIELDS else ():
            self._values.setdefault(prefix + key, []).append(value)
            if type(value) in (dict, list) and key not in whole and prefix.count(".") < _DEPTH:
                if isinstance(value, list) and value and isinstance(value[0], dict):
                    value = {name: [inner] for name, inner in value[0].items()}
                self._gather(value, f"{prefix}{key}.")

    def _add_named(self, records: Sequence[dict[str, Any]], conclusive: bool) -> None:
        """Add the paths that the user or the model names, if they lead somewhere or may do so further down."""
        settings, trained = self.settings, self.options.trained.settings()
        given, learned = _paths_in(settings), _paths_in(trained)
        may_be_labels = names.usual(names.LABELS, self._values) or _holds(self._values.values(), list)
        for path in [*given, *(path for path in learned if "." in path)]:
            values = [value for record in records if (value := find(record, [path])) is not None]
            may_come = not conclusive or (path == settings.label_field and not may_be_labels)
            if values or (path in given and may_come):
                self._values[path] = values

    def _look_inside(self) -> None:
        """Where the text is inside an object, as in Jira's `fields`, look for the usual names there."""
        settings, values = self.settings, self._values
        texts = [path for path in values if _holds([values[path]], str)]
        if settings.text_field or self.options.trained.fields or names.usual(names.TEXTS + names.FEATURES, values):
            return
        for parent in dict.fromkeys(path.rpartition(".")[0] for path in texts if "." in path):
            inside = {path.removeprefix(f"{parent}."): path for path in values if path.rpartition(".")[0] == parent}
            if found := [inside[name] for name in names.usual(names.TEXTS, inside) if inside[name] in texts]:
                labels = [*names.usual(names.LABELS, values), *map(inside.get, names.usual(names.LABELS, inside)), None]
                label_field = settings.label_field or (None if settings.label_columns else labels[0])
                self.override(text_field=tuple(found), label_field=label_field)
                return


def _paths_in(settings: FieldSettings, keys: Sequence[str] = _PATH_SETTINGS) -> list[str]:
    values = [getattr(settings, key) for key in keys]
    return [path for value in values for path in ([value] if isinstance(value, str) else value or ())]


def _holds(fields: Iterable[list[Any]], kind: type) -> bool:
    return any(isinstance(value, kind) for values in fields for value in values)


def _kind(path: str, values: list[Any]) -> Kind:
    if names.plain(path) in names.TEXTS and any(map(_is_text, values)):
        return Kind.PROSE
    types = set(map(type, values))
    if types & {list, dict}:
        return Kind.NESTED
    if types == {float}:  # printing them all would take longer than reading the file
        values = list(dict.fromkeys(value for value in values if value == value))[:DISTINCT_CELLS]
    cells = [str(value + 0 if isinstance(value, bool) else value) for value in values if value is not None]
    return kind_of(cells)


def _is_text(value: Any) -> bool:
    """A string, or a list of its words."""
    return isinstance(value, str) or (isinstance(value, list) and bool(value) and isinstance(value[0], str))
