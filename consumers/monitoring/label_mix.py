"""What a stream of label sets usually looks like, and how far a window of them is from that."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import Self

from msgspec import Struct

from streamml.evaluation.saved import TrainedLabels
from streamml.model.labels import LabelRules

_MEMORY = 10_000  # sets; past this, all counts are halved and the rarest labels forgotten
_UNSEEN = ""  # stands for all labels that the usual mix lacks; no label is empty
_UNSEEN_ALONE = 0.2  # but one that this share of a window has stands for itself
_CHANCE = 2.0  # standard deviations by which a label's count may exceed the expected one by luck

# A window has jumped when it passes any of these.
_SHIFT = 0.4  # the share of its labels that the usual mix does not explain
_EMPTY = 0.25  # the change in its share of empty sets
_SIZE_RATIO, _SIZE_CHANGE = 1.35, 0.3  # the change in labels a set, as a ratio and in labels


class Window(Struct, dict=True):
    """Label sets, each with its time."""

    sets: list[Sequence[str]] = []
    timestamps: list[int] = []

    def __len__(self) -> int:
        return len(self.sets)

    def __getitem__(self, rows: slice) -> "Window":
        return Window(self.sets[rows], self.timestamps[rows])

    def __add__(self, other: "Window") -> "Window":
        return Window(self.sets + other.sets, self.timestamps + other.timestamps)

    def extend(self, sets: Iterable[Sequence[str]], timestamps: Iterable[int]) -> None:
        """Only before any of its figures is asked for."""
        self.sets += sets
        self.timestamps += timestamps

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(chain.from_iterable(self.sets))

    @cached_property
    def empty(self) -> int:
        return len(self) - sum(map(bool, self.sets))

    @property
    def mean_size(self) -> float:
        return self.counts.total() / len(self)

    @property
    def empty_share(self) -> float:
        return self.empty / len(self)


class LabelMix(Struct):
    counts: dict[str, float] = {}
    sets: float = 0
    empty: float = 0
    labels: float = 0

    @classmethod
    def like(cls, trained: TrainedLabels) -> Self:
        """Labels that came once show how often a new one comes (Good and Turing)."""
        counts = {_UNSEEN: sum(count == 1 for count in trained.counts.values())} | trained.counts
        scale = min(_MEMORY / 2 / max(trained.sets, 1), 1)
        totals = trained.sets, trained.empty, trained.counts.total()
        return cls({label: count * scale for label, count in counts.items()}, *(total * scale for total in totals))

    def rename(self, rules: LabelRules) -> bool:
        """Follow a rebuild's label map. Returns whether that changed anything."""
        counts: defaultdict[str, float] = defaultdict(float)
        for label, count in self.counts.items():
            if (name := label if label == _UNSEEN else rules.final(label)) is None:
                self.labels -= count
            else:
                counts[name] += count
        changed, self.counts = counts != self.counts, dict(counts)
        return changed

    def absorb(self, window: Window) -> None:
        counts = self.counts
        if self.sets:
            counts[_UNSEEN] = counts.get(_UNSEEN, 0) + self._pooled(window)[_UNSEEN]
        for label, count in window.counts.items():
            counts[label] = counts.get(label, 0) + count
        self.sets += len(window)
        self.empty += window.empty
        self.labels += window.counts.total()
        if self.sets > _MEMORY:
            self.counts = {label: count / 2 for label, count in counts.items() if count >= 1}
            self.sets, self.empty, self.labels = self.sets / 2, self.empty / 2, self.labels / 2

    def share(self, label: str) -> float:
        """Of the sets, those that have this label."""
        return self.counts.get(label, 0) / max(self.sets, 1)

    def surplus(self, window: Window) -> dict[str, float]:
        """By how much each label is more frequent in the window than the usual mix and luck explain."""
        counts, scale = self.counts, window.counts.total() / max(self.labels, 1)
        surplus = {}
        for label, count in self._pooled(window).items():
            expected = counts.get(label, 0) * scale
            if count > 1 and (extra := count - expected - _CHANCE * math.sqrt(expected) - 1) > 0:
                surplus[label] = extra
        return surplus

    def shift(self, window: Window) -> float:
        """From 0 for the usual mix of labels to 1 for a wholly new one."""
        surplus = self.surplus(window)
        of_all = sum(surplus.values()) / max(window.counts.total(), len(window))
        of_one = max((extra for label, extra in surplus.items() if label != _UNSEEN), default=0) / len(window)
        return max(of_all, of_one)

    def jump(self, window: Window) -> str | None:
        """In words, how the window differs from the usual, if by much."""
        empty, size = self.empty / self.sets, self.labels / self.sets
        if abs(window.empty_share - empty) > _EMPTY:
            return f"{window.empty_share:.0%} are empty, against a usual {empty:.0%}"
        if self.shift(window) > _SHIFT:
            surplus = self.surplus(window)
            if (label := max(surplus, key=surplus.__getitem__)) == _UNSEEN:
                example = next(each for each, _ in window.counts.most_common() if each not in self.counts)
                share = self._pooled(window)[_UNSEEN] / window.counts.total()
                return f"{share:.0%} of their labels are new, such as {example!r}"
            share = window.counts[label] / len(window)
            return f"{share:.0%} have the label {label!r}, against a usual {self.share(label):.0%}"
        smaller, larger = sorted((size, window.mean_size))
        if larger > max(smaller * _SIZE_RATIO, smaller + _SIZE_CHANGE):
            return f"they have {window.mean_size:.1f} labels each, against a usual {size:.1f}"
        return None

    def span_like(self, odd: Window, rows: Window) -> tuple[int, int]:
        """The first and last timestamp of the run of rows most like the odd window, and least like the usual."""
        shares = {label: count / len(odd) for label, count in self._pooled(odd).items()}
        extra_labels = odd.mean_size - self.labels / self.sets

        def evidence(labels: Sequence[str]) -> float:
            """The log of the ratio of a set's chances, were labels to come as Poisson counts."""
            if not labels:
                return _log_ratio(odd.empty_share, self.empty / self.sets)
            known = (label if label in self.counts or label in shares else _UNSEEN for label in labels)
            of_labels = sum(_log_ratio(shares.get(label, 0), self.share(label)) for label in known)
            return of_labels - extra_labels

        best, span, total, first = -math.inf, (0, 0), 0.0, 0
        for timestamp, labels in sorted(zip(rows.timestamps, rows.sets, strict=True), key=lambda row: row[0]):
            if total <= 0:
                total, first = 0.0, timestamp
            total += evidence(labels)
            if total > best:
                best, span = total, (first, timestamp)
        return span

    def _pooled(self, window: Window) -> dict[str, int]:
        alone, known = _UNSEEN_ALONE * len(window), self.counts
        counts = {label: count for label, count in window.counts.items() if label in known or count >= alone}
        return counts | {_UNSEEN: window.counts.total() - sum(counts.values())}


def _log_ratio(share: float, usual: float) -> float:
    smoothing = 0.01  # a window's rarer labels are there or not by luck
    return math.log((share + smoothing) / (usual + smoothing))
