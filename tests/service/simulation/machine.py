"""A worker's process and disk, with a model that only records what it is taught."""

import json
import sqlite3
from typing import NamedTuple

import orjson

from consumers.join.store import JoinStore
from consumers.replica.snapshot_buffer import SnapshotBuffer
from consumers.topics.output import PredictionOutput
from consumers.topics.parsing import JsonDecoder
from consumers.worker.loop import Worker, WorkerParts
from consumers.worker.status import Status
from streamml.model.file import Snapshot
from streamml.model.labels import LabelRules
from tests.service.simulation.kafka import Connection


class Crash(BaseException):
    pass


class Example(NamedTuple):
    text: str  # names the document: "partition:offset"
    timestamp: int
    truth: object


def examples_of(rows):
    return [Example(*row) for row in zip(rows.texts, rows.timestamps, rows.truths, strict=True) if row[2] is not None]


class RecordingModel:
    rules = LabelRules({}, None)
    nbytes = 0

    def __init__(self, audit):
        self._audit = audit
        self.examples = []

    @property
    def learned(self):
        return len(self.examples)

    def restore(self, checkpoint):
        self.examples = list(checkpoint.description["examples"]) if checkpoint else []

    def snapshot(self, buffer):
        return Snapshot({"learned": self.learned, "examples": tuple(self.examples)}, {}, {})

    def tag(self, partition, documents):
        self._audit.tagging(partition, documents.rows, self.examples)
        self.learn(documents.rows)
        return [orjson.dumps(pair) for pair in zip(documents.ids, documents.rows.texts, strict=True)]

    def learn(self, rows):
        self.examples += examples_of(rows)

    def score(self, outcomes):
        self._audit.scoring(outcomes)


class Disk:
    """The `CheckpointFiles` of a worker, and its database, in which a crash undoes all since the last commit."""

    def __init__(self, random):
        self._random = random
        self.checkpoints, self._draft = [], None
        self.database = sqlite3.connect(":memory:")

    def load(self):
        self._finish()
        return self.checkpoints[-1] if self.checkpoints else None

    def buffer(self, size):
        return SnapshotBuffer(size) if self._random.random() < 0.7 else None

    def wait(self):
        self._finish()

    def save(self, checkpoint):
        assert self._draft is None, "two copies of the model at once"
        self._draft = Snapshot(checkpoint.description, {}, json.loads(json.dumps(checkpoint.sections)))

    def busy(self):
        if self._random.random() < 0.5:
            self._finish()
        return self._draft is not None

    def crash(self):
        self._draft = None
        self.database.rollback()

    def lose_checkpoint(self):
        del self.checkpoints[-1:]

    def lose_database(self):
        self.database.close()
        self.database = sqlite3.connect(":memory:")

    def _finish(self):
        if self._draft:
            self.checkpoints, self._draft = [*self.checkpoints[-1:], self._draft], None


class Machine:
    def __init__(self, world):
        self._world = world
        self.disk = Disk(world.random)
        self.worker = self.connection = self.served_model = self.status = None
        self.frozen = False

    def start(self):
        world = self._world
        self.connection = Connection(world.broker, lambda: world.hazard(self))
        self.served_model, self.status = RecordingModel(world.audit), Status()
        store = JoinStore(self.disk.database) if world.settings.join_window_ms else None
        parts = WorkerParts(JsonDecoder(world.parser), [PredictionOutput()], self.disk, store, self.status, world.clock)
        self.begin(parts)

    def begin(self, parts):
        world = self._world
        self.worker = Worker(world.settings, self.connection, world.topics(), world.manifest, self.served_model, parts)
        self.worker.start(self.disk.load())

    def run_round(self):
        try:
            self.worker.run_round()
        except Crash:
            self.kill()
        else:
            if self.worker.drained:
                self.worker.save()
                self.disk.busy()
                self.worker.close()
                self.kill()

    def kill(self):
        self.expel()
        self.disk.crash()
        self.worker = None

    def expel(self):
        if self.connection.member:
            self.connection.member.close()
