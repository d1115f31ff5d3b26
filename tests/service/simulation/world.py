"""One schedule: faults at random for a while, then calm until all is settled, then the audit."""

from functools import cache
from random import Random

import orjson

from consumers.journal.first_model import first_manifest
from consumers.journal.format import Frame, Kind
from consumers.kafka.port import Partition
from consumers.settings import ServeSettings
from consumers.topics.setup import TopicPartitions
from streamml.wire.documents import Parser
from tests.service.simulation.audit import Audit
from tests.service.simulation.kafka import Broker
from tests.service.simulation.machine import Crash, Machine
from tests.service.simulation.rebuild import Rebuilder
from tests.service.simulation.traffic import WINDOW_SECONDS, Traffic

STORM_SECONDS = 25
CALM_SECONDS = 400
_FAULTS = ["rebalance"] * 3 + ["kill", "disk", "disk", "stop", "outage", "grow", "retention", "rebuild"]
JOURNAL = "streamml-journal"


class Clock:
    now = 1_000_000.0
    error = 0  # of the workers' wall clock

    def time(self):
        return self.now + self.error

    def monotonic(self):
        return self.now


@cache
def _settings(window):
    settings = ServeSettings(join_window=f"{window}s", checkpoint_interval="3s")
    return settings, Parser(settings), first_manifest(settings, settings)


class World:
    def __init__(self, seed):
        self.random = random = Random(seed)
        self.clock = Clock()
        self.settings, self.parser, self.manifest = _settings(WINDOW_SECONDS if random.random() < 0.9 else 0)
        partitions = random.randint(1, 3)
        counts = {"documents": partitions, JOURNAL: partitions, "feedback": random.randint(1, 2)}
        self.broker = Broker(random, self.clock, counts | {"predictions": 2, "dead-letters": 1})
        self.broker.append(Partition(JOURNAL, 0), Frame(Kind.MANIFEST, orjson.dumps(self.manifest.as_dict())).encode())
        self.rebuilder = Rebuilder(self)
        self.traffic = Traffic(self.broker, random, self.clock, STORM_SECONDS, feedback=self.settings.join_window_ms)
        self.audit = Audit(self.broker, self.traffic)
        self.machines = [Machine(self) for _ in range(random.randint(1, 3))]
        self._storm_ends = self.clock.now + STORM_SECONDS + WINDOW_SECONDS
        self._fault_rate = random.choice([0.05, 0.15, 0.3])
        self._trouble = random.choice([0, 0.05, 0.2])

    def topics(self):
        def partitions(topic):
            return [Partition(topic, number) for number in range(self.broker.counts[topic])]

        feedback = partitions("feedback") if self.settings.join_window_ms else []
        return TopicPartitions(
            partitions("documents"), feedback, *map(partitions, (self.manifest.topic, "predictions", "dead-letters"))
        )

    def run(self):
        """Raises `AssertionError` for a broken guarantee, and `Halt` for a worker that stopped without cause."""
        while self._stormy or not self._settled():
            assert self.clock.now < self._storm_ends + CALM_SECONDS, "the workers never caught up"
            self._tick()
        assert all(each.served_model.manifest == self.manifest for each in self.machines), "settings: not the group's"
        self.audit.finish([machine.served_model.examples for machine in self.machines])

    def tick(self, times):
        for _ in range(times):
            self._tick()

    def hazard(self, machine):
        """Called from inside a worker's round, which may end there or stand still while the world goes on."""
        if self.random.random() < self._fault_rate / 30 and self._stormy:
            if self.random.random() < 0.5:
                raise Crash
            machine.frozen = True
            if self.random.random() < 0.8:
                machine.expel()
            self.tick(self.random.randint(1, 25))
            machine.frozen = False

    @property
    def _stormy(self):
        return self.clock.now < self._storm_ends

    def _tick(self):
        random, broker, stormy = self.random, self.broker, self._stormy
        self.clock.now += random.uniform(0.05, 0.7) if stormy else 1
        broker.trouble = self._trouble if stormy else 0
        broker.down = broker.down and stormy and random.random() < 0.9
        self.traffic.produce()
        if stormy and random.random() < self._fault_rate:
            self._fault()
        for machine in self.machines:
            if machine.worker is None and (not stormy or random.random() < 0.3):
                machine.start()
            if machine.worker and not machine.frozen:
                machine.run_round()
                broker.land_writes()
        broker.land_writes()

    def _fault(self):
        random, broker = self.random, self.broker
        machine = random.choice(self.machines)
        match random.choice(_FAULTS):
            case "rebuild" if not self.rebuilder.running and random.random() < 0.4:
                self.rebuilder.run(may_crash=True)
            case "rebalance":
                broker.rebalance()
            case "outage":
                broker.down = True
            case "grow" if broker.counts[topic := random.choice(["documents", "feedback"])] < 4:
                broker.counts[topic] += 1
                broker.rebalance()
            case "retention":
                self._delete_expired_input()
            case "stop" if machine.worker and not machine.frozen:
                machine.worker.stop()
            case "kill" if machine.worker and not machine.frozen:
                machine.kill()
            case "disk" if not machine.frozen:
                if machine.worker:
                    machine.kill()
                for _ in range(random.randint(0, 2)):
                    machine.disk.lose_checkpoint()
                if random.random() < 0.6:
                    machine.disk.lose_database()

    def _progress(self):
        """What each running worker has read of each partition's progress."""
        numbers = range(self.broker.counts["documents"])
        for machine in self.machines:
            validators = machine.worker._replica._validators if machine.worker else {}
            yield [validators[number].cursor.progress if number in validators else None for number in numbers]

    def _delete_expired_input(self):
        """Kafka deletes all that the journal says is no longer needed, and that nobody is about to read."""
        views = list(self._progress())
        if any(machine.frozen for machine in self.machines) or not all(map(all, views)):
            return
        needs = [each for machine in self.machines for each in machine.connection.readers[0].positions.items()]
        for view in views:
            needs += [
                (Partition("documents", number), each.position if each.floor is None else each.floor)
                for number, each in enumerate(view)
            ]
            resolved = dict(enumerate(view[0].resolved))
            needs += [(each, resolved.get(each.number, 0)) for each in self.topics().feedback]
        for partition in {partition for partition, _ in needs}:
            oldest = min(offset for each, offset in needs if each == partition)
            self.broker.starts[partition] = max(self.broker.starts[partition], oldest)

    def _settled(self):
        """Every worker has read in the journal that all input is done with."""
        if not self.traffic.done or not self.broker.idle:
            return False
        topics = self.topics()
        journal = {each: len(self.broker.logs[each]) for each in topics.journal}
        if not all(
            machine.worker and machine.worker._replica._reader.positions == journal for machine in self.machines
        ):
            return False
        documents, feedback = ([len(self.broker.logs[each]) for each in part] for part in topics[:2])
        return all(
            all(view) and [each.position for each in view] == documents and list(view[0].resolved) == feedback
            for view in self._progress()
        )
