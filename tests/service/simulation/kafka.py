"""The Kafka port in memory. Writes land late, twice, in part or never, and a member's view of its group lags."""

from collections import defaultdict
from concurrent.futures import Future
from dataclasses import dataclass
from typing import NamedTuple

from consumers.kafka.port import Bounds, Outgoing, OutOfRange, Partition, Records, Retention, Unavailable


class Record(NamedTuple):
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list | None


@dataclass
class Write:
    records: Outgoing
    due: float
    may_vanish: bool
    acknowledged: bool = False
    failed: bool = False

    def done(self):
        if self.failed:
            raise Unavailable("simulated")
        return self.acknowledged


class Broker:
    def __init__(self, random, clock, counts):
        self.random, self.clock, self.counts = random, clock, counts
        self.logs = defaultdict(list)  # None stands for a transaction marker
        self.starts = defaultdict(int)
        self.committed, self.notes = {}, {}
        self.members = []
        self.down = False
        self.trouble = 0.0  # the chance that a write goes wrong
        self._writes = []

    def append(self, partition, value, timestamp=None, key=None, headers=None):
        stamp = int(1000 * self.clock.now) if timestamp is None else timestamp
        self.logs[partition].append(Record(stamp, key, value, headers))
        return len(self.logs[partition]) - 1

    def records(self, topic):
        """All that were ever written, with their partitions and offsets."""
        for partition, log in self.logs.items():
            if partition.topic == topic:
                yield from ((partition, offset, record) for offset, record in enumerate(log) if record)

    def accept(self, records, may_vanish):
        slow = self.random.random() < self.trouble
        due = self.clock.now + (self.random.uniform(0, 8) if slow else 0)
        self._writes.append(write := Write(records, due, may_vanish))
        return write

    def land_writes(self):
        writes, self._writes = self._writes, []
        for write in writes:
            if self.down or write.due > self.clock.now:
                write.failed |= self.random.random() < 0.2  # it timed out, and may land all the same
                self._writes.append(write)
            elif self.random.random() >= self.trouble:
                self._land(write.records, 1)
                write.acknowledged = True
            elif write.may_vanish and self.random.random() < 0.05:
                write.acknowledged = True  # and lost with its leader
            else:
                self._land(write.records, self.random.choice([0, 0.5, 1]))
                write.failed = True

    @property
    def idle(self):
        return not self._writes

    def _land(self, records, share):
        for row, value in enumerate(records.values):
            if self.random.random() < share:
                headers = records.headers and records.headers[row]
                self.append(Partition(records.topic, records.partition), value, None, records.keys[row], headers)

    def rebalance(self):
        """Share the partitions out afresh. Each member hears of it in its own time."""
        owners = defaultdict(set)
        for number in range(self.counts["documents"] if self.members else 0):
            owners[self.random.choice(self.members)].add(number)
        for member in self.members:
            member.coming = frozenset(owners[member])


class Connection:
    """One process's `Cluster`, and its `Writer`. Anything may befall the process in any call."""

    def __init__(self, broker, hazard):
        self.broker, self._hazard = broker, hazard
        self.readers = []
        self.member = None

    def _ask(self):
        self._hazard()
        if self.broker.down:
            raise Unavailable("simulated")

    def partitions(self, topic):
        self._ask()
        return self.broker.counts.get(topic)

    def create(self, topic, partitions, config, replicas=None):
        self._ask()
        self.broker.counts[topic] = max(partitions, self.broker.counts.get(topic, 0))

    def retention(self, topic):
        return Retention(None, None, False)

    def later(self, question):
        return Answer(self.broker, lambda: question(self))

    def bounds(self, partitions, stable=False):
        self._ask()
        answer = {each: Bounds(self.broker.starts[each], len(self.broker.logs[each])) for each in partitions}
        self._hazard()
        return answer

    def committed(self, group, partitions):
        self._ask()
        return {each: self.broker.committed[each.number] for each in partitions if each.number in self.broker.committed}

    def committed_notes(self, group, partitions):
        self._ask()
        return set(self.broker.notes.values())

    def send(self, records):
        self._hazard()
        write = self.broker.accept(records, may_vanish=bool(self.member) and "journal" in records.topic)
        self._hazard()
        return write

    def is_holding(self):
        return False

    def reader(self):
        self.readers.append(Reader(self.broker, self._hazard))
        return self.readers[-1]

    def writer(self):
        return self

    def join(self, group, topic):
        self.member = Member(self.broker)
        return self.member

    def close(self):
        pass


class Answer:
    """To a question in the background. It is out of date by the time that it comes."""

    def __init__(self, broker, question):
        self._broker, self._outcome = broker, Future()
        try:
            self._outcome.set_result(question())
        except Unavailable as error:
            self._outcome.set_exception(error)

    def done(self):
        return self._broker.random.random() < 0.5

    def result(self):
        return self._outcome.result()


class Reader:
    def __init__(self, broker, hazard):
        self._broker, self._hazard = broker, hazard
        self.positions = {}
        self._stalled_until = {}

    def start(self, partition, offset):
        self.positions[partition] = offset

    def stop(self, partition):
        self.positions.pop(partition, None)

    def position(self, partition):
        return self.positions[partition]

    def poll(self, timeout, limit):
        self._hazard()
        broker, batches = self._broker, []
        for partition, position in () if broker.down else self.positions.items():
            log = broker.logs[partition]
            if not broker.starts[partition] <= position <= len(log):
                raise OutOfRange(partition, position)
        for partition, position in () if broker.down else self.positions.items():
            log = broker.logs[partition]
            if position == len(log) or self._stalls(partition):
                continue
            self.positions[partition] = end = min(len(log), position + broker.random.choice([1, 3, limit, limit]))
            if offsets := [offset for offset in range(position, end) if log[offset]]:
                batches.append(
                    Records(partition, offsets, *map(list, zip(*filter(None, log[position:end]), strict=True)))
                )
        broker.random.shuffle(batches)
        return batches

    def _stalls(self, partition):
        """One partition's leader can be slow while the others answer."""
        broker = self._broker
        if broker.random.random() < broker.trouble / 5:
            self._stalled_until[partition] = broker.clock.now + broker.random.uniform(0, 15)
        return broker.clock.now < self._stalled_until.get(partition, 0)

    def close(self):
        pass


class Member:
    def __init__(self, broker):
        self._broker = broker
        self._view = self.coming = frozenset()
        self._expelled = False
        self._enter()

    def assignment(self):
        if not self._broker.down and self._broker.random.random() < 0.5:
            if self._expelled:
                self._view = frozenset()
                self._enter()
            elif self._view != self.coming:
                eager = self._view and self._broker.random.random() < 0.5
                self._view = frozenset() if eager else self.coming
        return self._view

    def commit(self, offsets, note):
        if not self._broker.down and self._broker.random.random() >= self._broker.trouble:
            self._broker.committed.update(offsets)
            self._broker.notes.update(dict.fromkeys(offsets, note))

    def close(self):
        """Also what a session's timeout does."""
        if not self._expelled:
            self._expelled = True
            self._broker.members.remove(self)
            self._broker.rebalance()

    def _enter(self):
        self._expelled = False
        self._broker.members.append(self)
        self._broker.rebalance()
