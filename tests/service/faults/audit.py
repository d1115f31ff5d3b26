"""Checks the guarantees against what the topics hold. It shares no logic with the worker but the journal's format."""

import json
from collections import Counter
from contextlib import closing

from consumers.journal.discovery import current_journal
from consumers.journal.topic import JournalTopic
from consumers.settings import TopicSettings
from consumers.topics.document_columns import DocumentColumns
from tests.service.brokers import read_all
from tests.service.faults.traffic import BAD_RECORDS


def records_of(cluster, topic):
    """Each record's partition, offset, value and headers, in each partition's order."""
    return [
        (records.partition.number, *row)
        for records in read_all(cluster, topic)
        for row in zip(records.offsets, records.values, records.headers, strict=True)
    ]


class Audit:
    """Made when the input is complete."""

    def __init__(self, cluster, names):
        self._cluster, self._names = cluster, names
        self.documents, self.bad = {}, {}  # by partition and offset
        for partition, offset, value, _ in records_of(cluster, names["documents_topic"]):
            if value in BAD_RECORDS:
                self.bad[partition, offset] = value
            elif value is not None:
                self.documents[partition, offset] = json.loads(value)
        feedback = [json.loads(value) for _, _, value, _ in records_of(cluster, names["feedback_topic"])]
        late = {each["id"]: each["labels"] for each in feedback}
        self.first_copies = {each["id"]: source for source, each in reversed(self.documents.items())}
        inline = [(each["id"], each["labels"]) for each in self.documents.values() if "labels" in each]
        self.examples = Counter((name, tuple(sorted(labels))) for name, labels in [*inline, *late.items()])
        self.labels = {label for _, labels in self.examples for label in labels}

    def journalled(self):
        with closing(
            JournalTopic(self._cluster, current_journal(self._cluster, TopicSettings(**self._names)))
        ) as journal:
            parts = [DocumentColumns.unpack(entry.blocks) for _, entry in journal.entries()]
        pairs = [pair for rows in parts for pair in zip(rows.ids, rows.truths, strict=True)]
        return Counter((name, tuple(sorted(truth))) for name, truth in pairs)

    def predictions(self):
        return [json.loads(value) for _, _, value, _ in records_of(self._cluster, self._names["predictions_topic"])]

    def check_answered(self):
        """Gives how many answers were repeats."""
        answers = Counter((_place(each["source"]), each["id"]) for each in self.predictions())
        _same("predictions", set(answers), {(source, each["id"]) for source, each in self.documents.items()})
        letters = records_of(self._cluster, self._names["dead_letters_topic"])
        dead = {(_place(json.loads(dict(headers)["source"])), value) for _, _, value, headers in letters}
        _same("dead letters", dead, set(self.bad.items()))
        return answers.total() - len(answers)

    def check_tested_first(self):
        earlier, counts = {}, Counter()
        for (partition, offset), document in self.documents.items():
            earlier[partition, offset] = counts[partition]
            counts[partition] += "labels" in document
        for prediction in self.predictions():
            source, name = _place(prediction["source"]), prediction["id"]
            assert prediction["learned"] >= earlier[source], f"{name} was tagged before earlier examples were learned"
            if source == self.first_copies[name]:
                assert f"only-{name}" not in prediction["scores"], f"{name} was learned before it was tagged"

    def check_journal(self):
        _same("examples in the journal", self.journalled(), self.examples)

    def check_model(self, model, owner):
        assert model.learned == self.examples.total(), f"{owner} learned {model.learned} of {self.examples.total()}"
        _same(f"labels of {owner}", set(model.labels), self.labels)


def _place(source):
    return source["partition"], source["offset"]


def _same(what, found, expected):
    missing, extra = list(expected - found), list(found - expected)
    assert not missing and not extra, f"{what}: {len(missing)} missing {missing[:5]}, {len(extra)} extra {extra[:5]}"
