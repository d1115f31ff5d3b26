"""Checks the guarantees against what the producers wrote down."""

from collections import defaultdict

import orjson

from consumers.kafka.port import Partition
from streamml.data.batch import Partial


class Audit:
    def __init__(self, broker, traffic):
        self._broker, self._traffic = broker, traffic

    def tagging(self, partition, rows, learned):
        texts = {example.text for example in learned}
        assert texts.isdisjoint(rows.texts), "tested first: a document was learned before it was tagged"
        for story in self._traffic.stories:
            if story.labels and story.text and story.text not in texts:
                number, offset = map(int, story.text.split(":"))
                earlier = number == partition.number and offset < rows.offsets[0]
                assert not earlier, "tested first: an earlier example of the partition is not learned"

    def scoring(self, outcomes):
        for served, truth, *_ in outcomes:
            labels = truth.add if isinstance(truth, Partial) else truth
            assert served is None or labels[0].startswith(f"{orjson.loads(served)[0]}-"), "another document was scored"

    def finish(self, models):
        self._answered()
        for examples in models:
            self._learned_once(examples)
            assert _by_partition(examples) == _by_partition(models[0]), "workers learned a partition differently"

    def _answered(self):
        answers = {tuple(orjson.loads(record.value)) for _, _, record in self._broker.records("predictions")}
        assert answers == {(story.id, story.text) for story in self._traffic.stories}, "answered: predictions differ"
        letters = set()
        for _, _, record in self._broker.records("dead-letters"):
            source = orjson.loads(dict(record.headers)["source"])
            partition = Partition(source["topic"], source["partition"])
            assert record.value == self._broker.logs[partition][source["offset"]].value
            letters.add((partition, source["offset"]))
        assert letters == self._traffic.dead_letters, "answered: dead letters differ"

    def _learned_once(self, examples):
        truths = defaultdict(list)
        for example in examples:
            truths[example.text].append(example.truth)
        for story in self._traffic.stories:
            learned = truths[story.text]
            if story.labels:
                assert learned and learned.pop(0) == story.labels, "learned once: a document's own labels are missing"
            if story.corrections:
                in_order = [labels for labels in story.corrections if labels in learned]
                assert learned == in_order and learned[-1:] == story.corrections[-1:], "learned once: corrections"
            else:
                _check_additions(story, learned)


def _check_additions(story, learned):
    """Each example holds all that was known, and one label more than the one before."""
    known = set(story.labels or ())
    assert len(learned) == len(story.added), "learned once: too much or too little"
    for truth in learned:
        assert isinstance(truth, Partial) != bool(story.labels), "learned once: a whole set was taken for a part"
        labels = set(truth if story.labels else truth.add)
        assert known < labels and len(labels - known) == 1, "learned once: an addition was lost or repeated"
        known = labels
    assert known == story.added.union(story.labels or ()), "learned once: other labels were added"


def _by_partition(examples):
    return sorted(examples, key=lambda example: example.text.partition(":")[0])
