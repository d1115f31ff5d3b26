"""A worker's state folder: its lock, its checkpoints and its SQLite files. All of it is a cache of Kafka's topics."""

import fcntl
import logging
import os
import shutil
import socket
import sqlite3
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from consumers.errors import Halt
from consumers.join.store import JoinStore
from consumers.journal.manifest import Manifest
from consumers.replica.checkpointer import Checkpoint
from consumers.replica.snapshot_buffer import SnapshotBuffer
from consumers.rows.table import RowTable
from consumers.worker.status import Status
from streamml.errors import ModelFileError
from streamml.model.atomic_write import sync_folder
from streamml.model.file import Snapshot

log = logging.getLogger(__name__)

Cache = TypeVar("Cache", JoinStore, RowTable)

_JOIN_FILE, _ROWS_FILE = "join.sqlite", "rows.sqlite"
_PRIVATE = 0o600  # the files hold documents or their words, and the folder may be a volume that anyone can read
_PRAGMAS = (
    "locking_mode = EXCLUSIVE",
    "journal_mode = WAL",
    "synchronous = NORMAL",
    "cache_size = -65536",
    "wal_autocheckpoint = 2000",
)


def unusable(path: Path, reason: object) -> Halt:
    return Halt(f"cannot use the state folder {path}: {reason}. Nothing is lost: make room there, or use an empty one")


class StateFolder:
    def __init__(self, path: Path, status: Status) -> None:
        self.path, self._status = path, status
        self._newest, self._previous = path / "checkpoint.model", path / "previous.model"
        self._newest_is_sound = False
        self._databases: dict[str, sqlite3.Connection] = {}
        self._writer = ThreadPoolExecutor(1, "checkpoint")
        self._writing: Future[None] | None = None
        self._buffer: SnapshotBuffer | None = None
        path.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds documents
        self._lock = (path / "lock").open("a+")
        self._take_lock()
        for draft in path.glob(".*.tmp"):
            draft.unlink()

    def load(self) -> Snapshot | None:
        """The newest sound checkpoint, once any save has ended. With none, the journal rebuilds the model."""
        self.wait()
        self._newest_is_sound = False
        for path in filter(Path.exists, (self._newest, self._previous)):
            try:
                checkpoint = Snapshot.read(path)
            except ModelFileError as error:
                log.error("Passing over a checkpoint, for the journal to make up for: %s", error)
                continue
            if checkpoint.get(Checkpoint) is None:
                raise Halt(f"{path} is a model and not a checkpoint: move it away, and name it in --initial-model")
            self._newest_is_sound = path == self._newest
            self._status.checkpoint_time = path.stat().st_mtime
            return checkpoint
        return None

    def buffer(self, size: int) -> SnapshotBuffer | None:
        buffer, self._buffer = self._buffer, None
        if buffer is None:
            self._buffer = SnapshotBuffer(size)
            self._writing = self._writer.submit(self._buffer.touch)
        return buffer

    def save(self, checkpoint: Snapshot) -> None:
        self._writing = self._writer.submit(self._write, checkpoint)

    def busy(self) -> bool:
        if self._writing and self._writing.done():
            writing, self._writing = self._writing, None
            try:
                writing.result()
            except OSError as error:
                raise unusable(self.path, error.strerror) from None
        return self._writing is not None

    def wait(self) -> None:
        self._buffer = None
        if self._writing:
            self._writing.exception()
            self.busy()

    def open_store(self, manifest: Manifest) -> JoinStore:
        format_1 = f"join-1-{manifest.id}.sqlite"
        if not (self.path / _JOIN_FILE).exists():
            for path in sorted(self.path.glob(f"{format_1}*"), reverse=True):  # its write-ahead log first
                path.replace(self.path / path.name.replace(format_1, _JOIN_FILE))
        for path in self.path.glob("join-1-*"):
            path.unlink()
        return self._open(_JOIN_FILE, JoinStore, manifest)

    def open_rows(self, manifest: Manifest) -> RowTable:
        return self._open(_ROWS_FILE, RowTable, manifest)

    def delete_store(self) -> None:
        self._delete(_JOIN_FILE)

    def delete_checkpoints(self) -> None:
        self.wait()
        self._previous.unlink(missing_ok=True)
        self._newest.unlink(missing_ok=True)
        self._newest_is_sound, self._status.checkpoint_time = False, None

    def clear(self) -> None:
        """Delete everything that was learned or read."""
        self.delete_store()
        self._delete(_ROWS_FILE)
        self.delete_checkpoints()

    def close(self) -> None:
        self._writer.shutdown()
        for database in self._databases.values():
            database.close()
        self._lock.close()
        self.busy()

    def _take_lock(self) -> None:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            with self._lock:
                self._lock.seek(0)
                holder = self._lock.read().strip() or "another worker"
            raise Halt(
                f"the state folder {self.path} is in use by {holder}: give each worker its own --state-dir"
            ) from None
        self._lock.truncate(0)
        print(f"process {os.getpid()} on {socket.gethostname()}", file=self._lock, flush=True)

    def _write(self, checkpoint: Snapshot) -> None:
        """The newest is replaced in one rename, so that it is always there for `predict` and `inspect`."""
        draft = self.path / ".next.tmp"
        draft.touch(_PRIVATE)
        checkpoint.write(draft)
        if self._newest_is_sound and self._newest.exists():
            self._link_previous()
        draft.replace(self._newest)
        sync_folder(self.path)
        self._newest_is_sound = True
        self._status.checkpoint_time = time.time()
        self._status.counters.checkpoints += 1

    def _link_previous(self) -> None:
        self._previous.unlink(missing_ok=True)
        try:
            self._previous.hardlink_to(self._newest)
        except OSError:  # some volumes have no links
            shutil.copy(self._newest, self._previous)

    def _open(self, name: str, kind: type[Cache], manifest: Manifest) -> Cache:
        """A file that is damaged, or belongs to another journal, is made anew."""
        try:
            if (cache := kind(self._connect(name), manifest.id)).journal == manifest.id:
                return cache
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
            log.error("%s is damaged, so what it held is read again from Kafka", self.path / name)
        self._delete(name)
        return kind(self._connect(name), manifest.id)

    def _connect(self, name: str) -> sqlite3.Connection:
        path = self.path / name
        path.touch(_PRIVATE)
        self._close(name)
        self._databases[name] = database = sqlite3.connect(path, check_same_thread=False)
        for pragma in _PRAGMAS:
            database.execute(f"PRAGMA {pragma}")
        return database

    def _close(self, name: str) -> None:
        if database := self._databases.pop(name, None):
            database.close()

    def _delete(self, name: str) -> None:
        self._close(name)
        for path in self.path.glob(f"{Path(name).stem}*.sqlite*"):
            path.unlink()
