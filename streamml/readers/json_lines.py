"""JSON Lines."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from streamml.readers.reader import SAMPLE_ROWS, BadRow, Block, ReadOptions, filled_lines, parse_each
from streamml.readers.records import RecordReader
from streamml.readers.source import Source
from streamml.wire.values import InvalidRecord, load_json


class JsonLines(RecordReader):
    title = "JSON Lines"

    def __init__(self, source: Source, options: ReadOptions) -> None:
        super().__init__(source, options)
        if options.settings.label_columns or options.settings.feature_columns:
            raise source.error("is JSON, which has no columns: use --label-field and --features-field")
        sample = []
        for record in self._first_records()[:SAMPLE_ROWS]:
            with suppress(InvalidRecord):  # it is named when its turn comes
                sample.append(load_json(record))
        self.choose_fields(sample)

    def read(self) -> Iterator[Block | BadRow]:
        for records, lines in filled_lines(self.source):
            yield from parse_each(self.parser.document, records, lines)

    def _first_records(self) -> Sequence[bytes]:
        self.source.look_for(rb"^[ \t]*\S.*\n")
        return self.source.pending.lstrip().split(b"\n", SAMPLE_ROWS)
