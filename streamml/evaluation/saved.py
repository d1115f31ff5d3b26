"""Figures that a model file carries for the service's monitoring."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, ClassVar, Self

from streamml.data.batch import Truth

_LABELS_KEPT = 10_000
SAMPLE_TITLES = {
    "audit": "the random audit sample",
    "labelled": "documents that came with their labels",
    "feedback": "feedback that reviewers chose",
}


@dataclass
class SavedAccuracy:
    """A checkpoint's headline accuracy."""

    section: ClassVar[str] = "live_accuracy"
    source: str  # the sample that it was measured on
    state: dict[str, Any]  # under "accuracy", what `Accuracy.from_dict` takes

    def as_dict(self) -> dict[str, Any]:
        return {"source": self.source, **self.state}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        """Format 1 mixed all samples, so its figures count as the least trustworthy."""
        state = dict(saved)
        return cls(state.pop("source", "feedback"), state)


@dataclass
class TrainedLabels:
    """How often a training file had each label, so that a service knows from its start what is usual."""

    section: ClassVar[str] = "trained_labels"
    sets: int = 0
    empty: int = 0
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, truths: Iterable[Truth]) -> None:
        sets = [truth for truth in truths if isinstance(truth, list)]
        self.sets += len(sets)
        self.empty += sets.count([])
        self.counts.update(chain.from_iterable(sets))

    def as_dict(self) -> dict[str, Any]:
        return {"sets": self.sets, "empty": self.empty, "counts": dict(self.counts.most_common(_LABELS_KEPT))}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        return cls(saved["sets"], saved["empty"], Counter(saved["counts"]))
