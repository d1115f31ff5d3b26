"""LIBSVM's multi-label format, `1,5 3:0.2 8:1`, perhaps under the extreme-classification header."""

import logging
import math
import re
from functools import lru_cache, partial

import numpy as np

from streamml.data.batch import Batch, Numbers, Truth
from streamml.readers import scanner
from streamml.readers.cells import Cells, scan
from streamml.readers.reader import FormatReader, Rows
from streamml.wire import numerals
from streamml.wire.labels import REMEMBERED_CELLS, LabelReader
from streamml.wire.values import MAX_BYTES, InvalidRecord, about, quoted

log = logging.getLogger(__name__)

MAX_DECLARED_LABELS = 10_000_000

_FEW_LABELS = 50_000
_HEADER = re.compile(rb"(?:\s|#.*)*+(\d{1,18})[ \t]+\d{1,18}[ \t]+(\d{1,18})[ \t]*\n")  # rows, features, labels
_WHOLE_NUMBER = re.compile(r"\+?(-?)0*(\d+)(?:\.0*)?")
_UNUSUAL_LABELS = re.compile(r"[+.]|\b0\d")  # "+1", "1.0" and "01" are all label 1
_ACTIONS = np.array([scanner.SKIP, scanner.NUMBER], np.uint8)
_COMPLAINTS = {
    scanner.BAD_PAIR: "a row must be its labels, joined by commas, and then pairs such as 3:0.5",
    scanner.BAD_INDEX: f"a feature's index is past the limit of {scanner.MAX_INDEX:,}",
}


class Libsvm(FormatReader):
    """Features and labels are named by their numbers as written, so it does not matter whether these begin at 0."""

    no_labels = "has no labels: a row begins with them, as in 1,5 3:0.2"

    def choose(self) -> None:
        source, self.description = self.source, "LIBSVM"
        self._declared_rows: int | None = None
        source.look_for(rb"^[ \t]*[^#\s].*\n")
        if header := _HEADER.match(source.whole_lines()):
            self._declared_rows, labels = map(int, header.groups())
            if labels > MAX_DECLARED_LABELS:
                raise source.error(f"declares more labels than the limit of {MAX_DECLARED_LABELS:,}")
            if self._could_hold(labels):
                self.declared_labels = list(map(str, range(labels))) or None
            else:
                log.warning("%s is too short for the %d labels in its header: only its own count", source.name, labels)
            self.description += f"; its header declares {self._declared_rows:,} rows and {labels:,} labels"
            source.consume(header.end())

    def _could_hold(self, labels: int) -> bool:
        """Each declared label takes memory, which must stay in proportion to the file."""
        source = self.source
        if labels <= _FEW_LABELS:
            return True
        if source.size is not None:
            return labels <= source.size
        while len(source.pending) < min(labels, MAX_BYTES // 2) and source.fill():
            pass
        return not source.ended

    def read(self) -> Rows:
        rows, read_labels = 0, lru_cache(REMEMBERED_CELLS)(partial(_labels, LabelReader()))
        # A file that need not have labels says "none apply" only once it has shown that it has some.
        has_labels, blank_is_known = self.options.labelled, self.settings.empty_labels != "unknown"

        def truth_of(cell: str) -> Truth:
            nonlocal has_labels
            has_labels = has_labels or bool(cell)
            return read_labels(cell) if cell or (has_labels and blank_is_known) else None

        for cells in scan(self.source, lambda: Cells(self.source, scanner.split_libsvm), _COMPLAINTS):
            numbers = cells.numbers(_ACTIONS, ".", _unusual_number)
            numbers.columns -= 1
            _refuse_repeats(cells, numbers)
            rows += len(cells)
            batch = Batch([""] * len(cells), numbers, cells.each(truth_of, cells.column(0)))
            yield from cells.blocks(batch, [None] * len(cells))
        if self._declared_rows not in (None, rows):
            log.warning("%s has %d rows, but its header declares %d", self.source.name, rows, self._declared_rows)


def _labels(reader: LabelReader, cell: str) -> list[str]:
    labels = cell.replace(",", " ").split()
    if _UNUSUAL_LABELS.search(cell):
        labels = [m[1] + m[2] if (m := _WHOLE_NUMBER.fullmatch(name)) else name for name in labels]
    with about("the row"):
        return reader.names(labels)


def _unusual_number(column: int, cell: str) -> tuple[int, float]:
    try:
        value = math.nan if cell.casefold() in numerals.MISSING - {"-"} else float(cell)
    except ValueError:
        value = math.inf
    if math.isinf(value):
        raise InvalidRecord(f"feature {column - 1} is {quoted(cell)}, which is not a finite number")
    return column, 0.0 if math.isnan(value) else value


def _refuse_repeats(cells: Cells, numbers: Numbers) -> None:
    keys = np.repeat(np.arange(len(cells)) * (scanner.MAX_INDEX + 1), np.diff(numbers.starts)) + numbers.columns
    if (keys[1:] <= keys[:-1]).any():
        keys.sort()
        for key in keys[1:][keys[1:] == keys[:-1]].tolist():
            row, index = divmod(key, scanner.MAX_INDEX + 1)
            cells.faults.setdefault(row, f"feature {index} is repeated")
