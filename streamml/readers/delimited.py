"""CSV and TSV: finding the delimiter, the header and what each column holds."""

from collections.abc import Sequence
from statistics import mode
from typing import NamedTuple

import numpy as np

from streamml.errors import UserError
from streamml.readers import scanner
from streamml.readers.cells import Cells, scan
from streamml.readers.columns import DISTINCT_CELLS, Role, Schema, TableReader, kind_of
from streamml.readers.exports import PRODIGY_ANSWERS
from streamml.readers.names import DELIMITERS, is_known
from streamml.readers.reader import SAMPLE_ROWS, Rows
from streamml.readers.source import NOT_UTF8
from streamml.readers.table import Spelling, Table
from streamml.wire import numerals
from streamml.wire.documents import EMPTY
from streamml.wire.labels import LabelReader
from streamml.wire.values import MAX_BYTES, listing, quoted

HEADER_ROWS = 30  # in which the header is looked for
OPEN_QUOTE = "a quote is not closed; inside a quoted cell, a quote is written twice"
_TICKS = frozenset(("x", "X", "\N{CHECK MARK}"))
_TOTALS = frozenset(
    f"{spelling}{colon}".encode()
    for title in ("total", "totals", "grand total", "subtotal", "sum", "average", "mean")
    for spelling in (title, title.upper(), title.title(), title.capitalize())
    for colon in ("", ":")
)


def unquote(cell: str) -> str:
    if len(cell) < 2 or cell[0] != '"' or cell[-1] != '"':
        return cell
    inside = cell[1:-1]
    if '"' not in inside:
        return inside
    parts = inside.split('"')
    all_doubled = len(parts) % 2 and not any(parts[1::2])
    return '"'.join(parts[::2]) if all_doubled else cell  # else the quotes are part of the text


class _Header(NamedTuple):
    """Where the header is under one delimiter, led by the signs that the delimiter is the right one."""

    is_known: bool
    regularity: int  # higher the more rows are as wide as it
    earliness: int  # minus its row
    width: int
    delimiter: str
    names: list[str]


class Delimited(TableReader):
    unquote = staticmethod(unquote)
    usual_delimiter = ","
    title = ""

    def choose(self) -> None:
        source = self.source
        self._await_rows()
        header = max(map(self._header_under, self._delimiters()), key=lambda header: header[:4])
        self._delimiter, self._width = header.delimiter, header.width
        self._complaints = {
            scanner.WRONG_WIDTH: f"the row does not have the header's {header.width} cells; "
            f"a cell with {header.delimiter!r} or a line break in it must be in quotes",
            scanner.OPEN_QUOTE: OPEN_QUOTE,
        }
        self._header_cells: list[bytes] = []
        skipped = "" if self.settings.header else self._consume_header(header)
        while not len(sample := self._split(self._delimiter, self._width)) and source.fill():
            pass
        sample.explain(self._complaints)
        rows = [sample.row(row) for row in range(min(len(sample), SAMPLE_ROWS)) if row not in sample.faults]
        if not rows and (sample.faults or self.options.labelled):
            raise source.error(sample.faults[0], int(sample.lines[0])) if sample.faults else source.error("has no rows")
        decoded = ([cell.decode(errors="replace") for cell in row] for row in rows if row != self._header_cells)
        columns = list(zip(*decoded, strict=True)) or [()] * self._width
        label_path = self._choose_columns(header, columns)
        self.spelling = self._spelling(columns, label_path)
        title = self.title or {",": "CSV", "\t": "TSV"}.get(
            self._delimiter, f"CSV with {self._delimiter!r} between cells"
        )
        notes = [*self.label_notes(), "decimal commas" * (self.spelling.point == ","), skipped]
        self.description = "; ".join([title, self.columns.describe(), *filter(None, notes)])

    def read(self) -> Rows:
        table = Table(self.columns, self.spelling)
        for cells in scan(self.source, lambda: self._split(self._delimiter, self._width), self._complaints):
            self._refuse_repeated_headers(cells)
            self._refuse_swallowed_rows(cells)
            self._skip_totals(cells)
            yield from table.blocks(cells)

    def _split(self, delimiter: str, width: int) -> Cells:
        return Cells(self.source, scanner.split_csv, ord(delimiter), width, self.source.ended)

    def _await_rows(self) -> None:
        """Have enough rows to find the header in, unless that means waiting for a pipe."""
        source, wanted = self.source, 2 if self.source.size is None else HEADER_ROWS
        while source.pending.count(b"\n") < wanted and len(source.pending) < MAX_BYTES and source.fill():
            pass

    def _delimiters(self) -> Sequence[str]:
        given = self.settings.delimiter
        if given is None:
            present = [mark for mark in DELIMITERS if mark.encode() in self.source.pending]
            return list(dict.fromkeys([self.usual_delimiter, *present]))
        given = "\t" if given.casefold() in ("tab", "\\t") else given
        if len(given) > 1 or not given.isascii() or given in '"\r\n':
            raise UserError(f"--delimiter must be one ASCII character or tab, not {quoted(given)}")
        return [given]

    def _header_under(self, delimiter: str) -> _Header:
        """The header is the first row as wide as most, so titles and comments above it do no harm."""
        cells = self._split(delimiter, 0)
        rows = [_names(cells.row(row)) for row in range(min(len(cells), HEADER_ROWS))] or [[]]
        widths = [max((column + 1 for column, name in enumerate(row) if name), default=0) for row in rows]
        if given := list(self.settings.header):
            return _Header(False, sum(len(row) == len(given) for row in rows), 0, len(given), delimiter, given)
        usual = mode(reversed(widths))
        first = next(row for row, width in enumerate(widths) if width >= usual)
        known = [any(is_known(name, self.settings) for name in row) for row in rows[: first + 1]]
        place = next((row for row in range(first) if known[row] and widths[row] > 1), first)
        width = widths[place]
        regular = width > 1 and mode(map(len, rows[place:])) == len(rows[place])
        regularity = regular + (regular and len(set(map(len, rows[place:]))) == 1)
        if not (known[place] and width > 1) and known[0] and len(rows[0]) == 1 and not regular:
            place, width = 0, 1  # a single column, in which other delimiters are text
        return _Header(known[place] and width > 1, regularity, -place, width, delimiter, rows[place][:width])

    def _consume_header(self, header: _Header) -> str:
        source, cells, row = self.source, self._split(header.delimiter, 0), -header.earliness
        if not header.width:
            raise source.error("has no rows")
        line = int(cells.lines[row])
        self._header_cells = cells.row(row)[: header.width]
        try:
            b"".join(self._header_cells).decode()
        except UnicodeDecodeError:
            raise source.error(NOT_UTF8, line) from None
        numbers = [name for name in header.names if numerals.readings(name)]
        counts_up = numbers in ([str(number + start) for number in range(len(numbers))] for start in (0, 1))
        if not header.is_known and 2 * len(numbers) > header.width and not (counts_up and len(numbers) > 2):
            raise self._no_header(header)
        source.consume(cells.end_of(row))
        return f"header on {source.unit} {line}" if row else ""

    def _choose_columns(self, header: _Header, columns: Sequence[Sequence[str]]) -> list[str]:
        """Returns the steps to the labels inside their column, if --label-field goes on past its name."""
        settings, steps = self.settings, []
        if (path := settings.label_field) and path not in header.names and path.partition(".")[0] in header.names:
            name, *steps = path.split(".")
            self.override(label_field=name)
        try:
            self.choose_roles(Schema(header.names, [kind_of(column, unquote) for column in columns]))
        except UserError:
            if settings.header or not _looks_like_a_row(header, columns):
                raise
            raise self._no_header(header) from None
        if steps:
            self.usage.fields["label_field"] = path
        answers = _distinct(columns[header.names.index("answer")]) if "answer" in header.names else []
        if "reject" in answers and set(answers) <= {*PRODIGY_ANSWERS} and self.columns.having(Role.LABELS):
            raise self.source.error(
                "has a column 'answer' that rejects labels: pass the JSON Lines that Prodigy exports"
            )
        return steps

    def _no_header(self, header: _Header) -> UserError:
        return self.source.error(
            f"has no header, as it begins {listing(header.names, 6)}: name its columns, as with --header text,labels"
        )

    def _spelling(self, columns: Sequence[Sequence[str]], label_path: Sequence[str]) -> Spelling:
        cells = [self.unquote(cell) for column in self.columns.having(Role.LABELS) for cell in columns[column]]
        labels = LabelReader(self.settings, self.find_label_style([] if label_path else cells))
        return Spelling(self.unquote, labels, self._point(columns), label_path, self._ticked(columns))

    def _ticked(self, columns: Sequence[Sequence[str]]) -> set[int]:
        """Unless told otherwise, a blank means no in a column of ticks, which has no other way to say so."""
        flags = self.columns.having(Role.FLAG)
        if meaning := self.settings.empty_labels:
            return set(flags) if meaning == "none" else set()
        words = {column: set(_distinct(columns[column], DISTINCT_CELLS)) - {""} for column in flags}
        ticks = {column for column in flags if not any(map(numerals.is_no, words[column]))}
        return {column for column in ticks if len(ticks) == len(flags) or set() < words[column] <= _TICKS}

    def _point(self, columns: Sequence[Sequence[str]]) -> str | None:
        if decimal := self.settings.decimal:
            return {"point": ".", "comma": ","}[decimal]
        numeric = self.columns.having(Role.NUMBER, Role.FLAG)[:SAMPLE_ROWS]
        point = numerals.find_point(cell for column in numeric for cell in _distinct(columns[column], DISTINCT_CELLS))
        if point is None and self._delimiter == ";":  # where "1.234" is as likely to be a whole number
            cells = [cell for column in numeric for cell in _distinct(columns[column])]
            doubtful = next((cell for cell in cells if len(set(numerals.readings(cell).values())) > 1), None)
            if doubtful and not (point := numerals.find_point(cells)):
                raise self.source.error(f"has numbers such as {quoted(doubtful)}: pass --decimal point or comma")
        return point

    def _refuse_repeated_headers(self, cells: Cells) -> None:
        for row in cells.rows_beginning(self._header_cells[:1]) if self._width > 1 and self._header_cells else ():
            if cells.row(row) == self._header_cells:
                cells.faults[row] = "the header is repeated"

    def _skip_totals(self, cells: Cells) -> None:
        """A spreadsheet's row of sums has its title in the first cell, and otherwise only numbers."""
        for row in cells.rows_beginning(_TOTALS):
            title, *rest = _names(cells.row(row))
            filled = [(role, cell) for role, cell in zip(self.columns.roles[1:], rest, strict=False) if cell]
            are_sums = all(role is not Role.LABELS and numerals.is_number(cell) for role, cell in filled)
            if title.encode() in _TOTALS and filled and are_sums:
                cells.faults[row] = f"{EMPTY}: it is a row of totals"

    def _refuse_swallowed_rows(self, cells: Cells) -> None:
        """In a TSV file that quotes nothing, two stray quotes can make several rows look like one."""
        if self._delimiter != "\t":
            return
        for row in np.flatnonzero(cells.count(b"\t") >= 2 * (self._width - 1)).tolist():
            lines = b"\t".join(cells.row(row)).split(b"\n")
            if len(lines) > 1 and all(line.count(b"\t") == self._width - 1 > 0 for line in lines):
                cells.faults[row] = f"stray quotes join {len(lines)} rows into one: remove or double them"


class TabDelimited(Delimited):
    usual_delimiter = "\t"


def _names(row: Sequence[bytes]) -> list[str]:
    return [" ".join(unquote(cell.decode(errors="replace")).split()) for cell in row]


def _looks_like_a_row(header: _Header, columns: Sequence[Sequence[str]]) -> bool:
    """Whether the first line holds a sentence and no usual name, or a value that comes again below it."""
    if any(name and name in _distinct(column) for name, column in zip(header.names, columns, strict=True)):
        return True
    return not header.is_known and any(len(name.split()) > 3 and not name.endswith("?") for name in header.names)


def _distinct(cells: Sequence[str], most: int | None = None) -> list[str]:
    return [unquote(cell).strip() for cell in list(dict.fromkeys(cells))[:most]]
