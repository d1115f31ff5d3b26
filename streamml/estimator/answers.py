"""Answers in river's forms, which have an entry for every label."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NoReturn

import numpy as np

from streamml.stages.calibration import STEPS


class Choices(dict[str, bool]):
    """Whether each label applies. One that the model has not met does not."""

    def __missing__(self, label: str) -> bool:
        return False


class Chances(dict[bool, float]):
    """`{False: q, True: p}`. Labels that are equally likely share one: a dict for each would cost more than tagging."""

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError("a label's probabilities are read-only: change a copy, made with dict(...)")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return Chances, (dict(self),)


@cache
def _all_chances() -> np.ndarray:
    return np.array([Chances({False: 1 - p, True: p}) for p in (np.arange(STEPS + 1) / STEPS).tolist()])


class Answers:
    """Makes them from a blank one, since copying a dict is quicker than filling one."""

    def __init__(self) -> None:
        self._blank: dict[str, Any] = {}

    def choices(self, labels: Sequence[str], chosen: Iterable[int]) -> Choices:
        if len(self._blank) != len(labels):
            self._blank = dict.fromkeys(labels, False)
        choices = Choices(self._blank)
        for label in chosen:
            choices[labels[label]] = True
        return choices

    def chances(self, labels: Sequence[str], probabilities: np.ndarray) -> dict[str, Chances]:
        if len(self._blank) != len(labels):
            self._blank = dict.fromkeys(labels, False)
        chances, steps = self._blank.copy(), np.rint(probabilities * STEPS).astype(np.intp)
        chances.update(zip(labels, _all_chances()[steps].tolist(), strict=True))
        return chances
