"""Watches a stream of label sets for a spell that is unlike the rest. It needs no model and no truth.

A model learns a wrong label within a few examples, and then agrees with it. So accuracy may even rise in such a spell,
and only the labels themselves give it away.
"""

from collections.abc import Iterable, Sequence
from typing import ClassVar

from msgspec import Struct, field

from consumers.monitoring.alerts import Alert, Alerts, Kind
from consumers.monitoring.label_mix import LabelMix, Window
from streamml.model.labels import LabelRules

_SETTLING = 3  # windows in the usual mix before anything can differ from it
_HELD = 2  # windows kept out of the usual mix for a while, since a spell may have begun in them
_SPELL = 2  # odd windows in a row that make a spell
_NEW_NORMAL = 50  # and that make a lasting change


class SpellWatch(Struct):
    """Of the whole sets that are learned. Subclasses watch other streams."""

    title: ClassVar[str] = "The label sets being learned"
    kind: ClassVar[Kind] = "labels"
    size: ClassVar[int] = 100  # sets in a window

    usual: LabelMix = field(default_factory=LabelMix)
    held: list[Window] = []  # the latest windows, oldest first
    last: Window = field(default_factory=Window)
    unfinished: Window = field(default_factory=Window)
    odd: int = 0  # how many in a row

    def add(self, sets: Iterable[Sequence[str]], timestamps: Iterable[int], alerts: Alerts) -> None:
        rows, size = self.unfinished, self.size
        rows.extend(sets, timestamps)
        if len(rows) >= size:
            *full, self.unfinished = (rows[start : start + size] for start in range(0, len(rows) + 1, size))
            for window in full:
                self._close(window, alerts)
            self.last = full[-1]

    def rename(self, rules: LabelRules, alerts: Alerts) -> None:
        if self.usual.rename(rules):
            self.held, self.unfinished, self.odd = [], Window(), 0
            alerts.end(self.title)

    def latest(self) -> Window:
        """The last full window, and the sets since."""
        return self.last + self.unfinished

    def _close(self, window: Window, alerts: Alerts) -> None:
        held = self.held
        if self.usual.sets < _SETTLING * self.size:
            self.usual.absorb(window)
            return
        held.append(window)
        if jump := self.usual.jump(window):
            self.odd += 1
            if self.odd == _SPELL:
                alerts.begin(Alert(self.kind, self.title, f"{self.title} changed: {jump}.", self._began()))
            elif _SPELL < self.odd < _NEW_NORMAL and min(window.timestamps) < min(held[-2].timestamps):
                alerts.backdate(self.title, self._began())  # another partition had it earlier
            elif self.odd == _NEW_NORMAL:
                alerts.end(self.title)
                self.usual, self.held, self.odd = LabelMix(), [], 0
            del held[: -_HELD - _SPELL]
        elif self.odd >= _SPELL:
            _, last = self.usual.span_like(held[-1 - _SPELL], sum(held, Window()))
            alerts.end(self.title, last + 1, max(window.timestamps))
            self.held, self.odd = [], 0
        else:
            self.odd = 0
            while len(held) > _HELD:
                self.usual.absorb(held.pop(0))

    def _began(self) -> int:
        """A spell's first and last windows may be partly usual, so the oddest one is the pattern."""
        oddest = max(self.held[-_SPELL:], key=lambda each: self.usual.shift(each) + each.empty_share)
        return self.usual.span_like(oddest, sum(self.held, Window()))[0]


class AdditionsWatch(SpellWatch):
    """They are watched apart, because people add the labels that the model misses, and those are the rarer ones."""

    title = "The additions being learned"
