from concurrent.futures import Future

from consumers.kafka.port import Bounds, Partition
from consumers.topics.setup import TopicPartitions
from consumers.topics.survey import Surveyor

DOCUMENTS, JOURNAL = Partition("documents", 0), Partition("journal", 0)
TOPICS = TopicPartitions([DOCUMENTS], [], [JOURNAL], [], [])


class Cluster:
    """Answers with each of these ends in turn, when it is told to. It is its own clock."""

    def __init__(self, *ends):
        self._ends, self._asked, self.now = iter(ends), [], 0

    def later(self, question):
        self._asked.append((question, Future()))
        return self._asked[-1][1]

    def answer(self):
        question, answer = self._asked.pop()
        answer.set_result(question(self))

    def partitions(self, topic):
        return 1

    def bounds(self, partitions):
        return dict.fromkeys(partitions, Bounds(0, next(self._ends)))

    def monotonic(self):
        return self.now

    time = monotonic


def surveys(*ends):
    """What comes of each answer, when 10 records were read before its question and 5 more while it was on its way."""
    cluster = Cluster(*ends)
    surveyor, found = Surveyor(cluster, cluster), []
    for _ in ends:
        cluster.now += 10
        assert surveyor.poll(TOPICS, lambda: {DOCUMENTS: 10}) is None  # it does not wait
        cluster.answer()
        survey = surveyor.poll(TOPICS, lambda: {DOCUMENTS: 15})
        found.append(survey and survey.short)
    return found


def test_stale_ends_are_passed_over():
    assert surveys(10, 7, 7, 12, 7, 10) == [{}, None, None, {}, None, {}]


def test_an_end_that_stays_short_is_reported():
    assert surveys(7, 7, 7) == [None, None, {DOCUMENTS: 10}]
