"""Which of the journal's examples a rebuild or an export leaves out."""

import math

from consumers.rows.table import RowBlock
from consumers.settings import LeaveOutSettings
from consumers.topics.document_columns import DocumentColumns
from streamml.errors import UserError


class Exclusions:
    def __init__(self, settings: LeaveOutSettings) -> None:
        self.ids = {*settings.without_ids, *_ids_in_file(settings)}
        start, end = settings.without_from, settings.without_until
        self._start = 1000 * start.timestamp() if start else -math.inf if end else math.inf
        self._end = 1000 * end.timestamp() if end else math.inf
        self.ids_not_found = set(self.ids)
        self.kept = self.left_out = 0

    def examples(self, rows: DocumentColumns) -> DocumentColumns:
        self.ids_not_found.difference_update(rows.ids)
        kept = rows.take([row for row in range(len(rows)) if self.keeps(rows, row)])
        self.kept += len(kept)
        self.left_out += len(rows) - len(kept)
        return kept

    def keeps(self, rows: DocumentColumns, row: int) -> bool:
        return rows.ids[row] not in self.ids and not self.spans(rows.timestamps[row])

    def named(self, rows: DocumentColumns) -> list[int]:
        """The offsets of the documents that are left out by id."""
        return [offset for name, offset in zip(rows.ids, rows.offsets, strict=True) if name in self.ids]

    def table_rows(self, blocks: list[bytes]) -> list[bytes]:
        """What is remembered of a table, less the rows that are left out by id."""
        if not self.ids:
            return blocks
        kept = []
        for block in map(RowBlock.unpack, blocks):
            self.ids_not_found.difference_update(row.id for row in block.rows)
            kept += block.without(self.ids).pack()
        return kept

    def spans(self, timestamp: int) -> bool:
        return self._start <= timestamp < self._end


def _ids_in_file(settings: LeaveOutSettings) -> list[str]:
    if settings.without_ids_file is None:
        return []
    try:
        lines = settings.without_ids_file.read_text("utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise UserError(f"{settings.without_ids_file} is not UTF-8 at byte {error.start}") from None
    return [name for line in lines if (name := line.strip())]
