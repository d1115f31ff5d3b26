"""A piece of a file that a scanner has cut into rows and cells."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from streamml.data.batch import Batch, Numbers
from streamml.readers.reader import Block, Faults, Rows, around_faults, each
from streamml.readers.scanner import COLUMN, END, FAULT, FIRST_CELL, LINE, START, empty_slots, read_cells
from streamml.readers.source import Source, decoded

Splitter = Callable[..., tuple[int, int, int]]


class Cells:
    """The complete rows that are pending in a source."""

    def __init__(self, source: Source, split: Splitter, *options: Any, spare: int = 0) -> None:
        self.data = source.whole_lines()
        self._bytes = np.frombuffer(self.data, np.uint8)
        rows = np.empty((len(self.data) + 1, 3), np.int64)  # only the pages that are written cost anything
        cells = np.empty((len(self.data) + spare + 1, 3), np.int64)
        count, self.length, self.line_count = split(self._bytes, rows, cells, *options)
        self._rows, self._cells = rows[: count + 1], cells[: rows[count, FIRST_CELL]]
        self.lines: Any = source.line + self._rows[:-1, LINE]
        self.faults: Faults = {}

    def __len__(self) -> int:
        return len(self._rows) - 1

    def row(self, index: int) -> list[bytes]:
        """A row's cells as written."""
        spans = self._cells[self._rows[index, FIRST_CELL] : self._rows[index + 1, FIRST_CELL], START:].tolist()
        return [self.data[start:end] for start, end in spans]

    def end_of(self, row: int) -> int:
        """Where the line after a row begins."""
        return self.data.index(b"\n", self._cells[self._rows[row + 1, FIRST_CELL] - 1, END]) + 1

    def rows_beginning(self, cells: Collection[bytes]) -> list[int]:
        """The rows whose first cell has the length and last byte of one of these."""
        _, starts, ends = self._cells[self._rows[:-1, FIRST_CELL]].T
        keys = 256 * (ends - starts) + self._bytes[ends - 1] * (ends > starts)
        return np.flatnonzero(np.isin(keys, [256 * len(cell) + sum(cell[-1:]) for cell in cells], kind="sort")).tolist()

    def count(self, byte: bytes) -> np.ndarray:
        """How often a byte occurs in each row."""
        places = np.flatnonzero(self._bytes[: self.length] == ord(byte))
        return np.diff(places.searchsorted(self._cells[self._rows[:-1, FIRST_CELL], START]), append=len(places))

    def explain(self, complaints: Mapping[int, str]) -> None:
        """Put the scanner's faults into words."""
        codes = self._rows[:, FAULT]
        self.faults.update((row, complaints[codes[row]]) for row in np.flatnonzero(codes).tolist())

    def column(self, column: int) -> list[str]:
        """Each row's cell in a column as written, or "" if it has none."""
        found = np.flatnonzero(self._cells[:, COLUMN] == column)
        spans = np.zeros((2, len(self)), np.int64)
        spans[:, self._rows[:, FIRST_CELL].searchsorted(found, "right") - 1] = self._cells[found, START : END + 1].T
        data, (starts, ends) = self.data, spans.tolist()
        try:
            return [data[start:end].decode() for start, end in zip(starts, ends, strict=True)]
        except UnicodeDecodeError:
            return [cell or "" for cell in self.each(decoded, [data[start:end] for start, end in spans.T])]

    def numbers(self, actions: np.ndarray, point: str, resolve: Callable[[int, str], tuple[int, float]]) -> Numbers:
        """Read cells as sparse rows. `resolve` gives each distinct word its column and value, or refuses it."""
        room = len(self._cells) + 1
        slots = empty_slots(room)
        starts, columns, values = np.empty(len(self) + 1, np.int64), np.empty(room, np.int64), np.empty(room)
        words = np.empty(room, np.int64)
        distinct = read_cells(
            self._bytes, self._rows, self._cells, actions, ord(point), slots, starts, columns, values, words
        )
        columns, values = columns[: starts[-1]], values[: starts[-1]]
        if not distinct:
            return Numbers(starts, columns.copy(), values.copy())  # a caller that keeps them should not keep the room

        def meaning(cell: list[int]) -> tuple[int, float]:
            return resolve(cell[COLUMN], decoded(self.data[cell[START] : cell[END]]))

        refusals: Faults = {}
        meanings = [found or (0, 0.0) for found in each(meaning, self._cells[words[:distinct]].tolist(), refusals)]
        entries = np.flatnonzero(columns < 0)
        spoken = ~columns[entries]
        if refusals:
            for entry in entries[np.isin(spoken, list(refusals))].tolist():
                self.refuse_entry(starts, entry, refusals[~columns[entry]])
        word_columns, word_values = zip(*meanings, strict=True)
        columns[entries], values[entries] = np.array(word_columns)[spoken], np.array(word_values)[spoken]
        kept = np.flatnonzero(values)
        return Numbers(kept.searchsorted(starts), columns[kept], values[kept])

    def each(self, read: Callable[[Any], Any], values: Sequence[Any]) -> list[Any]:
        return each(read, values, self.faults)

    def refuse_entry(self, starts: np.ndarray, entry: int, reason: str) -> None:
        """Complain about the row that owns an entry of sparse rows."""
        self.faults.setdefault(int(starts.searchsorted(entry, "right")) - 1, reason)

    def blocks(self, batch: Batch, ids: list[Any]) -> Rows:
        """Cut a batch of all rows around the bad ones."""

        def block_of(rows: slice) -> Block:
            return Block(batch.take(range(len(self))[rows]) if self.faults else batch, ids[rows])

        return around_faults(block_of, self.faults, self.lines)


def scan(source: Source, split: Callable[[], Cells], complaints: Mapping[int, str]) -> Iterator[Cells]:
    """Consume the rest of a source, as its rows arrive."""
    for _ in source.rounds():
        while (cells := split()).length:
            source.consume(cells.length, cells.line_count)
            if len(cells):
                cells.explain(complaints)
                yield cells
