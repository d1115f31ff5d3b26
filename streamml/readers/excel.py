"""Excel and OpenDocument workbooks, through calamine. A sheet is turned into CSV, and so read by the same rules."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from streamml.readers import delimited
from streamml.readers.names import is_known, not_found
from streamml.readers.source import BLOCK_BYTES, Source
from streamml.settings.groups import FileSettings
from streamml.settings.logs import printable
from streamml.wire.values import quoted

_LINE_BREAK = "\x1e"  # stands for one inside a cell, so that a line of the CSV is a row of the sheet


class Excel(delimited.Delimited):
    def choose(self) -> None:
        self.title = f"sheet {quoted(read_sheet(self.source, self.settings))}"
        self.override(delimiter=",")
        super().choose()

    @staticmethod
    def unquote(cell: str) -> str:
        return delimited.unquote(cell).replace(_LINE_BREAK, "\n")


def read_sheet(source: Source, settings: FileSettings) -> str:
    """Make a workbook's source give one of its sheets as CSV, and return the name of that sheet."""
    try:
        sheet = _choose_sheet(source, CalamineWorkbook.from_filelike(source.seekable()), settings)
    except CalamineError as error:
        hint = ": if it is a zip archive, unpack it" if "detect" in str(error) else ""
        raise source.error(f"is not a workbook that can be read ({printable(str(error))}){hint}") from None
    source.unit = "row"
    source.read_instead(_as_csv(sheet))
    return sheet.name


def _choose_sheet(source: Source, workbook: CalamineWorkbook, settings: FileSettings) -> CalamineSheet:
    """The one that is named, else the first with a usual column name, else the longest."""
    if name := settings.sheet:
        if name not in workbook.sheet_names:
            raise source.error(not_found("sheet", name, workbook.sheet_names))
        return workbook.get_sheet_by_name(name, load_merged_cells=False)
    sheets = []
    for about in workbook.sheets_metadata:
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
            sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
            head = islice(sheet.iter_rows(), delimited.HEADER_ROWS) if sheet.height else ()
            if any(sum(is_known(str(cell), settings) for cell in row) > 1 for row in head):
                return sheet
            sheets += [sheet] if sheet.height else []
    if not sheets:
        raise source.error("has no rows")
    return max(sheets, key=lambda sheet: sheet.height)


def _as_csv(sheet: CalamineSheet) -> Iterator[bytes]:
    rows = sheet.iter_rows() if sheet.height else iter(())
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in rows:
        writer.writerow(map(_cell, row))
        if text.tell() >= BLOCK_BYTES:
            yield text.getvalue().encode(errors="replace")
            text.seek(0)
            text.truncate()
    yield text.getvalue().encode(errors="replace")


def _cell(value: Any) -> Any:
    """A sheet has no whole numbers, but an id or a class is one."""
    if isinstance(value, str):
        return value.replace("\r\n", "\n").replace("\r", "\n").replace("\n", _LINE_BREAK)
    return int(value) if isinstance(value, float) and value.is_integer() else value
