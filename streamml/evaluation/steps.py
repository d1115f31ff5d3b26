"""Protocols as data: which rows a model tags, and which it learns, in what order."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from streamml.data.batch import Batch


class Step(NamedTuple):
    batch: Batch  # with every truth, also those that the model must not see
    tagged: np.ndarray  # bool: the row's answer counts
    learned: np.ndarray  # bool: the model gets the row's truth, after tagging it

    @classmethod
    def of(cls, batch: Batch, *, tagged: bool, learned: bool) -> "Step":
        return cls(batch, np.full(len(batch), tagged), np.full(len(batch), learned))

    def for_model(self) -> Batch:
        if self.learned.all():
            return self.batch
        truths = [truth if shown else None for truth, shown in zip(self.batch.truths, self.learned, strict=True)]
        return Batch(self.batch.texts, self.batch.numbers, truths)


def delayed(batches: Iterable[Batch], delay: int) -> Iterator[Step]:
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
