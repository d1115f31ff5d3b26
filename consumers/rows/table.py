"""What is remembered of each row. The journal holds it, and every worker keeps a copy in SQLite."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

import msgspec

from consumers.errors import newer_release
from consumers.journal.format import Entry
from consumers.journal.validity import dump_cursors, load_cursors
from consumers.topics.document_columns import compress, decompress

_SCHEMA = """
CREATE TABLE IF NOT EXISTS summary (one INTEGER PRIMARY KEY, json BLOB);
CREATE TABLE IF NOT EXISTS rows (key TEXT PRIMARY KEY, partition INTEGER, timestamp INTEGER, state BLOB);
CREATE TABLE IF NOT EXISTS served (
    key TEXT, since INTEGER, labels TEXT, id TEXT, PRIMARY KEY (key, since, labels)
) WITHOUT ROWID;
"""
# A key moves when partitions are added, and the journal orders entries only within a partition.
_SAVE = """
INSERT INTO rows VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE
SET partition = excluded.partition, timestamp = excluded.timestamp, state = excluded.state
WHERE excluded.partition = partition OR excluded.timestamp >= timestamp
"""
_AMONG = "WHERE key IN (SELECT value FROM json_each(?))"

_encode = msgspec.json.Encoder(decimal_format="number").encode


class Row(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    key: str
    id: str
    offset: int  # of the last event that changed it
    timestamp: int
    columns: dict[str, Any] | None = None  # those that the settings name; None once it is deleted
    position: tuple[int, int] | None = None  # of that event in the database's log
    tagged: int = -1  # the offset of the event that brought its text
    scored: bool = False  # whether that prediction has been compared with labels
    settled: dict[str, int] = {}  # by label set, the offset up to which predictions of it are no longer expected back


class Served(NamedTuple):
    """Tags that were predicted for a row, and that may be written back to it."""

    key: str
    since: int  # no event before this offset can be their write-back
    labels: str  # sorted, as JSON
    id: str


class RowBlock(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """A piece of a journal entry."""

    rows: list[Row] = []
    served: list[Served] = []

    def pack(self) -> list[bytes]:
        return [compress(_encode(self))] if self.rows or self.served else []

    def without(self, ids: Collection[str]) -> "RowBlock":
        rows = [row for row in self.rows if row.id not in ids]
        return RowBlock(rows, [each for each in self.served if each.id not in ids])

    @staticmethod
    def unpack(packed: bytes) -> "RowBlock":
        try:
            return msgspec.json.decode(decompress(packed), type=RowBlock)
        except msgspec.ValidationError as error:
            raise newer_release(f"a table's stored rows have another form ({error})") from None


class RowTable:
    """The file holds only what the journal has accepted. A worker's own newer changes wait in memory until then."""

    def __init__(self, database: sqlite3.Connection, journal: str) -> None:
        self._database, self._run = database, database.execute
        database.executescript(_SCHEMA)
        saved = self._run("SELECT json FROM summary").fetchone()
        summary: Any = msgspec.json.decode(saved[0]) if saved else {"journal": journal, "cursors": []}
        self.journal: str = summary["journal"]
        self.cursors = load_cursors(summary["cursors"])
        self._unconfirmed: dict[int, dict[str, Row]] = defaultdict(dict)

    def rows(self, number: int, keys: Collection[str]) -> dict[str, Row]:
        """As the owner of a partition sees them."""
        states = self._run(f"SELECT key, state FROM rows {_AMONG}", [_encode(list(keys)).decode()])
        unconfirmed = self._unconfirmed[number]
        found = {key: msgspec.json.decode(state, type=Row) for key, state in states}
        return found | {key: unconfirmed[key] for key in keys if key in unconfirmed}

    def served(self, key: str) -> list[Served]:
        """The oldest first."""
        return list(map(Served._make, self._run("SELECT * FROM served WHERE key = ? ORDER BY since", [key])))

    def stage(self, number: int, rows: dict[str, Row]) -> None:
        self._unconfirmed[number] |= rows

    def enter(self, number: int) -> None:
        """A partition was claimed, so what the journal has not accepted by now never will be."""
        self._unconfirmed.pop(number, None)

    def follow(self, number: int, entry: Entry, /) -> None:
        unconfirmed = self._unconfirmed[number]
        for block in map(RowBlock.unpack, entry.rows):
            self._database.executemany("INSERT OR IGNORE INTO served VALUES (?, ?, ?, ?)", block.served)
            self._database.executemany(_SAVE, [(row.key, number, row.timestamp, _encode(row)) for row in block.rows])
            for row in block.rows:
                if row.key in unconfirmed and unconfirmed[row.key].offset == row.offset:
                    del unconfirmed[row.key]

    def fork(self, journal: str) -> "RowTable":
        return RowTable(sqlite3.connect(""), journal)

    def adopt(self, fork: "RowTable") -> None:
        self.commit()
        fork.commit()
        fork._database.backup(self._database)
        fork._database.close()
        self._run("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()  # or the files would keep the text of erased rows
        self.journal, self.cursors = fork.journal, fork.cursors

    def commit(self) -> None:
        summary = _encode({"journal": self.journal, "cursors": dump_cursors(self.cursors)})
        self._run("INSERT OR REPLACE INTO summary VALUES (1, ?)", [summary])
        self._database.commit()
