"""Notices a file that is sorted by label, which no stream is."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import chain

from streamml.data.batch import Truth

_STRIDE = 7  # one pair of neighbours in this many is looked at
_SORTED = 0.4  # news in order of time has a likeness of about 0.1


class Sortedness:
    """Compares the labels of neighbouring rows."""

    def __init__(self) -> None:
        self._pairs = self._shared = 0
        self._uses: Counter[str] = Counter()

    def add(self, truths: Sequence[Truth]) -> None:
        neighbours = zip(truths[::_STRIDE], truths[1::_STRIDE], strict=False)
        pairs = [(one, other) for one, other in neighbours if isinstance(one, list) and isinstance(other, list)]
        self._pairs += len(pairs)
        self._shared += sum(len(set(one).intersection(other)) for one, other in pairs)
        self._uses.update(chain.from_iterable(chain.from_iterable(pairs)))

    @property
    def is_sorted(self) -> bool:
        return self._likeness() > _SORTED + 1.5 / math.sqrt(self._pairs or 1)  # a few pairs can be alike by luck

    def _likeness(self) -> float:
        """Cohen's kappa: near 0 in a shuffled file, and near 1 in a sorted one."""
        by_chance = sum((uses / 2) ** 2 for uses in self._uses.values()) / max(self._pairs, 1)
        possible = self._uses.total() / 2 - by_chance
        return (self._shared - by_chance) / possible if possible > 0 else 0.0
