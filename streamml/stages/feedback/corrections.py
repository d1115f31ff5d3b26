"""What a correction says about the labels that it does not name, which depends on what reviewers bother to send."""

from typing import Any, NamedTuple

import numpy as np

from streamml.stages.feedback import tuning

_CORRECTIONS, _ADDING, _REMOVING, _ALREADY_RIGHT, _SIZE = range(5)


class Lesson(NamedTuple):
    relevant: list[int]
    irrelevant: list[int] | None  # None if all the others are


class Reviewers:
    """Their habits, as running shares of the latest corrections."""

    def __init__(self) -> None:
        self.array = np.zeros(_SIZE)
        self._shares: Any = self.array.data  # a memoryview gives an item faster than NumPy

    @property
    def add(self) -> bool:
        """Whether they would have added a missing label."""
        return bool(self._shares[_ADDING] > tuning.HABIT)

    @property
    def remove(self) -> bool:
        return bool(self._shares[_REMOVING] > tuning.HABIT)

    @property
    def late(self) -> bool:
        """Whether they look at answers that the model would no longer give."""
        return bool(self._shares[_ALREADY_RIGHT] > tuning.LATE)

    def complete(self, add: list[int], remove: list[int], served: list[int], margins: np.ndarray) -> Lesson:
        """Take a correction of a row, and the model's present answer for it. Return all that the row teaches."""
        missed, wrong = set(add).difference(served), [label for label in remove if label in served]
        already_right = 1 - (len(missed) + len(wrong)) / (len(add) + len(remove))
        shares = self._shares
        shares[_CORRECTIONS] = min(shares[_CORRECTIONS] + 1, tuning.HABIT_MEMORY)
        for share, value in ((_ADDING, bool(add)), (_REMOVING, bool(remove)), (_ALREADY_RIGHT, already_right)):
            shares[share] += (value - shares[share]) / shares[_CORRECTIONS]

        if already_right > 0.5:  # so it is no review of this answer, and says nothing of the rest
            return Lesson(add, wrong)
        adds, removes, named = bool(add) or self.add, bool(remove) or self.remove, {*add, *remove}
        relevant = add + [label for label in served if label not in named] if removes else add
        if adds and removes and not self.late:
            return Lesson(relevant, None)
        passed_over = _best(margins, len(served) + tuning.RUNNERS_UP) if adds else []
        return Lesson(relevant, remove + [label for label in passed_over if label not in named and label not in served])


def _best(margins: np.ndarray, count: int) -> list[int]:
    floor = np.partition(margins, -count)[-count] if count < len(margins) else -np.inf
    best: list[int] = np.flatnonzero(margins > floor).tolist()
    return best
