"""Parquet, through pyarrow. Only the columns in use are read, a batch of rows at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pyarrow
from pyarrow import parquet, types

from streamml.data.batch import Batch
from streamml.readers.reader import SAMPLE_ROWS, Rows
from streamml.readers.records import RecordReader
from streamml.readers.source import BLOCK_BYTES
from streamml.wire.values import InvalidRecord, load_json, top_fields

_ROWS = 1000  # in a batch
_NUMERIC = types.is_floating, types.is_integer, types.is_boolean


class Parquet(RecordReader):
    title = "Parquet"

    def choose(self) -> None:
        self.source.unit = "row"
        with self._reading():
            self._file = parquet.ParquetFile(self.source.seekable(), buffer_size=BLOCK_BYTES, pre_buffer=False)
            schema = self._file.schema_arrow
        self._class_names = _class_names(schema.metadata or {})
        self._columns = [field.name for field in schema if not _is_bulky(field.type)]
        self.choose_fields(next(map(self._records, self._batches(self._columns, SAMPLE_ROWS)), []))

    def read(self) -> Rows:
        used, done = set(map(str.casefold, top_fields(self.parser.paths))), 0  # a feature's name matches in any case
        columns = [name for name in self._columns if name.casefold() in used or not self.reads_plainly]
        for batch in filter(len, self._batches(columns, _ROWS)):
            lines = range(done + 1, done + 1 + len(batch))
            yield from self.at_once(self._by_column, batch) or self.parse_records(self._records(batch), lines)
            done += len(batch)
            self.source.position = (self.source.size or 0) * done // max(done, self._file.metadata.num_rows)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise self.source.damaged(error) from None

    def _batches(self, columns: Sequence[str], rows: int) -> Iterator[Any]:
        with self._reading():
            yield from self._file.iter_batches(rows, columns=columns, use_threads=False)

    def _records(self, batch: Any) -> list[dict[str, Any]]:
        with self._reading():
            names = batch.schema.names
            values = list(map(self._values_of, names, batch.columns))
        return [dict(zip(names, row, strict=True)) for row in zip(*values, strict=True)]

    def _by_column(self, batch: Any) -> tuple[Batch, list[Any]]:
        """Columns of single numbers stay arrays."""
        numeric, columns = set(self.parser.number_paths).difference(self._class_names), {}
        with self._reading():
            for name, column in zip(batch.schema.names, batch.columns, strict=True):
                stays = name in numeric and any(test(column.type) for test in _NUMERIC)
                columns[name] = _as_array(column) if stays else self._values_of(name, column)
        return self.parser.rows(columns, len(batch))

    def _values_of(self, name: str, column: Any) -> list[Any]:
        if types.is_binary(column.type) or types.is_temporal(column.type):  # older writers do not mark their strings
            column = column.cast(pyarrow.string())
        values = column.to_pylist(maps_as_pydicts="lossy") if types.is_map(column.type) else column.to_pylist()
        return [_named(value, self._class_names[name]) for value in values] if name in self._class_names else values


def _as_array(column: Any) -> np.ndarray:
    """`to_numpy` would import pandas, which takes longer than most files take to read."""
    if column.null_count or types.is_boolean(column.type):
        return np.array(column.to_pylist(), float)
    return np.from_dlpack(column)


def _is_bulky(kind: Any) -> bool:
    """Images and sounds, which Hugging Face keeps as bytes beside a path."""
    return types.is_struct(kind) and kind.get_field_index("bytes") >= 0


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, list[str]]:
    """A Hugging Face data set holds labels as numbers, and lists their names in the file's metadata."""
    found = {}
    with suppress(InvalidRecord, KeyError, TypeError, AttributeError):
        for column, feature in load_json(metadata[b"huggingface"])["info"]["features"].items():
            inner = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if inner.get("_type") == "ClassLabel":
                found[column] = list(inner["names"])
    return found


def _named(value: Any, names: Sequence[str]) -> Any:
    """A class of -1 marks an unlabelled row."""
    if not isinstance(value, list):
        return _named([value], names) if value is not None and value != -1 else None
    return [names[number] if type(number) is int and 0 <= number < len(names) else number for number in value]
