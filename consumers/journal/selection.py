"""Which of the journal's examples a rebuild or an export leaves out."""

import math

from consumers.journal.format import Entry, Match
from consumers.rows import Rows
from consumers.settings import LeaveOutSettings
from streamml.errors import UserError


class Selection:
    def __init__(self, settings: LeaveOutSettings) -> None:
        self._ids = {*settings.without_ids, *_ids_in_file(settings)}
        start, end = settings.without_from, settings.without_until
        self._start = 1000 * start.timestamp() if start else -math.inf if end else math.inf
        self._end = 1000 * end.timestamp() if end else math.inf
        self.ids_not_found = set(self._ids)
        self.kept = self.left_out = 0

    def examples(self, entry: Entry) -> Rows:
        rows = Rows.unpack(entry.blocks)
        self.ids_not_found.difference_update(rows.ids)
        places = enumerate(zip(rows.ids, rows.timestamps, strict=True))
        kept = rows.take([row for row, (name, time) in places if name not in self._ids and not self._in_span(time)])
        self.kept += len(kept)
        self.left_out += len(rows) - len(kept)
        return kept

    def matches(self, entry: Entry) -> list[Match]:
        """Feedback that is left out stays matched, or it would become a dead letter, but no longer says anything."""
        return [match._replace(truth=None) if self._in_span(match.timestamp) else match for match in entry.matches]

    def _in_span(self, timestamp: int) -> bool:
        return self._start <= timestamp < self._end


def _ids_in_file(settings: LeaveOutSettings) -> list[str]:
    if settings.without_ids_file is None:
        return []
    try:
        lines = settings.without_ids_file.read_text("utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise UserError(f"{settings.without_ids_file} is not UTF-8 at byte {error.start}") from None
    return [name for line in lines if (name := line.strip())]
