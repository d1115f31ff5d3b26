"""Decides which of a journal partition's records are valid. Every reader applies these rules, so all agree.

- A claim is named by its offset, and voids whatever older claims write after it.
- Under a claim only the next sequence number counts, so repeats and whatever follows a gap are dropped.
"""

import logging
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from consumers.journal.format import NO_CLAIM, Entry, Frame, Handover, Kind, Progress
from consumers.kafka.port import Records
from consumers.migrations import Json, known

log = logging.getLogger(__name__)


class Claim(NamedTuple):
    token: bytes


class Cursor(NamedTuple):
    """A place between entries, from which reading can resume."""

    offset: int = 0
    claim: int = NO_CLAIM
    sequence: int = 0
    progress: Progress | None = None


def dump_cursors(cursors: Mapping[int, Cursor]) -> list[tuple[int, Json]]:
    return [
        (number, cursor._asdict() | {"progress": cursor.progress and cursor.progress.as_dict()})
        for number, cursor in cursors.items()
    ]


def load_cursors(saved: list[tuple[int, Json]]) -> dict[int, Cursor]:
    cursors = {}
    for number, values in saved:
        progress = values["progress"] and Progress.from_dict(values["progress"])
        cursors[number] = Cursor(**known("cursor", values, Cursor._fields))._replace(progress=progress)
    return cursors


class Validator:
    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor
        self._parts: list[bytes] = []

    def read(self, records: Records) -> Iterator[Claim | Entry | Handover]:
        """What is valid. The cursor is just past each when it is yielded."""
        for offset, value in zip(records.offsets, records.values, strict=True):
            frame, cursor = Frame.decode(value), self.cursor
            if frame is None:
                log.warning("Ignored offset %d of %s, which streamml did not write", offset, records.partition)
            elif frame.kind in (Kind.SEAL, Kind.NOTICE, Kind.HOLD):
                yield Handover.decode(frame)
            elif frame.kind is Kind.CLAIM:
                self.cursor, self._parts = Cursor(offset + 1, offset, 0, cursor.progress), []
                yield Claim(frame.body)
            elif frame.kind is not Kind.MANIFEST and self._is_next(frame):
                self._parts.append(frame.body)
                if frame.kind is Kind.LAST_PART:
                    entry, self._parts = Entry.decode(b"".join(self._parts), cursor.progress), []
                    self.cursor = Cursor(offset + 1, cursor.claim, frame.sequence + 1, entry.progress)
                    yield entry

    def _is_next(self, frame: Frame) -> bool:
        return frame.claim == self.cursor.claim and frame.sequence == self.cursor.sequence + len(self._parts)
