"""Formats whose rows are records with named fields, which are then read exactly as those of a topic are."""

from collections.abc import Iterable, Sequence
from typing import Any

from streamml.readers import names
from streamml.readers.columns import ColumnKind, Role, Schema, TableReader, kind_of
from streamml.settings.groups import FieldSettings
from streamml.wire.documents import Parser
from streamml.wire.labels import SEPARATORS, find_separator, is_list
from streamml.wire.values import InvalidRecord, find, listing, quoted

_ENOUGH_ROWS = 20  # to say that a field is missing; a slow pipe may have brought fewer
_DEPTH = 3  # of the objects whose fields are listed


class RecordReader(TableReader):
    has_records = True
    title: str
    parser: Parser

    def choose_fields(self, sample: Sequence[Any]) -> None:
        """Give the fields of the first records their roles, as the columns of a table get theirs."""
        records = [record for record in sample if isinstance(record, dict)]
        self._values: dict[str, list[Any]] = {}
        for record in records:
            self._gather(record)
        conclusive = bool(self._values) and (self.source.size is not None or len(sample) >= _ENOUGH_ROWS)
        self._refuse_wrapped()
        fields = listing(self._values, 30)
        self._add_named(records, conclusive)
        if isinstance(like := self.options.like, RecordReader):
            self.columns, self.usage.fields = like.columns, like.usage.fields
        else:
            kinds = [_kind(path, values) for path, values in self._values.items()]
            self.choose_roles(Schema(list(self._values), kinds, records=True))
            self.usage.fields["label_separator"] = self.options.settings.label_separator or self._separator()
        self.parser = Parser(FieldSettings(**self.usage.fields))
        content = *self.parser.text_paths, *self.parser.features_paths
        if conclusive and not any(path in self._values for path in content):
            raise self.source.error(
                f"has nothing to classify: name a field with --text-field or --features-field; its fields are {fields}"
            )
        separator = self.usage.fields["label_separator"]
        self.description = f"{self.title}; {self.columns.describe(Role.IGNORED)}"
        self.description += f" split on {separator!r}" if separator else ""
        self.no_labels = f"has no labels: name their field with --label-field; its fields are {fields}"

    def _gather(self, record: Any, prefix: str = "") -> None:
        """Note the values under each dotted path."""
        for key, value in record.items() if isinstance(record, dict) else ():
            self._values.setdefault(prefix + key, []).append(value)
            if key not in (*names.FEATURES, self.options.settings.features_field) and prefix.count(".") < _DEPTH:
                self._gather(value, f"{prefix}{key}.")

    def _add_named(self, records: Sequence[dict[str, Any]], conclusive: bool) -> None:
        """Add the paths that the user or the model names, if they lead somewhere or may do so further down."""
        settings, trained = self.options.settings, self.options.trained
        given = [settings.id_field, *settings.text_field, settings.features_field, settings.label_field]
        learned = [
            name for key in ("id_field", "text_field", "features_field", "label_field") for name in trained.names(key)
        ]
        has_labels = names.usual(names.LABELS, self._values) or _holds(self._values.values(), list)
        for path in filter(None, [*given, *learned]):
            values = [value for record in records if (value := find(record, [path])) is not None]
            may_come = not conclusive or (path == settings.label_field and not has_labels)
            if values or (path in given and may_come):
                self._values[path] = values

    def _refuse_wrapped(self) -> None:
        """One object that holds a whole data set, as web services and pandas write by default."""
        outer = {path: values for path, values in self._values.items() if "." not in path}
        if self.options.settings.text_field or self.options.settings.features_field:
            return
        texts = [outer[path] for path in names.usual(names.TEXTS, outer)]
        if any(len(values) > 1 for values in outer.values()) or _holds(texts, str):
            return
        for path, (value,) in outer.items():
            is_rows = isinstance(value, list) and len(value) > 1 and all(isinstance(row, dict) for row in value)
            if is_rows or (isinstance(value, dict | list) and names.plain(path) in names.TEXTS):
                raise self.source.error(
                    f"is one object with many rows under {quoted(path)}: save an array of documents, "
                    'or one a line, as pandas does with orient="records"'
                )

    def _separator(self) -> str | None:
        values = self._values.get(self.usage.fields["label_field"], ())
        are_numbered = all(value is None or type(value) is int for value in values)  # as a class is in many data sets
        cells = [str(value) for value in values if isinstance(value, int if are_numbered else str)]
        if not cells or any(map(is_list, cells)):
            return None
        try:
            return find_separator(cells) or SEPARATORS[0]
        except InvalidRecord as error:
            raise self.source.error(str(error)) from None


def _holds(fields: Iterable[list[Any]], kind: type) -> bool:
    return any(isinstance(value, kind) for values in fields for value in values)


def _kind(path: str, values: list[Any]) -> ColumnKind:
    if names.plain(path) in names.TEXTS and _holds([values], str):
        return ColumnKind.PROSE
    if any(isinstance(value, list | dict) for value in values):
        return ColumnKind.NESTED
    return kind_of([str(value) for value in values if value is not None]) if any(values) else ColumnKind.CODE
