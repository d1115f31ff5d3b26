"""Producers of documents and feedback, who write down what ought to become of each record."""

import heapq
from dataclasses import dataclass, field
from itertools import count

import orjson

from consumers.kafka.port import Partition

WINDOW_SECONDS = 6


@dataclass
class Story:
    """One document and its feedback. Every label is used in one story only, and begins with its id."""

    id: str
    labels: list | None
    text: str = ""
    added: set = field(default_factory=set)  # each must be learned once
    corrections: list = field(default_factory=list)  # the last must be learned once, and the others at most once


class Traffic:
    def __init__(self, broker, random, clock, seconds, *, feedback):
        self._broker, self._random, self._clock = broker, random, clock
        self.stories = []
        self.dead_letters = set()
        self._plan, self._order = [], count()
        for number in range(random.randint(5, 30)):
            self._plan_story(Story(f"d{number}", None), clock.now + random.uniform(0, seconds), feedback)
        for _ in range(random.randint(0, 4)):
            topic = random.choice(["documents", "feedback"] if feedback else ["documents"])
            value = random.choice([b"{", b"\xff", None, b'{"id": "nobody", "add": ["x"]}'])
            self._at(clock.now + random.uniform(0, seconds), self._write, topic, value, value is not None)

    def produce(self):
        while self._plan and self._plan[0][0] <= self._clock.now:
            _, _, act, stamp, arguments = heapq.heappop(self._plan)
            act(stamp, *arguments)

    @property
    def done(self):
        return not self._plan

    def _plan_story(self, story, time, feedback):
        random = self._random
        self.stories.append(story)
        story.labels = [f"{story.id}-own"] if random.random() < 0.5 else None
        self._at(time, self._write_document, story)
        kind = random.choice(["none", "adds", "corrections", "echo", "too far"] if feedback else ["none"])
        times = sorted(time + random.uniform(-0.5, 0.95) * WINDOW_SECONDS for _ in range(random.randint(1, 3)))
        for number, moment in enumerate(times):
            labels = [f"{story.id}-{number}"]
            if kind == "adds":
                story.added.update(labels)
                for repeat in range(random.randint(1, 2)):
                    self._feedback(moment + repeat / 10, story, add=labels)
            elif kind == "corrections" and (not number or moment > times[number - 1] + 0.01):
                story.corrections.append(labels)
                self._feedback(moment, story, labels=labels)
            elif kind == "echo" and story.labels:
                self._feedback(moment, story, labels=story.labels)
            elif kind == "too far":
                self._feedback(time + random.choice([-1.05, 1.05]) * WINDOW_SECONDS, story, True, labels=labels)

    def _feedback(self, time, story, dead=False, **fields):
        self._at(time, self._write, "feedback", orjson.dumps({"id": story.id, **fields}), dead)

    def _at(self, time, act, *arguments):
        """A record reaches its topic a little after its timestamp, so timestamps are out of order."""
        arrival = time + self._random.uniform(0, 1.5)
        heapq.heappush(self._plan, (arrival, next(self._order), act, int(1000 * time), arguments))

    def _partition(self, topic):
        partition = Partition(topic, self._random.randrange(self._broker.counts[topic]))
        if self._random.random() < 0.1:
            self._broker.logs[partition].append(None)
        return partition

    def _write(self, stamp, topic, value, dead):
        partition = self._partition(topic)
        offset = self._broker.append(partition, value, stamp)
        if dead:
            self.dead_letters.add((partition, offset))

    def _write_document(self, stamp, story):
        partition = self._partition("documents")
        story.text = f"{partition.number}:{len(self._broker.logs[partition])}"
        self._broker.append(
            partition, orjson.dumps({"id": story.id, "text": story.text, "labels": story.labels}), stamp
        )
        if self._random.random() < 0.1:  # the id comes again, and feedback must stay with the first
            self.stories.append(
                twin := Story(story.id, None, f"{partition.number}:{len(self._broker.logs[partition])}")
            )
            self._broker.append(partition, orjson.dumps({"id": twin.id, "text": twin.text}), stamp)
        if self._random.random() < 0.1:
            self._broker.logs[partition].append(None)
