"""The accuracy of served predictions, kept apart by how the documents came to be labelled."""

from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from consumers.monitoring.alerts import Alert, Alerts
from consumers.monitoring.falls import FallDetector
from streamml.evaluation import Accuracy
from streamml.evaluation.saved import SAMPLE_TITLES

_LABELS_REPORTED = 10_000
_DRIFTS_KEPT = 100
_ALERT_DOCUMENTS = 1000  # scored after a fall, by when the rolling figures show the new accuracy
_RECOVERY_DOCUMENTS, _RECOVERY_SLACK = 200, 0.03


class SampleAccuracy:
    def __init__(self, name: str, saved: Mapping[str, Any], alerts: Alerts) -> None:
        self.name, self._alerts = name, alerts
        self.accuracy = Accuracy.from_dict(saved["accuracy"]) if "accuracy" in saved else Accuracy()
        self.scored_at: float | None = saved.get("scored_at")
        self.drift_count: int = saved.get("drift_count", 0)
        self._drifts = deque(saved.get("drifts", ()), maxlen=_DRIFTS_KEPT)  # by how many documents had been scored
        self._fell_from: float | None = saved.get("fell_from")  # while the alert lasts
        self._detector = FallDetector(saved.get("detector"))

    def watch(self, f1: np.ndarray, timestamps: np.ndarray, now: float) -> None:
        """Take the F1 of the documents that `accuracy` has just scored, and the times of their labels."""
        self.scored_at, documents = now, self.accuracy.documents
        for row, began, before, since in self._detector.falls(f1, timestamps):
            self._drifts.append(documents - len(f1) + row + 1)
            self.drift_count += 1
            self._fell_from = before
            finding = f"Accuracy on {SAMPLE_TITLES[self.name]} fell: the mean F1 went from {before:.2f} to {since:.2f}."
            self._alerts.begin(Alert("accuracy", self.name, finding, now, began))
        if self._fell_from is not None and (since_fall := documents - self._drifts[-1]) >= _RECOVERY_DOCUMENTS:
            recovered = self.accuracy.rolling(_RECOVERY_DOCUMENTS)["example_f1"] > self._fell_from - _RECOVERY_SLACK
            if recovered or since_fall >= _ALERT_DOCUMENTS:
                self._alerts.end(self.name)
                self._fell_from = None

    def summary(self) -> dict[str, Any]:
        """What reviewers chose gets no interval, which would promise that the truth lies inside."""
        accuracy = self.accuracy
        return {
            "title": SAMPLE_TITLES[self.name],
            "cumulative": accuracy.cumulative() | accuracy.tallies(),
            "rolling": accuracy.rolling() | {"interval": None if self.name == "feedback" else accuracy.interval()},
            "scored_at": self.scored_at,
        }

    def report(self) -> dict[str, Any]:
        details = {"per_label": self.accuracy.per_label(_LABELS_REPORTED), "history": self.accuracy.history()}
        return {"source": self.name, **self.summary(), **details, "drifts": list(self._drifts)}

    def as_dict(self) -> dict[str, Any]:
        return {
            "accuracy": self.accuracy.as_dict(),
            "scored_at": self.scored_at,
            "drift_count": self.drift_count,
            "drifts": list(self._drifts),
            "fell_from": self._fell_from,
            "detector": self._detector.state.tolist(),
        }
