"""Steady input from a thread: documents with labels and without, late and early feedback, bad records, tombstones."""

import json
import random
import threading
import time
from collections import defaultdict
from contextlib import closing

from consumers.commands.demo.news import generate
from consumers.kafka.port import Outgoing, Unavailable
from tests.service.brokers import eventually

BAD_RECORDS = [b"{cut", b"\xff\xfe", b'{"text": 7}']
TICK_SECONDS = 0.2


class Traffic:
    """One example in 40 has a label that no other has, so that a model shows whether it has learned it."""

    def __init__(self, cluster, names, partitions, *, rate=100, feedback=True, seed=0):
        self.partitions, self.rate = partitions, rate
        self._cluster, self._names, self._feedback = cluster, names, feedback
        self._rng, self._stories = random.Random(seed), generate(10**6, seed)
        self._later = []  # when it is due, and the record
        self._stop, self._thread, self._error = threading.Event(), None, None

    def start(self):
        self._stop.clear()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self):
        """Send all that was held back, too."""
        if self._thread:
            self._stop.set()
            self._thread.join(120)
            assert not self._thread.is_alive() and self._error is None, f"the test's producer failed: {self._error}"

    def burst(self, count):
        with closing(self._cluster.writer()) as writer:
            self._send(writer, self._records(count) + self._due(float("inf")))

    def _run(self):
        try:
            with closing(self._cluster.writer()) as writer:
                while not self._stop.wait(TICK_SECONDS):
                    self._send(writer, self._records(round(self.rate * TICK_SECONDS)) + self._due(time.monotonic()))
                self._send(writer, self._due(float("inf")))
        except Exception as error:
            self._error = error

    def _records(self, count):
        rng, records = self._rng, []
        for _ in range(count):
            story, luck = next(self._stories), rng.random()
            place = self._names["documents_topic"], rng.randrange(self.partitions)
            labels = story.labels + [f"only-{story.id}"] * (rng.random() < 1 / 40)
            document = {"id": story.id, "text": story.text}
            if luck < 0.02:
                records.append((place, rng.choice([*BAD_RECORDS, None])))
            elif luck < 0.15:
                records.append((place, json.dumps(document).encode()))
            elif luck < 0.65 or not self._feedback:
                records.append((place, json.dumps(document | {"labels": labels}).encode()))
            else:  # the two halves come in either order, and feedback may come twice
                feedback = (self._names["feedback_topic"], 0), json.dumps({"id": story.id, "labels": labels}).encode()
                self._later.append((time.monotonic() + rng.uniform(0, 1), (place, json.dumps(document).encode())))
                self._later += [(time.monotonic() + rng.uniform(0, 4), feedback) for _ in range(1 + (luck > 0.95))]
        return records

    def _due(self, now):
        due = [record for moment, record in self._later if moment <= now]
        self._later = [(moment, record) for moment, record in self._later if moment > now]
        return due

    def _send(self, writer, records):
        """Faults hit this producer too, so it may repeat records. The audit goes by what the topics hold."""
        shares = defaultdict(list)
        for place, value in records:
            shares[place].append(value)
        while shares:
            receipts = {at: writer.send(Outgoing(*at, [b"key"] * len(part), part)) for at, part in shares.items()}
            for place, receipt in receipts.items():
                try:
                    eventually(receipt.done, 100)
                    del shares[place]
                except Unavailable:
                    time.sleep(0.1)
