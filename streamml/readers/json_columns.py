"""Many JSON records to columns in one call, for which no dict is made and no unused field is decoded."""

from collections import Counter
from contextlib import suppress
from operator import attrgetter
from typing import Annotated, Any

import msgspec

from streamml.data.batch import Batch, Numbers
from streamml.wire.columns import ColumnParser
from streamml.wire.features import MAX_FEATURES
from streamml.wire.values import MAX_BYTES, InvalidRecord, top_fields

_FEATURES: dict[type, Any] = {dict: msgspec.Raw, list: Annotated[list[float], msgspec.Meta(max_length=MAX_FEATURES)]}


class ColumnDecoder:
    def __init__(self, parser: ColumnParser, first_features: Any) -> None:
        """The first record's features show whether they are by name or a list."""
        self._parser, (self._features,) = parser, parser.features_paths
        uses = Counter(path.partition(".")[0] for path in parser.paths)
        self._kind = _FEATURES.get(type(first_features)) if uses[self._features] == 1 else None
        # A record that lacks a number or a category may spell it in another case, so those fields are required.
        kinds: dict[str, tuple[Any, ...]] = dict.fromkeys(top_fields(parser.paths), (Any, None))
        kinds |= dict.fromkeys(parser.column_paths, (Any,)) | dict.fromkeys(parser.number_paths, (float,))
        kinds |= {self._features: (self._kind,)} if self._kind else {}
        if (labels := parser.label_path) and uses[labels] == 1:
            kinds[labels] = msgspec.Raw, msgspec.Raw(b"null")
        self._names = {f"field{place}": name for place, name in enumerate(kinds)}
        fields: list[Any] = [(field, *kinds[name]) for field, name in self._names.items()]
        self._decoder = None
        with suppress(ValueError):  # a name with a quote or a backslash
            record = msgspec.defstruct("Record", fields, rename=self._names, kw_only=True, gc=False)
            self._decoder = msgspec.json.Decoder(record)

    def rows(self, data: bytes, size: int) -> tuple[Batch, list[Any]]:
        """As `ColumnParser.rows`, from this many records."""
        try:
            records = self._decoder.decode_lines(data) if self._decoder and len(data) <= MAX_BYTES else []
        except (ValueError, RecursionError):
            raise InvalidRecord from None
        if not records or len(records) != size:
            raise InvalidRecord
        columns = {name: list(map(attrgetter(field), records)) for field, name in self._names.items()}
        return self._parser.rows(columns, size, self._kind and self._numbers(columns.pop(self._features)))

    def _numbers(self, values: list[Any]) -> Numbers:
        if self._kind is not msgspec.Raw:
            return Numbers.from_rows(values)
        from streamml.readers.json_scanner import named_numbers  # which imports Numba

        return named_numbers(values)
