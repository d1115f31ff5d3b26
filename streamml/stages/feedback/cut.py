"""Holds the number of tags while feedback is one-sided, by shifting every margin."""

import math
from typing import Any

import numpy as np

from streamml.stages.feedback import tuning

_SHIFT, _TESTS, _SET_SIZE, _MARGIN_SIZE, _SIZE = range(5)
_NEGLIGIBLE = 1e-3  # of the usual size of a margin
_SMALLEST_SET = 0.25


class Cut:
    def __init__(self) -> None:
        self.array = np.zeros(_SIZE)
        self._totals: Any = self.array.data  # a memoryview gives an item faster than NumPy

    @property
    def shift(self) -> float:
        shift: float = self._totals[_SHIFT]
        return shift

    def hold(self, listed: np.ndarray, labels: int, lack: float) -> None:
        """Move a little towards making up a lack of tags, in a row with these listed margins and so many labels."""
        totals = self._totals
        totals[_TESTS] = min(totals[_TESTS] + 1, tuning.RECENT)
        margin_size = sum(map(abs, listed.tolist())) / max(len(listed), 1)
        for total, value in ((_SET_SIZE, labels), (_MARGIN_SIZE, margin_size)):
            totals[total] += (value - totals[total]) / totals[_TESTS]
        lack /= math.sqrt(max(totals[_SET_SIZE], _SMALLEST_SET))
        lack = min(max(lack, -tuning.LARGEST_LACK), tuning.LARGEST_LACK)
        totals[_SHIFT] += tuning.CUT_STEP * totals[_MARGIN_SIZE] * lack

    def relax(self, examples: float) -> None:
        """The decision has learned this many more examples, and needs less help."""
        shift = self.shift * math.exp(-examples / tuning.CUT_MEMORY)
        self._totals[_SHIFT] = shift if abs(shift) > _NEGLIGIBLE * self._totals[_MARGIN_SIZE] else 0.0
