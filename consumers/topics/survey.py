"""Looks for new partitions and sees where each one ends, in the background, so that a slow broker holds nothing up."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from consumers.clock import Clock, milliseconds
from consumers.kafka.port import Bounds, Cluster, Partition
from consumers.topics.setup import TopicPartitions, refresh

_SECONDS_BETWEEN, _SECONDS_IN_DOUBT = 2.0, 0.5
_SHORT_ANSWERS_BELIEVED = 3  # a leader that has just been replaced may answer with an old end


class Survey(NamedTuple):
    topics: TopicPartitions
    bounds: Mapping[Partition, Bounds]
    asked_at_ms: int
    short: Mapping[Partition, int]  # those that end before an offset that they were known to reach, with that offset


class Surveyor:
    def __init__(self, cluster: Cluster, clock: Clock) -> None:
        self._cluster, self._clock = cluster, clock
        self._answer: Future[Survey] | None = None
        self._ask_at, self._short_answers = 0.0, 0

    def hurry(self) -> None:
        self._ask_at = 0

    def poll(self, topics: TopicPartitions, known_ends: Callable[[], Mapping[Partition, int]]) -> Survey | None:
        """A new survey, if one has come. Never blocks. Raises what the cluster did."""
        if self._answer is None and self._clock.monotonic() >= self._ask_at:
            self._answer = self._cluster.later(partial(_survey, topics, known_ends(), milliseconds(self._clock)))
        if self._answer is None or not self._answer.done():
            return None
        answer, self._answer = self._answer, None
        self._ask_at = self._clock.monotonic() + _SECONDS_BETWEEN
        survey = answer.result()
        self._short_answers = self._short_answers + 1 if survey.short else 0
        if 0 < self._short_answers < _SHORT_ANSWERS_BELIEVED:
            self._ask_at = self._clock.monotonic() + _SECONDS_IN_DOUBT
            return None
        return survey


def _survey(topics: TopicPartitions, known_ends: Mapping[Partition, int], now_ms: int, cluster: Cluster) -> Survey:
    topics = refresh(cluster, topics)
    bounds = cluster.bounds([*topics.documents, *topics.feedback, *topics.journal])
    short = {each: end for each, end in known_ends.items() if end > (bounds[each].end if each in bounds else 0)}
    return Survey(topics, bounds, now_ms, short)
