"""A worker's process and disk, with a model that only records what it is taught."""

import json
import sqlite3
from typing import NamedTuple

import orjson

from consumers.formats.values import ValueReader
from consumers.join.store import JoinStore
from consumers.kafka.port import Unavailable
from consumers.replica.checkpointer import Checkpoint
from consumers.replica.snapshot_buffer import SnapshotBuffer
from consumers.topics.output import PredictionOutput
from consumers.topics.parsing import RecordDecoder
from consumers.worker.loop import Worker, WorkerParts
from consumers.worker.startup import find_group
from consumers.worker.status import Status
from streamml.model.file import Snapshot
from streamml.model.labels import LabelRules
from tests.service.simulation.kafka import Answer, Connection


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
    nbytes, batch_limit = 0, None

    def __init__(self, audit, manifest):
        self._audit, self.manifest = audit, manifest
        self.examples = []

    @property
    def learned(self):
        return len(self.examples)

    def restore(self, checkpoint):
        self.examples = list(checkpoint.description["examples"]) if checkpoint else []

    def adopt(self, rebuilt):
        self.examples, self.manifest = rebuilt.examples, rebuilt.manifest

    def snapshot(self, buffer):
        return Snapshot({"learned": self.learned, "examples": tuple(self.examples)}, {}, {})

    def expect_embeddings(self):
        pass

    def embed(self, rows):
        pass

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
        self.database = sqlite3.connect(":memory:", check_same_thread=False)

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

    def delete_checkpoints(self):
        self.checkpoints, self._draft = [], None

    def crash(self):
        self._draft = None
        self.database.rollback()

    def lose_checkpoint(self):
        del self.checkpoints[-1:]

    def lose_database(self):
        self.database.close()
        self.database = sqlite3.connect(":memory:", check_same_thread=False)

    def _finish(self):
        if self._draft:
            self.checkpoints, self._draft = [*self.checkpoints[-1:], self._draft], None


class Machine:
    model_type = RecordingModel

    def __init__(self, world):
        self._world = world
        self.disk = Disk(world.random)
        self.worker = self.connection = self.served_model = self.status = None
        self.frozen = False

    def start(self):
        """Does nothing while the group cannot be found, so that it is tried again."""
        world, checkpoint = self._world, self.disk.load()
        saved = checkpoint and checkpoint.get(Checkpoint).manifest
        trouble, world.broker.trouble = world.broker.trouble, 0  # no time passes meanwhile, so no stall would end
        try:
            group = find_group(Connection(world.broker, lambda: None), world.settings, saved)
        except Unavailable:
            return
        finally:
            world.broker.trouble = trouble
        if saved and saved.id != group.manifest.id:
            self.disk.delete_checkpoints()
        if JoinStore(self.disk.database, group.manifest.id).journal != group.manifest.id:
            self.disk.lose_database()
        self.connection = Connection(world.broker, lambda: world.hazard(self))
        self.served_model, self.status = self.model_type(world.audit, group.manifest), Status()
        store = JoinStore(self.disk.database, group.manifest.id) if world.settings.join_window_ms else None
        output, clock = PredictionOutput(), world.clock
        self.begin(
            group,
            WorkerParts(
                RecordDecoder(ValueReader(world.parser)), output, self.disk, store, self.status, clock, self.new_model
            ),
        )

    def begin(self, group, parts):
        self.worker = Worker(self._world.settings, self.connection, *group, self.served_model, parts)
        self.worker.start(self.disk.load())

    def new_model(self, manifest):
        return Answer(self._world.broker, lambda: self.model_type(self._world.audit, manifest))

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
