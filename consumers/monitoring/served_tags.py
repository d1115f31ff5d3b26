"""Figures of the predictions themselves, which need no labels."""

import time
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import field

from consumers.monitoring.alerts import Alerts
from consumers.monitoring.spells import SpellWatch

_LABELS_SHOWN = 10
_POINTS, _POINT_SECONDS = 360, 10.0
_CURVES = ("time", "tags_per_document", "empty_share")


class ServedTags(SpellWatch):
    title, kind, size = "The predictions", "predictions", 500

    points: list[tuple[float, float, float]] = field(default_factory=list)
    changed_at: float = 0

    def add(self, sets: Iterable[Sequence[str]], timestamps: Iterable[int], alerts: Alerts) -> None:
        super().add(sets, timestamps, alerts)
        self.changed_at = now = time.time()
        if (not self.points or now >= self.points[-1][0] + _POINT_SECONDS) and (latest := self.latest()):
            self.points = [*self.points, (now, round(latest.mean_size, 3), round(latest.empty_share, 3))][-_POINTS:]

    def report(self) -> dict[str, Any] | None:
        latest, usual = self.latest(), self.usual
        if not latest:
            return None
        return {
            "time": self.changed_at,
            "documents": len(latest),
            "tags_per_document": latest.mean_size,
            "empty_share": latest.empty_share,
            "label_shift": usual.shift(latest) if usual.sets else None,
            "mix": [
                {"label": label, "share": count / len(latest), "usual": usual.share(label) if usual.sets else None}
                for label, count in latest.counts.most_common(_LABELS_SHOWN)
            ],
            "history": {name: [point[place] for point in self.points] for place, name in enumerate(_CURVES)},
        }
