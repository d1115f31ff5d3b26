"""Figures of the predictions themselves, which need no labels."""

from collections import deque
from collections.abc import Mapping
from typing import Any

from consumers.monitoring.alerts import Alerts
from consumers.monitoring.label_mix import Window
from consumers.monitoring.spells import SpellWatch, Stream

_PREDICTIONS = Stream("predictions", "predictions", "The predictions", 500)
_LABELS_SHOWN = 10
_POINTS, _POINT_SECONDS = 360, 10.0
_CURVES = ("time", "tags_per_document", "empty_share")


class ServedTags:
    def __init__(self, saved: Mapping[str, Any], alerts: Alerts) -> None:
        self.watch = SpellWatch(_PREDICTIONS, saved.get("watch", {}), alerts)
        self._points = deque(saved.get("points", ()), maxlen=_POINTS)
        self._time: float = saved.get("time", 0)

    def add(self, sets: Window, now: float) -> None:
        self.watch.add(sets, now)
        self._time = now
        if (not self._points or now >= self._points[-1][0] + _POINT_SECONDS) and (latest := self.watch.latest()).sizes:
            self._points.append([now, round(latest.mean_size, 3), round(latest.empty_share, 3)])

    def report(self) -> dict[str, Any] | None:
        latest, usual = self.watch.latest(), self.watch.usual
        if not (documents := len(latest.sizes)):
            return None
        return {
            "time": self._time,
            "documents": documents,
            "tags_per_document": latest.mean_size,
            "empty_share": latest.empty_share,
            "label_shift": usual.shift(latest) if usual.sets else None,
            "mix": [
                {"label": label, "share": count / documents, "usual": usual.share(label) if usual.sets else None}
                for label, count in latest.counts.most_common(_LABELS_SHOWN)
            ],
            "history": {name: [point[place] for point in self._points] for place, name in enumerate(_CURVES)},
        }

    def as_dict(self) -> dict[str, Any]:
        return {"watch": self.watch.as_dict(), "points": list(self._points), "time": self._time}
