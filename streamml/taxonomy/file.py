"""A taxonomy from a file: a table with a header, a list of names, JSON or JSON Lines."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from streamml.errors import UserError
from streamml.readers import scanner
from streamml.readers.cells import Cells
from streamml.readers.delimited import OPEN_QUOTE, unquote
from streamml.readers.names import DELIMITERS
from streamml.readers.source import Source, open_source
from streamml.settings.groups import FileSettings
from streamml.stages.rules import Rules
from streamml.taxonomy import Contradiction, Label, Taxonomy, rows_of, to_label, to_labels
from streamml.wire.labels import clean_name

Rows = Iterator[tuple[int | None, Any]]
"""Each label as `to_label` takes it, after its line if that is known."""

_Table = list[tuple[int, list[str]]]
_HEADER_ROWS = 10  # in which the header is looked for
_SYNONYMS = {"label": "name", "tag": "name", "oneof": "one_of"}


def read_taxonomy(path: str | os.PathLike[str]) -> tuple[Label, ...]:
    """The labels in a file. A fault or a contradiction is refused with its line."""
    try:
        with open_source(path, "utf-8") as source:
            if source.binary_format:
                _open_workbook(source)
            while source.fill():
                pass
    except UserError as error:
        raise UserError(re.sub(r": [^:]*--encoding.*", ": save it as UTF-8", str(error))) from None
    labels, lines = [], {}
    for line, row in _rows(source):
        try:
            labels.append(_cleaned(to_label(_by_column(row) if isinstance(row, Mapping) else row)))
        except UserError as error:
            raise source.error(f"{error}" if line else f"has a fault: {error}", line) from None
        lines[labels[-1].name] = line
    if not labels:
        raise source.error("lists no labels")
    try:
        taxonomy = Taxonomy(labels)
        if taxonomy.groups:
            _check_spellings(taxonomy)
            Rules.of(taxonomy)
    except Contradiction as error:
        line = lines[error.name] or _line_of(source, error.name)
        raise source.error(error.reason if line else f"contradicts itself: {error.reason}", line) from None
    return to_labels(labels)


def _open_workbook(source: Source) -> None:
    if source.binary_format != "excel":
        raise source.error("is a Parquet file: save a taxonomy as CSV, JSON or an Excel workbook")
    try:
        from streamml.readers.excel import read_sheet
    except ImportError:
        raise source.error("is an Excel workbook: save it as CSV, or run pip install 'streamml[excel]'") from None
    read_sheet(source, FileSettings(text_field=Label._fields))


def _cleaned(label: Label) -> Label:
    """Names are spelt as they would be in a file of documents."""
    if label.name.startswith("```"):
        raise UserError("this is a Markdown fence, not a label: remove it")
    return Label(clean_name(label.name), label.description, clean_name(label.parent), clean_name(label.one_of))


def _check_spellings(taxonomy: Taxonomy) -> None:
    """A slip in a group's name makes a second group, of which a label is then always chosen."""
    spellings: dict[str, str] = {}
    for group, (first, *others) in taxonomy.groups.items():
        if (usual := spellings.setdefault(group.casefold(), group)) != group:
            raise Contradiction(first, f"the group {group!r} is also spelt {usual!r}")
        if not others:
            raise Contradiction(first, f"{first!r} is alone in the group {group!r}, so it would always be chosen")


def _rows(source: Source) -> Rows:
    data = source.whole_lines()
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        raise source.error("not UTF-8: save it as UTF-8", data.count(b"\n", 0, error.start) + 1) from None
    if re.match(r'\s*(\{|\[\s*["{\]])', text) or _has_suffix(source, ".json", ".jsonl"):
        return _json_rows(source, text)
    tables = [list(_cut(source, delimiter)) for delimiter in DELIMITERS]
    if headed := list(filter(None, map(_from_header, tables))):
        return _table_rows(source, max(headed, key=lambda table: len(table[0][1])))
    return _listed_names(source, text)


def _cut(source: Source, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's line and cells, without the blank cells at its end. A row with an open quote has none."""
    cells = Cells(source, scanner.split_csv, ord(delimiter), 0, True)
    for row in range(len(cells)):
        written = [cell.decode().strip() for cell in cells.row(row)]
        values = [unquote(cell).strip() for cell in written]
        while values and not values[-1]:
            values.pop()
        if values:
            is_open = any(cell.startswith('"') and cell.count('"') % 2 for cell in written)
            yield int(cells.lines[row]), [] if is_open else values


def _column(title: str) -> str:
    plain = re.sub(r"[\s-]+", "_", title.strip().casefold())
    return _SYNONYMS.get(plain, plain)


def _from_header(table: _Table) -> _Table:
    """The rows from the header on, if there is one. Under a title it has several columns, or it would be a label."""
    for place, (_, cells) in enumerate(table[:_HEADER_ROWS]):
        if "name" in map(_column, cells) and (place == 0 or len(cells) > 1):
            return table[place:]
    return []


def _table_rows(source: Source, table: _Table) -> Rows:
    (first, header), *rows = table
    try:
        _by_column(dict.fromkeys(header, ""))
    except UserError as error:
        raise source.error(str(error), first) from None
    for line, cells in rows:
        if not cells:
            raise source.error(OPEN_QUOTE, line)
        if len(cells) > len(header):
            raise source.error("the row has more cells than the header: put a cell with a comma in quotes", line)
        if cells == header:
            raise source.error("the header is repeated", line)
        yield line, dict(zip(header, cells, strict=False))


def _by_column(row: Mapping[str, Any]) -> dict[str, Any]:
    """Other columns are ignored, but one that looks misspelt would silently switch a rule off."""
    columns: dict[str, Any] = {}
    for title, value in row.items():
        column = _column(title)
        if column not in Label._fields and (meant := get_close_matches(column, Label._fields, 1, 0.8)):
            if meant[0] not in map(_column, row):
                raise UserError(f"there is a column {title!r}: is {meant[0]!r} meant?")
        elif column not in columns or title.strip().casefold() == column:
            columns[column] = value
    return columns


def _listed_names(source: Source, text: str) -> Rows:
    is_table = _has_suffix(source, ".csv", ".tsv", ".xlsx")
    for line, written in enumerate(text.split("\n"), 1):
        name = written.strip()
        if "\t" in name or (is_table and unquote(name) == name and re.search(f"[{DELIMITERS}]", name)):
            raise source.error("a table needs a header with `name`, and any of `description`, `parent`, `one_of`", line)
        if name:
            yield line, unquote(name)


def _has_suffix(source: Source, *suffixes: str) -> bool:
    return source.path is not None and any(suffix.lower() in suffixes for suffix in source.path.suffixes)


def _json_rows(source: Source, text: str) -> Rows:
    decoder, at, values = json.JSONDecoder(), 0, []
    line, skip = 1, re.compile(r"\s*")
    while (start := skip.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", at, start)
        try:
            value, at = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise source.error(f"not JSON: {error.msg}", error.lineno) from None
        except RecursionError:
            raise source.error("the JSON is nested too deeply", line) from None
        values.append((line, value))
        line += text.count("\n", start, at)
    whole = values[0][1] if values else []
    if isinstance(whole, dict) and not whole.keys() <= set(Label._fields):
        whole = rows_of(whole)
    return ((None, row) for row in whole) if len(values) < 2 and isinstance(whole, list) else iter(values)


def _line_of(source: Source, name: str) -> int | None:
    """Where JSON gives a label its name, or else first has it."""
    spelt = b"|".join(re.escape(json.dumps(name, ensure_ascii=plain).encode()) for plain in (False, True))
    found = re.search(rb'"name"\s*:\s*(?:%b)|(?:%b)\s*:' % (spelt, spelt), source.pending)
    return found and source.pending.count(b"\n", 0, found.start()) + 1
