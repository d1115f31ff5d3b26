"""Protocols as data: which rows a model tags, and which it learns, in what order."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from streamml.data.batch import Batch


class Step(NamedTuple):
    batch: Batch  # with every truth, also those that the model must not see
    tagged: np.ndarray  # bool: the row's answer counts
    learned: np.ndarray  # bool: the model gets the row's truth, after tagging it
    warm: bool = False  # the rows are learned as they stand, and not scored

    @classmethod
    def of(cls, batch: Batch, *, tagged: bool, learned: bool, warm: bool = False) -> "Step":
        return cls(batch, np.full(len(batch), tagged), np.full(len(batch), learned), warm)

    def part(self, rows: slice) -> "Step":
        taken = range(len(self.batch))[rows]
        if len(taken) == len(self.batch):
            return self
        return Step(self.batch.take(taken), self.tagged[rows], self.learned[rows], self.warm)

    def showing(self, shown: np.ndarray) -> Batch:
        """The rows, with only the flagged truths."""
        if shown.all():
            return self.batch
        truths = [truth if flag else None for truth, flag in zip(self.batch.truths, shown.tolist(), strict=True)]
        return self.batch.with_truths(truths)


def prequential_steps(batches: Iterable[Batch], *, delay: int, warm: int, apart: bool) -> Iterator[Step]:
    """Learn the first `warm` rows at once. With `apart`, each later row comes twice: to be tagged, then learned."""
    if delay < 0 or warm < 0:
        raise ValueError("the delay and the warm start cannot be negative")
    rest = iter(batches)
    while warm and (batch := next(rest, None)) is not None:
        if len(batch) > warm:
            rest = chain([batch.take(range(warm, len(batch)))], rest)
            batch = batch.take(range(warm))
        warm -= len(batch)
        yield Step.of(batch, tagged=True, learned=True, warm=True)
    if delay or apart:
        yield from _delayed(rest, delay)
    else:
        yield from (Step.of(batch, tagged=True, learned=True) for batch in rest)


def _delayed(batches: Iterable[Batch], delay: int) -> Iterator[Step]:
    """Tag each row, and learn it once `delay` more rows have been tagged, or at the end."""
    waiting: deque[Batch] = deque()
    count = 0
    for batch in batches:
        waiting.append(batch)
        due = max(count + len(batch) - delay, 0)
        count += len(batch) - due
        # The batch's last `due` rows are each followed by one of the oldest waiting rows.
        moments = np.concatenate((np.arange(len(batch)), np.arange(len(batch) - due, len(batch))))
        order = np.argsort(moments, kind="stable")
        rows = Batch.join([batch, *_take_oldest(waiting, due)]).take(order.tolist())
        yield Step(rows, order < len(batch), order >= len(batch))
    for batch in waiting:
        yield Step.of(batch, tagged=False, learned=True)


def _take_oldest(waiting: deque[Batch], count: int) -> Iterator[Batch]:
    while count:
        oldest = waiting.popleft()
        if len(oldest) > count:
            waiting.appendleft(oldest.take(range(count, len(oldest))))
            oldest = oldest.take(range(count))
        count -= len(oldest)
        yield oldest
