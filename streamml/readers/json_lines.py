"""JSON Lines, and the choice of fields that every JSON file needs."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import orjson

from streamml.readers import names
from streamml.readers.label_cells import SEPARATORS, find_separator, is_list
from streamml.readers.reader import SAMPLE_ROWS, BadRow, Block, FormatReader, Request, filled_lines, parse_each
from streamml.readers.source import Source
from streamml.settings.groups import FieldSettings, FileSettings
from streamml.wire.documents import InvalidRecord, Parser

_ENOUGH_ROWS = 20  # to say that a field is missing; a slow pipe may have brought fewer


class JsonLines(FormatReader):
    title = "JSON Lines"
    fields: FileSettings

    def __init__(self, source: Source, request: Request) -> None:
        super().__init__(source, request)
        if request.settings.label_columns or request.settings.feature_columns:
            raise source.error("is JSON, which has no columns: use --label-field and --features-field")
        self._values: dict[str, list[Any]] = {}
        records = self._sample()[:SAMPLE_ROWS]
        for record in records:
            with suppress(orjson.JSONDecodeError):  # it is named when its turn comes
                self._gather(orjson.loads(record))
        self._conclusive = bool(self._values) and (source.size is not None or len(records) >= _ENOUGH_ROWS)
        self.fields = self._choose(request.like.fields if isinstance(request.like, JsonLines) else request.settings)
        self._parser = Parser(self.fields)
        self.usage.fields = self.fields.model_dump(include=set(FieldSettings.model_fields))
        self.description = self._describe()
        self.no_labels = f"has no labels: name their field with --label-field; its fields are {self._listing()}"

    def read(self) -> Iterator[Block | BadRow]:
        for records, lines in filled_lines(self.source):
            yield from self._parse(records, lines)

    def _parse(self, records: Sequence[bytes], lines: Sequence[int]) -> Iterable[Block | BadRow]:
        if records and self.fields.features_field:
            from streamml.readers.json_features import scan_block  # which imports Numba

            if block := scan_block(self._parser, self.fields.features_field, records):
                return [block]
        return parse_each(self._parser.document, records, lines)

    def _sample(self) -> Sequence[bytes]:
        self.source.look_for(rb"^[ \t]*\S.*\n")
        return self.source.pending.lstrip().split(b"\n", SAMPLE_ROWS)

    def _gather(self, record: Any, prefix: str = "") -> None:
        """Note the values under each dotted path."""
        for key, value in record.items() if isinstance(record, dict) else ():
            self._values.setdefault(prefix + key, []).append(value)
            if key not in (*names.FEATURES, self.request.settings.features_field) and prefix.count(".") < 3:
                self._gather(value, f"{prefix}{key}.")

    def _holding(self, *kinds: type) -> list[str]:
        return [path for path, values in self._values.items() if any(isinstance(value, kinds) for value in values)]

    def _has(self, path: str) -> bool:
        """Paths into lists and deep objects are not sampled, so they get the benefit of the doubt."""
        inside = any(path.startswith(f"{known}.") for known in self._holding(list))
        return path in self._values or inside or path.count(".") > 3

    def _choose(self, given: FileSettings) -> FileSettings:
        asked = self.request.settings
        usual_labels = self._likely("label_field", names.LABELS, self._values)
        required = [asked.id_field, *asked.text_field, asked.features_field]
        if not self.request.label_names and (usual_labels or self._holding(list)):  # else they may begin further down
            required.append(asked.label_field)
        for path in filter(None, required):
            if self._conclusive and not self._has(path):
                raise self.source.error(names.not_found("field", path, self._values))

        label_field = given.label_field or next(iter(usual_labels), None)
        texts = [path for path in names.usual(names.TEXTS, self._holding(str)) if path != label_field]
        if not given.text_field:
            texts = self.request.trained.texts_in(self.source.name, self._has, texts)
        ids = self._likely("id_field", names.IDS, self._holding(str, int, float))
        chosen: dict[str, Any] = {
            "id_field": given.id_field or next(iter(ids), None),
            "text_field": given.text_field or tuple(texts),
            "label_field": label_field,
            "features_field": given.features_field or self._usual_features(bool(given.text_field or texts)),
            "label_separator": given.label_separator or self._separator(label_field),
        }
        self._refuse_wrapped()
        content = [*chosen["text_field"], chosen["features_field"]]
        if self._conclusive and not any(map(self._has, filter(None, content))) and "text" not in self._values:
            raise self.source.error(
                f"has nothing to classify: name a field with --text-field or --features-field; "
                f"its fields are {self._listing()}"
            )
        return given.model_copy(update=chosen)

    def _refuse_wrapped(self) -> None:
        """One object that holds a whole data set, as web services and pandas write by default."""
        outer = {path: values for path, values in self._values.items() if "." not in path}
        if self.request.settings.text_field or self.request.settings.features_field:
            return
        if any(len(values) > 1 for values in outer.values()) or names.usual(names.TEXTS, self._holding(str)):
            return
        for path, (value,) in outer.items():
            is_rows = isinstance(value, list) and len(value) > 1 and all(isinstance(row, dict) for row in value)
            if is_rows or (isinstance(value, dict | list) and names.plain(path) in names.TEXTS):
                raise self.source.error(
                    f"is one object with many rows under {names.quoted(path)}: save an array of documents, "
                    'or one a line, as pandas does with orient="records"'
                )

    def _usual_features(self, has_text: bool) -> str | None:
        wanted = names.FEATURES[:1] if has_text else names.FEATURES
        return next(iter(self._likely("features_field", wanted, self._holding(list, dict))), None)

    def _likely(self, setting: str, usual: Sequence[str], paths: Collection[str]) -> list[str]:
        """The path that the training file had for a setting, then the usual ones."""
        return [*filter(self._has, self.request.trained.names(setting)), *names.usual(usual, paths)]

    def _separator(self, label_field: str | None) -> str | None:
        values = self._values.get(label_field or "", ())
        are_numbered = all(value is None or type(value) is int for value in values)  # as a class is in many data sets
        cells = [str(value) for value in values if isinstance(value, int if are_numbered else str)]
        if not cells or any(map(is_list, cells)):
            return None
        try:
            return find_separator(cells) or SEPARATORS[0]
        except InvalidRecord as error:
            raise self.source.error(str(error)) from None

    def _describe(self) -> str:
        fields = self.fields
        labels = names.quoted(fields.label_field) if fields.label_field else "none in the first rows"
        parts = [
            self.title,
            fields.id_field and f"id: {names.quoted(fields.id_field)}",
            fields.text_field and f"text: {names.listing(fields.text_field)}",
            fields.features_field and f"features: {names.quoted(fields.features_field)}",
            f"labels: {labels}" + (f" split on {fields.label_separator!r}" if fields.label_separator else ""),
        ]
        return "; ".join(part for part in parts if part)

    def _listing(self) -> str:
        return names.listing(self._values, 30)
