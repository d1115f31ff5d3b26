"""JSON Lines."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from streamml.readers import names
from streamml.readers.exports import recognise, rows_inside
from streamml.readers.json_columns import ColumnDecoder
from streamml.readers.reader import SAMPLE_ROWS, BadRow, Block, Rows, parse_each
from streamml.readers.records import RecordReader
from streamml.readers.source import filled_lines
from streamml.wire.documents import Document
from streamml.wire.values import InvalidRecord, find, load_json


class JsonLines(RecordReader):
    title = "JSON Lines"

    def choose(self) -> None:
        sample = []
        for record in self._first_records()[:SAMPLE_ROWS]:
            with suppress(InvalidRecord):  # it is named when its turn comes
                sample.append(load_json(record))
        self._is_wrapped = bool(sample) and all(map(self._holds_rows, sample))
        if self._is_wrapped:
            self.title, sample = "JSON with its rows inside an object", (rows_inside(sample[0]) or [])[:SAMPLE_ROWS]
        self.choose_fields(sample)
        features = self._values.get(self.parser.features_paths[0]) or [None]
        self._decoder = ColumnDecoder(self.parser, features[0])

    def read(self) -> Rows:
        for data, lines in self.source.pieces():
            yield from self._at_once(data, len(lines)) or self._parse(*filled_lines(data, lines))

    def _at_once(self, data: bytes, size: int) -> list[Block]:
        return [] if self._is_wrapped else self.at_once(self._decoder.rows, data, size)

    def _parse(self, records: Sequence[bytes], lines: Sequence[int]) -> Rows:
        if not self._is_wrapped:
            yield from parse_each(self.parser.document if self.reads_plainly else self._document, records, lines)
            return
        for record, line in zip(records, lines, strict=True):
            try:
                rows = rows_inside(load_json(record)) or []
            except InvalidRecord as error:
                yield BadRow(line, str(error))
                continue
            for item in self.parse_records(rows, range(1, len(rows) + 1)):
                yield BadRow(line, f"{item.reason}, in row {item.line}") if isinstance(item, BadRow) else item

    def _document(self, record: bytes) -> Document | None:
        return self.document_of(load_json(record))

    def _holds_rows(self, record: Any) -> bool:
        """Whether a value is a whole data set, or a page of one, and not a document."""
        if not rows_inside(record) or recognise([record]) or self.are_changes([record]):
            return False
        settings, trained = self.settings, self.options.trained
        texts = [*settings.text_field, *trained.names("text_field"), *names.usual(names.TEXTS, record)]
        if any(isinstance(find(record, [path]), str | list) for path in texts):
            return False
        if any(isinstance(part, dict) and names.usual(names.TEXTS, part) for part in record.values()):
            return all(key.isdecimal() for key in record)  # else it is one document, with its text inside an object
        return find(record, [settings.features_field or "features", *names.FEATURES]) is None

    def _first_records(self) -> Sequence[bytes]:
        self.source.look_for(rb"^[ \t]*\S.*\n")
        return self.source.pending.lstrip().split(b"\n", SAMPLE_ROWS)
