"""The live accuracy that a service's checkpoint carries."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

SAMPLE_TITLES = {
    "audit": "the random audit sample",
    "labelled": "documents that came with their labels",
    "feedback": "feedback that reviewers chose",
}


@dataclass
class SavedAccuracy:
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
