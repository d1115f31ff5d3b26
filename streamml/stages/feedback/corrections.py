"""What a correction says about the labels that it does not name, which depends on what reviewers bother to send."""

from typing import Any, NamedTuple

import numpy as np

from streamml.stages.feedback import tuning

_CORRECTIONS, _ADDING, _REMOVING, _ALREADY_RIGHT, _ADDING_NEW, _SIZE = range(6)


class Verdicts(NamedTuple):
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

    @property
    def adding_new(self) -> float:
        return float(self._shares[_ADDING_NEW])

    def complete(self, add: list[int], remove: list[int], served: list[int], margins: np.ndarray, old: int) -> Verdicts:
        """Take a correction of a row, and the model's present answer for it. Return all that the row teaches.

        Labels from `old` on are new.
        """
        missed, wrong = set(add).difference(served), [label for label in remove if label in served]
        already_right = 1 - (len(missed) + len(wrong)) / (len(add) + len(remove))
        shares = self._shares
        shares[_CORRECTIONS] = min(shares[_CORRECTIONS] + 1, tuning.HABIT_MEMORY)
        for share, value in enumerate((bool(add), bool(remove), already_right, max(add, default=-1) >= old), _ADDING):
            shares[share] += (value - shares[share]) / shares[_CORRECTIONS]

        if already_right > 0.5:  # so it is no review of this answer, and says nothing of the rest
            return Verdicts(add, wrong)
        adds, removes, named = bool(add) or self.add, bool(remove) or self.remove, {*add, *remove}
        relevant = add + [label for label in served if label not in named] if removes else add
        if adds and removes and not self.late:
            return Verdicts(relevant, None)
        passed_over = _best(margins, len(served) + tuning.RUNNERS_UP) if adds else []
        return Verdicts(
            relevant, remove + [label for label in passed_over if label not in named and label not in served]
        )


def _best(margins: np.ndarray, count: int) -> list[int]:
    floor = np.sort(margins)[-count] if count < len(margins) else -np.inf  # with many ties, faster than partition
    best: list[int] = np.flatnonzero(margins > floor).tolist()
    return best
