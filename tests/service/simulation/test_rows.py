"""The simulation's faults, over a table that people edit and that every prediction is written back to."""

import json
import sqlite3
from collections import Counter
from itertools import count

import pytest

from consumers.formats.values import ValueReader
from consumers.kafka.port import Partition
from consumers.rows.decoder import ChangeDecoder
from consumers.rows.table import RowTable
from consumers.topics.delivery import Delivery
from tests.service.simulation.machine import Machine, RecordingModel
from tests.service.simulation.world import STORM_SECONDS, World

UNCHANGED = "__debezium_unavailable_value"


class Table:
    """Stands in for the traffic and the audit. Every text, and every set of labels, is made only once."""

    def __init__(self, world):
        self._world, self._random, self._broker = world, world.random, world.broker
        self._until, self.serial = world.clock.now + STORM_SECONDS, count()
        self._rows, self._homes, self._events, self._written = {}, {}, [], set()
        self._texts, self._lessons = set(), []

    @property
    def done(self):
        return self._world.clock.now >= self._until and not self._unwritten()

    def produce(self):
        for prediction in self._unwritten():
            if self._random.random() < 0.5:
                self._written.add(prediction["labels"][0])
                if prediction["id"] in self._rows:
                    self._update(prediction["id"], labels=prediction["labels"])
        while self._world.clock.now < self._until and self._random.random() < 0.6:
            self._edit(self._random.randrange(8))

    def scoring(self, outcomes):
        """Not audited: a worker that has been fenced may score anything, and then reloads."""

    def finish(self, models):
        for examples in models:
            assert Counter((each.text, *each.truth) for each in examples) == Counter(self._lessons)
        assert {each["text"] for each in self._predictions()} == self._texts
        assert not list(self._broker.records("dead-letters"))

    def _predictions(self):
        return [json.loads(record.value) for _, _, record in self._broker.records("predictions")]

    def _unwritten(self):
        unique = {each["labels"][0]: each for each in self._predictions()}
        return [each for label, each in unique.items() if label not in self._written]

    def _edit(self, name):
        text, labels = f"text {next(self.serial)}", [f"person {next(self.serial)}"]
        if name not in self._rows:
            self._rows[name] = {"id": name, "text": text, "labels": self._random.choice([None, [], labels])}
            self._emit("c", name, self._rows[name])
        elif (choice := self._random.randrange(8)) == 0:
            self._emit("d", name, None)
            del self._rows[name]
            return
        elif choice == 1:  # the connector restarts, and sends its last events again
            for partition, key, value in self._events[-5:]:
                self._broker.append(partition, value, key=key)
        else:
            self._update(
                name, **self._random.choice([{}, {"text": text}, {"labels": labels}, {"text": text, "labels": labels}])
            )
        row = self._rows[name]
        self._texts.add(row["text"])
        if row["labels"] == labels:
            self._lessons.append((row["text"], *labels))

    def _update(self, name, **changes):
        self._rows[name] |= changes
        toasted = {"text": UNCHANGED} if "text" not in changes and self._random.random() < 0.5 else {}
        self._emit("u", name, self._rows[name] | toasted)

    def _emit(self, operation, name, row):
        home = self._homes.setdefault(name, Partition("documents", name % self._broker.counts["documents"]))
        source = {"ts_ms": int(self._world.clock.now), "lsn": len(self._events)}
        key, value = (
            json.dumps(each).encode() for each in ({"id": name}, {"op": operation, "after": row, "source": source})
        )
        self._events.append((home, key, value))
        self._broker.append(home, value, key=key)


class FickleModel(RecordingModel):
    """Never predicts the same tags twice, so tagging a row again after a crash does not recover what was sent."""

    def tag(self, partition, documents):
        self.learn(documents.rows)
        answers = zip(documents.ids, documents.rows.texts, self._audit.serial, strict=False)
        return [json.dumps({"id": name, "text": text, "labels": [f"model {n}"]}).encode() for name, text, n in answers]


class RowMachine(Machine):
    model_type, database = FickleModel, None

    def begin(self, group, parts):
        world = self._world
        if self.database:
            self.database.rollback()
        journal = group.manifest.id
        if not self.database or world.random.random() < 0.2 or RowTable(self.database, journal).journal != journal:
            self.database = sqlite3.connect(":memory:")
        table = RowTable(self.database, journal)
        super().begin(
            group, parts._replace(decoder=ChangeDecoder(ValueReader(world.parser), table, write_back=True), rows=table)
        )


def run(seed):
    world = World(seed)
    world.traffic = world.audit = Table(world)
    world.machines = [RowMachine(world) for _ in world.machines]
    world.run()


@pytest.mark.parametrize("seeds", [range(50), pytest.param(range(50, 1000), marks=pytest.mark.slow)], ids=str)
def test_each_change_by_a_person_is_learned_once_and_none_of_the_models_own(seeds):
    for seed in seeds:
        try:
            run(seed)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}") from error


def test_the_audit_catches_predictions_that_are_sent_before_they_are_journalled(monkeypatch):
    monkeypatch.setattr("consumers.worker.processor.Delivery", lambda writer, records, held: Delivery(writer, records))
    with pytest.raises(AssertionError):
        for seed in range(100):
            run(seed)
