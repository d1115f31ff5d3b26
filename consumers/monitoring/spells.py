"""Watches a stream of label sets for a spell that is unlike the rest. It needs no model and no truth.

A model learns a wrong label within a few examples, and then agrees with it. So accuracy may even rise in such a spell,
and only the labels themselves give it away.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from consumers.monitoring.alerts import Alert, Alerts, Kind
from consumers.monitoring.label_mix import LabelMix, Window
from streamml.model.labels import LabelRules

_SETTLING = 3  # windows in the usual mix before anything can differ from it
_HELD = 2  # windows kept out of the usual mix for a while, since a spell may have begun in them
_SPELL = 2  # odd windows in a row that make a spell
_NEW_NORMAL = 50  # and that make a lasting change


class Stream(NamedTuple):
    name: str
    kind: Kind
    title: str
    window: int  # sets


class SpellWatch:
    def __init__(self, stream: Stream, saved: Mapping[str, Any], alerts: Alerts) -> None:
        self.stream, self._alerts = stream, alerts
        self.usual = LabelMix(**saved.get("usual", {}))
        self._held = [Window(*each) for each in saved.get("held", ())]  # the latest windows, oldest first
        self._last, self._open = Window(*saved.get("last", ())), Window(*saved.get("open", ()))
        self._odd: int = saved.get("odd", 0)  # how many in a row

    def add(self, sets: Window, now: float) -> None:
        full, self._open = (self._open + sets).split(self.stream.window)
        for window in full:
            self._close(window, now)
            self._last = window

    def rename(self, rules: LabelRules) -> None:
        if self.usual.rename(rules):
            self._held, self._open, self._odd = [], Window(), 0
            self._alerts.end(self.stream.name)

    def latest(self) -> Window:
        """The last full window, and the sets since."""
        return self._last + self._open

    def as_dict(self) -> dict[str, Any]:
        windows = self._last, self._open, *self._held
        last, unfinished, *held = ([each.labels, each.sizes, each.timestamps] for each in windows)
        usual = vars(self.usual) | {"counts": dict(self.usual.counts)}
        return {"usual": usual, "held": held, "last": last, "open": unfinished, "odd": self._odd}

    def _close(self, window: Window, now: float) -> None:
        stream, held = self.stream, self._held
        if self.usual.sets < _SETTLING * stream.window:
            self.usual.absorb(window)
            return
        held.append(window)
        if jump := self.usual.jump(window):
            self._odd += 1
            if self._odd == _SPELL:
                self._alerts.begin(
                    Alert(stream.kind, stream.name, f"{stream.title} changed: {jump}.", now, self._began())
                )
            elif _SPELL < self._odd < _NEW_NORMAL and min(window.timestamps) < min(held[-2].timestamps):
                self._alerts.backdate(stream.name, self._began())  # another partition had it earlier
            elif self._odd == _NEW_NORMAL:
                self._alerts.end(stream.name)
                self.usual, self._held, self._odd = LabelMix(), [], 0
            del held[: -_HELD - _SPELL]
        elif self._odd >= _SPELL:
            _, last = self.usual.span_like(held[-1 - _SPELL], sum(held, Window()))
            self._alerts.end(stream.name, last + 1, max(window.timestamps))
            self._held, self._odd = [], 0
        else:
            self._odd = 0
            while len(held) > _HELD:
                self.usual.absorb(held.pop(0))

    def _began(self) -> int:
        """A spell's first and last windows may be partly usual, so the oddest one is the pattern."""
        oddest = max(self._held[-_SPELL:], key=lambda each: self.usual.shift(each) + each.empty_share)
        return self.usual.span_like(oddest, sum(self._held, Window()))[0]
