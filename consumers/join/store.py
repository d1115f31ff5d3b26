"""The join's SQLite file: an indexed copy of recent input, and of the matches that the journal names.

It decides nothing and need not agree with the journal, because every question gives the offsets that it is about. What
the file lacks is read again from Kafka; only the predictions that were served exist nowhere else.
"""

import sqlite3
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple
from zlib import crc32

import orjson

from consumers.journal.format import Entry, Match, Progress
from consumers.journal.validity import dump_cursors, load_cursors
from consumers.migrations import migrate, stamp
from consumers.topics.document_columns import DocumentColumns, compress, decompress, dump, load_truth
from consumers.topics.parsing import FeedbackRecord

DEAD_LETTER_OWNER = 0  # the partition whose owner sends feedback to the dead letters
_EVICTED_BLOCKS, _EVICTED_ROWS = 32, 2000  # at a time, so that eviction never stalls the stream
_UNPACKED_BLOCKS = 512  # kept until the next commit, as feedback for neighbours tends to come together

_SCHEMA = """
CREATE TABLE IF NOT EXISTS summary (one INTEGER PRIMARY KEY, json BLOB);
CREATE TABLE IF NOT EXISTS blocks (
    id INTEGER PRIMARY KEY AUTOINCREMENT, partition INTEGER, first INTEGER, last INTEGER, newest INTEGER,
    size INTEGER, hashes TEXT, served BLOB, packed BLOB
);
CREATE INDEX IF NOT EXISTS blocks_in_order ON blocks (partition, last, newest);
CREATE TABLE IF NOT EXISTS ids (
    hash INTEGER, partition INTEGER, block INTEGER, PRIMARY KEY (hash, partition, block)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS feedback (
    partition INTEGER, offset INTEGER, timestamp INTEGER, hash INTEGER, id TEXT, truth BLOB, problem TEXT,
    key BLOB, value BLOB, PRIMARY KEY (partition, offset)
);
CREATE INDEX IF NOT EXISTS feedback_by_id ON feedback (hash);
CREATE TABLE IF NOT EXISTS matches (
    partition INTEGER, offset INTEGER, owner INTEGER, document INTEGER, timestamp INTEGER, valid INTEGER, truth BLOB,
    PRIMARY KEY (partition, offset, owner)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS matches_by_document ON matches (owner, document, timestamp, partition, offset);
CREATE INDEX IF NOT EXISTS matches_in_doubt ON matches (owner) WHERE NOT valid;
"""
_FROM_FORMAT_1 = "BEGIN; ALTER TABLE notes RENAME TO feedback; DROP INDEX IF EXISTS notes_by_id; COMMIT;"
_SUMMARY_KEYS = "journal", "documents_end", "feedback_end", "sizes", "cursors", "indexed"
_FEEDBACK = "SELECT partition, offset, timestamp, id, truth, problem, key, value FROM feedback f"
_ADD_MATCH = "INSERT OR REPLACE INTO matches VALUES (?, ?, ?, ?, ?, ?, ?)"
_IN_RANGE = "WHERE partition = ? AND offset >= ? AND offset < ?"
_MATCHED = "EXISTS (SELECT 1 FROM matches m WHERE m.partition = f.partition AND m.offset = f.offset AND {})"


class StoredBlock(NamedTuple):
    """A block of documents, with the prediction messages that they were served if this worker has them."""

    rows: DocumentColumns
    served: list[bytes] | None


def _hashes(ids: Sequence[str]) -> str:
    return orjson.dumps(list(map(crc32, map(str.encode, ids)))).decode()


class JoinStore:
    def __init__(self, database: sqlite3.Connection, journal: str = "") -> None:
        self._database, self._run = database, database.execute
        if self._one("SELECT 1 FROM sqlite_master WHERE name = 'notes'"):
            database.executescript(_FROM_FORMAT_1)
        database.executescript(_SCHEMA)
        self._run("PRAGMA secure_delete = ON")  # or evicted text would stay in free pages
        row = self._run("SELECT json FROM summary").fetchone()
        saved = migrate("join", orjson.loads(row[0]), _SUMMARY_KEYS) if row else {}
        self.journal: str = saved.get("journal", journal)  # the id of the journal whose matches it holds
        self.documents_end: dict[int, int] = dict(saved.get("documents_end", ()))  # the offsets that it has reached
        self.feedback_end: dict[int, int] = dict(saved.get("feedback_end", ()))
        self.sizes: dict[int, int] = dict(saved.get("sizes", ()))  # by partition, how many documents it holds
        self.cursors = load_cursors(saved.get("cursors", []))  # it has the matches before these
        self._indexed: int = saved.get("indexed", 0)  # many blocks are indexed at a time, which touches fewer pages
        self._all_indexed = False
        self._parent: JoinStore | None = None
        self.block = lru_cache(_UNPACKED_BLOCKS)(self._read_block)

    def commit(self) -> None:
        summary = {"journal": self.journal, "cursors": dump_cursors(self.cursors), "indexed": self._indexed}
        offsets = {name: list(getattr(self, name).items()) for name in ("documents_end", "feedback_end", "sizes")}
        self._run("INSERT OR REPLACE INTO summary VALUES (1, ?)", [dump(stamp(summary | offsets))])
        self._database.commit()
        self.block.cache_clear()

    def add_documents(self, partition: int, rows: DocumentColumns, served: Sequence[bytes] | None) -> None:
        for span, packed in rows.blocks():
            ids, offsets = rows.ids[span], rows.offsets[span]
            messages = compress(b"\n".join(served[span])) if served and None in rows.truths[span] else None
            cells = offsets[0], offsets[-1], max(rows.timestamps[span]), len(ids), _hashes(ids), messages, packed
            self._run("INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", (partition, *cells))
            self.documents_end[partition] = offsets[-1] + 1  # a commit may come before the round ends
        self._all_indexed = False
        self.sizes[partition] = self.sizes.get(partition, 0) + len(rows)

    def index(self) -> None:
        if not self._all_indexed:
            new_ids = "SELECT value, partition, b.id FROM blocks b, json_each(hashes) WHERE b.id > ?"
            self._run(f"INSERT OR IGNORE INTO ids {new_ids} ORDER BY 1", [self._indexed])  # so no page is read twice
            self._indexed, self._all_indexed = self._one("SELECT max(id) FROM blocks") or 0, True

    def blocks_with(self, partition: int, name: str, floor: int, since: int) -> Iterator[int]:
        """The blocks, oldest first, that may hold this id at or after an offset and a time. Call `index` first."""
        query = (
            "SELECT block FROM ids CROSS JOIN blocks b ON b.id = block "
            "WHERE hash = ? AND ids.partition = ? AND last >= ? AND newest >= ? ORDER BY block"
        )
        return (block for (block,) in self._run(query, (crc32(name.encode()), partition, floor, since)))

    def other_partitions_with(self, partition: int, name: str) -> list[int]:
        query = "SELECT DISTINCT partition FROM ids WHERE hash = ? AND partition != ?"
        return [other for (other,) in self._run(query, (crc32(name.encode()), partition))]

    def _read_block(self, block: int) -> StoredBlock:
        packed, served = self._run("SELECT packed, served FROM blocks WHERE id = ?", [block]).fetchone()
        return StoredBlock(DocumentColumns.unpack([packed]), served and decompress(served).split(b"\n"))

    def first_document_since(self, partition: int, floor: int, since: int) -> int | None:
        query = "SELECT first FROM blocks WHERE partition = ? AND last >= ? AND newest >= ? ORDER BY last LIMIT 1"
        return self._one(query, partition, floor, since)

    def rewind(self, partition: int, floor: int, position: int) -> None:
        """Forget work past a position, which the journal never accepted, and skip what has expired."""
        self._run("DELETE FROM matches WHERE owner = ? AND NOT valid", [partition])
        first = self._drop_blocks("partition = ? AND last >= ? ORDER BY last", partition, position)
        self.documents_end[partition] = max(floor, min([position, self.documents_end.get(partition, floor), *first]))

    def add_feedback(self, feedback: Sequence[FeedbackRecord]) -> None:
        rows = [
            (partition, offset, timestamp, name if name is None else crc32(name.encode()), name, dump(truth), *rest)
            for partition, offset, timestamp, name, truth, *rest in feedback
        ]
        self._database.executemany("INSERT OR REPLACE INTO feedback VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def end_of_feedback(self, partition: int, start: int, end: int, most: int) -> int:
        """Where a range must end to hold no more than so many records."""
        query = f"SELECT offset FROM feedback {_IN_RANGE} ORDER BY offset LIMIT 1 OFFSET ?"
        first_beyond = self._one(query, partition, start, end, most) if end - start > most else None
        return end if first_beyond is None else first_beyond

    def feedback_for_partition(self, owner: int, partition: int, start: int, end: int) -> list[FeedbackRecord]:
        """Feedback records in a range whose id the owner's partition may hold."""
        self.index()
        held = "EXISTS (SELECT 1 FROM ids WHERE ids.hash = f.hash AND ids.partition = ?)"
        return self._feedback(f"{_IN_RANGE} AND {held}", partition, start, end, owner)

    def feedback_for_ids(self, owner: int, ids: Sequence[str]) -> list[FeedbackRecord]:
        """Feedback that may name these documents, and has matched nothing here or, by the journal, elsewhere."""
        if self._one("SELECT 1 FROM feedback LIMIT 1") is None:
            return []
        condition = f"WHERE hash IN (SELECT value FROM json_each(?)) AND NOT {_MATCHED.format('(owner = ? OR valid)')}"
        return self._feedback(condition, _hashes(ids), owner)

    def malformed_feedback(self, partition: int, start: int, end: int) -> list[FeedbackRecord]:
        return self._feedback(f"{_IN_RANGE} AND problem IS NOT NULL", partition, start, end)

    def unmatched_feedback(self, partition: int, start: int, end: int) -> list[FeedbackRecord]:
        condition = f"{_IN_RANGE} AND problem IS NULL AND NOT {_MATCHED.format('valid')}"
        return self._feedback(condition, partition, start, end)

    def first_feedback_since(self, partition: int, start: int, end: int, since: int) -> int | None:
        query = f"SELECT offset FROM feedback {_IN_RANGE} AND timestamp >= ? ORDER BY offset LIMIT 1"
        return self._one(query, partition, start, end, since)

    def add_matches(self, owner: int, matches: Collection[Match], *, valid: bool) -> None:
        rows = [
            (partition, offset, owner, document, timestamp, valid, dump(truth))
            for timestamp, partition, offset, document, truth in matches
        ]
        self._database.executemany(_ADD_MATCH, rows)

    def follow(self, owner: int, entry: Entry) -> None:
        matches = entry.matches
        if self._parent:
            matches = [match for match in matches if self._parent._is_needed(owner, match)]
        self.add_matches(owner, matches, valid=True)

    def fork(self, journal: str) -> "JoinStore":
        """A store for the matches of a rebuilt journal. The documents and the feedback stay here, as they are alike."""
        fork = JoinStore(sqlite3.connect(""), journal)
        fork._parent = self
        return fork

    def adopt(self, fork: "JoinStore") -> None:
        self._run("DELETE FROM matches")
        self._database.executemany(_ADD_MATCH, fork._run("SELECT * FROM matches"))
        self.journal, self.cursors = fork.journal, fork.cursors
        fork._database.close()

    def journalled(self, owner: int) -> Progress | None:
        cursor = self.cursors.get(owner)
        return cursor.progress if cursor else None

    def resolved(self) -> Sequence[int]:
        progress = self.journalled(DEAD_LETTER_OWNER)
        return progress.resolved if progress else ()

    def _is_needed(self, owner: int, match: Match) -> bool:
        """Whether its document may still be waiting, or its feedback could still be taken for unmatched."""
        progress, resolved = self.journalled(owner), self.resolved()
        if progress is None or match.document >= (progress.floor or 0):
            return True
        return not 0 <= match.partition < len(resolved) or match.offset >= resolved[match.partition]

    def matches_of(self, owner: int, document: int) -> Iterator[Match]:
        """The newest first."""
        query = (
            "SELECT timestamp, partition, offset, truth FROM matches WHERE owner = ? AND document = ? "
            "ORDER BY timestamp DESC, partition DESC, offset DESC"
        )
        for timestamp, partition, offset, truth in self._run(query, (owner, document)):
            yield Match(timestamp, partition, offset, document, load_truth(orjson.loads(truth)))

    def evict(self, floors: dict[int, int], resolved: Sequence[int]) -> bool:
        """Delete some of what lies before these documents and this feedback. Returns whether there was any."""
        before = self._database.total_changes
        for partition, floor in floors.items():
            self._drop_blocks("partition = ? AND last < ? ORDER BY last LIMIT ?", partition, floor, _EVICTED_BLOCKS)
        for partition, offset in enumerate(resolved):
            some = partition, 0, offset, _EVICTED_ROWS
            self._run(f"DELETE FROM feedback WHERE rowid IN (SELECT rowid FROM feedback {_IN_RANGE} LIMIT ?)", some)
            self._run(
                "DELETE FROM matches WHERE (partition, offset, owner) IN (SELECT partition, offset, owner FROM matches "
                f"{_IN_RANGE} AND document < json_extract(?, '$.\"' || owner || '\"') LIMIT ?)",
                (partition, 0, offset, orjson.dumps(floors, option=orjson.OPT_NON_STR_KEYS).decode(), _EVICTED_ROWS),
            )
        return self._database.total_changes > before

    def scrub(self) -> None:
        """Take what was evicted out of the write-ahead log too, which a quiet worker would never overwrite."""
        self.commit()
        self._run("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def _drop_blocks(self, condition: str, *values: int) -> list[int]:
        """Returns their first offsets."""
        blocks = self._run(
            f"SELECT id, partition, first, size, hashes FROM blocks WHERE {condition}", values
        ).fetchall()
        for block, partition, _, size, hashes in blocks:
            self._run(
                "DELETE FROM ids WHERE hash IN (SELECT value FROM json_each(?)) AND partition = ? AND block = ?",
                (hashes, partition, block),
            )
            self._run("DELETE FROM blocks WHERE id = ?", [block])
            self.sizes[partition] -= size
        return [first for _, _, first, _, _ in blocks]

    def _feedback(self, condition: str, *values: Any) -> list[FeedbackRecord]:
        rows = self._run(f"{_FEEDBACK} {condition}", values)
        return [FeedbackRecord._make([*row[:4], load_truth(orjson.loads(row[4])), *row[5:]]) for row in rows]

    def _one(self, query: str, *values: int) -> int | None:
        row = self._run(query, values).fetchone()
        return row[0] if row else None
