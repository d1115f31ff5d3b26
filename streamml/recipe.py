"""A model's settings. With the examples that it learned, in order, they determine the model."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from typing import Any, Self, get_args

from streamml.errors import UserError
from streamml.stages import registry
from streamml.stages.contract import Decision, Objective, Ranker

DEFAULT_RANKER, DEFAULT_DECISION = "arow,dense-rdt", "shared"
SMALLEST_MEMORY_MB = 8


def rankers_named(names: str) -> tuple[Ranker, ...]:
    """The rankers in a list such as "mmp,rdt", with their default settings."""
    return tuple(registry.create("ranker", name) for name in names.split(","))


def decision_named(name: str) -> Decision:
    decision: Decision = registry.create("decision", name)
    return decision


@dataclass(frozen=True)
class Recipe:
    rankers: tuple[Ranker, ...]
    decision: Decision
    objective: Objective = "f1"
    seed: int = 0
    memory_mb: int = 1024
    label_map: Mapping[str, str | None] = field(default_factory=dict)
    allowed_labels: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if not self.rankers or not all(isinstance(ranker, Ranker) for ranker in self.rankers):
            raise UserError(f"expected one or more rankers, such as MMP(), not {self.rankers!r}")
        if not isinstance(self.decision, Decision):
            raise UserError(f"expected a decision, such as LORM(), not {self.decision!r}")
        for stage in (*self.rankers, self.decision):
            if "name" not in vars(type(stage)) or not is_dataclass(stage):  # or a saved model would load as another
                raise UserError(f"{type(stage).__name__} must be a dataclass with a `name` of its own")
        if self.decision.name == "count" and self.rankers[0].name not in ("rdt", "dense-rdt"):
            raise UserError("the decision count adds up probabilities, so the first ranker must be rdt")
        if self.objective not in get_args(Objective):
            raise UserError(f"unknown objective {self.objective!r}: choose from {', '.join(get_args(Objective))}")
        if not isinstance(self.seed, int) or not 0 <= self.seed < 1 << 63:
            raise UserError(f"the seed must be a whole number from 0, not {self.seed!r}")
        if not isinstance(self.memory_mb, int) or self.memory_mb < SMALLEST_MEMORY_MB:
            raise UserError(f"memory_mb must be a whole number from {SMALLEST_MEMORY_MB}, not {self.memory_mb!r}")
        if isinstance(self.allowed_labels, str):
            raise UserError("allowed_labels must be a list of labels, not one string")
        object.__setattr__(self, "label_map", dict(sorted(self.label_map.items())))
        if self.allowed_labels is not None:
            object.__setattr__(self, "allowed_labels", sorted(set(self.allowed_labels)))

    @classmethod
    def named(cls, ranker: str | None = None, decision: str | None = None, **settings: Any) -> Self:
        """A recipe from the names that the command line takes."""
        return cls(rankers_named(ranker or DEFAULT_RANKER), decision_named(decision or DEFAULT_DECISION), **settings)

    def as_dict(self) -> dict[str, Any]:
        settings = {setting.name: getattr(self, setting.name) for setting in fields(self)}
        return settings | {"rankers": list(map(_describe, self.rankers)), "decision": _describe(self.decision)}

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Self:
        rankers = tuple(registry.create("ranker", **ranker) for ranker in settings["rankers"])
        decision = registry.create("decision", **settings["decision"])
        return cls(**{**settings, "rankers": rankers, "decision": decision})

    def difference(self, other: "Recipe") -> str | None:
        """The first setting that differs, as in "decision is lorm, not tcrs"."""
        for ours, theirs in ((self._summary(), other._summary()), (self.as_dict(), other.as_dict())):
            for name in ours:
                if ours[name] != theirs[name]:
                    return f"{name} is {_show(ours[name])}, not {_show(theirs[name])}"
        return None

    def _summary(self) -> dict[str, Any]:
        return {"ranker": ",".join(ranker.name for ranker in self.rankers), "decision": self.decision.name}


def _describe(stage: Any) -> dict[str, Any]:
    return {"name": stage.name, **asdict(stage)}


def _show(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
