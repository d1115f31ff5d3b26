"""Parquet, through pyarrow. Only the columns in use are read, a batch of rows at a time."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import pyarrow
from pyarrow import parquet, types

from streamml.readers.reader import BLOCK_ROWS, SAMPLE_ROWS, BadRow, Block, ReadOptions
from streamml.readers.records import RecordReader
from streamml.readers.source import BLOCK_BYTES, Source
from streamml.wire.values import InvalidRecord, load_json


class Parquet(RecordReader):
    title = "Parquet"

    def __init__(self, source: Source, options: ReadOptions) -> None:
        super().__init__(source, options)
        source.unit = "row"
        try:
            self._file = parquet.ParquetFile(source.seekable(), buffer_size=BLOCK_BYTES, pre_buffer=False)
            schema = self._file.schema_arrow
        except (pyarrow.ArrowException, OSError, ValueError) as error:
            raise source.damaged(error) from None
        self._class_names = _class_names(schema.metadata or {})
        self._columns = [field.name for field in schema if not _is_bulky(field.type)]
        self.choose_fields(next(self._batches(self._columns, SAMPLE_ROWS), []))

    def read(self) -> Iterator[Block | BadRow]:
        used = {part for path in self.parser.paths for part in (path, path.partition(".")[0])}
        columns = [name for name in self._columns if name in used or not self.reads_plainly]
        done = 0
        for records in self._batches(columns, BLOCK_ROWS):
            yield from self.parse_records(records, range(done + 1, done + 1 + len(records)))
            done += len(records)
            self.source.position = (self.source.size or 0) * done // max(done, self._file.metadata.num_rows)

    def _batches(self, columns: Sequence[str], rows: int) -> Iterator[list[dict[str, Any]]]:
        try:
            for batch in self._file.iter_batches(rows, columns=columns, use_threads=False):
                names = batch.schema.names
                values = [self._values_of(name, column) for name, column in zip(names, batch.columns, strict=True)]
                yield [dict(zip(names, row, strict=True)) for row in zip(*values, strict=True)]
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise self.source.damaged(error) from None

    def _values_of(self, name: str, column: Any) -> list[Any]:
        if types.is_floating(column.type) and not column.null_count:
            return column.to_numpy().tolist()  # several times as fast
        if types.is_binary(column.type) or types.is_temporal(column.type):  # older writers do not mark their strings
            column = column.cast(pyarrow.string())
        values = column.to_pylist(maps_as_pydicts="lossy") if types.is_map(column.type) else column.to_pylist()
        return [_named(value, self._class_names[name]) for value in values] if name in self._class_names else values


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
