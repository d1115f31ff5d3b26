"""Simulated reviewers of a running worker, who read its predictions and answer on the feedback topic."""

from contextlib import closing, contextmanager

import orjson

from consumers.kafka.port import Outgoing, Partition
from streamml.data.batch import Partial
from streamml.data.predictions import Tags
from tests.waiting import eventually

TURN = 100  # documents that are tagged before any of them is answered


class Reviewers:
    """Each call waits for the worker, and all goes through one partition, so a run can be repeated exactly."""

    def __init__(self, names, status, reader, writer):
        self._names, self._status, self._reader, self._writer = names, status, reader, writer
        self._documents = self._feedback = 0
        reader.start(Partition(names["predictions_topic"], 0), 0)

    def tag(self, rows):
        """The predictions for these documents. Those that have a truth are sent with it."""
        ids = range(self._documents, self._documents + len(rows))
        self._documents, values = ids.stop, []
        documents = zip(ids, rows.texts, rows.truths, strict=True)
        self._send("documents", [{"id": name, "text": text, "labels": labels} for name, text, labels in documents])

        def answered():
            values.extend(value for records in self._reader.poll(0.1, len(ids)) for value in records.values)
            return len(values) >= len(ids)

        self._until(answered)
        messages = list(map(orjson.loads, values))
        assert [message["id"] for message in messages] == list(ids)
        return [Tags(message["labels"], message["scores"]) for message in messages]

    def review(self, rows, review):
        """The predictions for these documents, which are sent unlabelled. `review` is one of `REVIEWS`."""
        served = []
        for turn in turns(rows):
            first, answers = self._documents, self.tag(turn.unlabelled())
            served += answers
            feedback = [
                {"id": name, **(truth._asdict() if isinstance(truth, Partial) else {"labels": truth})}
                for name, truth in enumerate(feedback_on(answers, turn, review), first)
                if truth is not None
            ]
            self._feedback += len(feedback)
            self._send("feedback", feedback)
            self._until(lambda: self._status.counters.matched_feedback == self._feedback)
        return served

    def _send(self, topic, records):
        values = list(map(orjson.dumps, records))
        self._until(self._writer.send(Outgoing(self._names[f"{topic}_topic"], 0, [None] * len(values), values)).done)

    def _until(self, condition):
        eventually(condition, 120, "the worker", every=0.003)


def turns(rows):
    return (rows.take(range(len(rows))[first : first + TURN]) for first in range(0, len(rows), TURN))


def feedback_on(answers, rows, review):
    return [review(set(tags.labels), set(truth)) for tags, truth in zip(answers, rows.truths, strict=True)]


@contextmanager
def reviewed_worker(service):
    """Starts a worker with the default settings."""
    with (
        service.running() as status,
        closing(service.cluster.reader()) as reader,
        closing(service.cluster.writer()) as writer,
    ):
        yield Reviewers(service.names, status, reader, writer)
