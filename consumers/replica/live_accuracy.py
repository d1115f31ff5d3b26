"""How good the served predictions have been, and where that changed."""

from collections import deque
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from river.drift import ADWIN

from streamml.evaluation import Accuracy

_LABELS_REPORTED = 10_000


class LiveAccuracy:
    section: ClassVar[str] = "live_accuracy"

    def __init__(self, saved: Mapping[str, Any]) -> None:
        self.accuracy = Accuracy.from_dict(saved["accuracy"]) if "accuracy" in saved else Accuracy()
        self.drifts: deque[int] = deque(saved.get("drifts", ()), maxlen=100)  # by how many documents had been scored
        self.drift_count: int = saved.get("drift_count", 0)
        self._detector = ADWIN(clock=128)

    def watch(self, f1: np.ndarray) -> None:
        """Take the F1 of the rows just scored. Only a fall is drift: a model that is learning rises all the time."""
        detector = self._detector
        before = detector.estimation
        for row, value in enumerate(f1.tolist(), self.accuracy.documents - len(f1) + 1):
            detector.update(value)
            if detector.drift_detected:
                if detector.estimation < before:
                    self.drifts.append(row)
                    self.drift_count += 1
                before = detector.estimation

    def as_dict(self) -> dict[str, Any]:
        return {"accuracy": self.accuracy.as_dict(), "drifts": list(self.drifts), "drift_count": self.drift_count}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        return cls(saved)

    def report(self) -> dict[str, Any]:
        accuracy = self.accuracy
        return {
            "cumulative": accuracy.cumulative(),
            "rolling": accuracy.rolling(),
            "per_label": accuracy.per_label(_LABELS_REPORTED),
            "history": accuracy.history(),
            "drifts": list(self.drifts),
            "drift_count": self.drift_count,
        }
