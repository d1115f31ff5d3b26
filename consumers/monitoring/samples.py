"""The accuracy of served predictions, kept apart by how the documents came to be labelled."""

import time
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct, field

from consumers.monitoring.alerts import Alert, Alerts
from consumers.monitoring.falls import STATE_SIZE, find_falls
from streamml.evaluation import Accuracy
from streamml.evaluation.saved import SAMPLE_TITLES

_LABELS_REPORTED = 10_000
_DRIFTS_KEPT = 100
_ALERT_DOCUMENTS = 1000  # scored after a fall, by when the rolling figures show the new accuracy
_RECOVERY_DOCUMENTS, _RECOVERY_SLACK = 200, 0.03


class SampleAccuracy(Struct):
    name: str
    accuracy: Accuracy = field(default_factory=Accuracy)
    scored_at: float | None = None
    drift_count: int = 0
    drifts: list[int] = []  # the latest, by how many documents had been scored
    fell_from: float | None = None  # while the alert lasts
    detector: Annotated[tuple[float, ...], Meta(min_length=STATE_SIZE)] = (0.0,) * STATE_SIZE

    def watch(self, f1: np.ndarray, timestamps: np.ndarray, alerts: Alerts) -> None:
        """Take the F1 of the documents that `accuracy` has just scored, and the times of their labels."""
        self.scored_at, documents, detector = time.time(), self.accuracy.documents, np.array(self.detector)
        for row, began, before, since in find_falls(detector, f1, timestamps):
            self.drifts = [*self.drifts, documents - len(f1) + row + 1][-_DRIFTS_KEPT:]
            self.drift_count += 1
            self.fell_from = before
            finding = f"Accuracy on {SAMPLE_TITLES[self.name]} fell: the mean F1 went from {before:.2f} to {since:.2f}."
            alerts.begin(Alert("accuracy", self.name, finding, began))
        self.detector = tuple(detector.tolist())
        if self.fell_from is not None and (since_fall := documents - self.drifts[-1]) >= _RECOVERY_DOCUMENTS:
            recovered = self.accuracy.rolling(_RECOVERY_DOCUMENTS)["example_f1"] > self.fell_from - _RECOVERY_SLACK
            if recovered or since_fall >= _ALERT_DOCUMENTS:
                alerts.end(self.name)
                self.fell_from = None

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
        return {"source": self.name, **self.summary(), **details, "drifts": self.drifts}
