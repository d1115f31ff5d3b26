"""A JSON array of documents, of any size, or documents that follow each other over several lines each."""

from collections.abc import Sequence

import numpy as np

from streamml.readers.json_lines import JsonLines
from streamml.readers.json_scanner import split_json
from streamml.readers.reader import Rows


class JsonArray(JsonLines):
    title = "JSON"
    _depth = 0  # 1 inside the array

    def read(self) -> Rows:
        source = self.source
        for _ in source.rounds():
            records, lines, (length, line_count, self._depth) = self._split()
            source.consume(length, line_count)
            yield from self._at_once(b"\n".join(records), len(records)) or self._parse(records, lines)
        if source.pending or self._depth:
            raise source.error("the JSON is cut short, or a bracket or quote is not closed", source.line)

    def _first_records(self) -> Sequence[bytes]:
        while not (records := self._split()[0]) and self.source.fill():
            pass
        return records

    def _split(self) -> tuple[list[bytes], list[int], list[int]]:
        """The complete pending values, their lines, and the bytes, lines and depth after them."""
        data = self.source.pending
        values = np.empty((len(data), 3), np.int64)
        count, *after = split_json(np.frombuffer(data, np.uint8), values, self._depth)
        records = [data[start:end] for start, end in values[:count, 1:].tolist()]
        return records, (self.source.line + values[:count, 0]).tolist(), after
