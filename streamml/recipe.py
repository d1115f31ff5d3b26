"""A model's settings. With the examples that it learned, in order, they determine the model."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, is_dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np

from streamml.encoders.files import STATIC, locate
from streamml.errors import UserError
from streamml.stages import registry
from streamml.stages.contract import Decision, Objective, Ranker
from streamml.taxonomy import Label, to_labels

DEFAULT_RANKER, DEFAULT_DECISION = "arow,dense-rdt", "shared"
SMALLEST_MEMORY_MB = 8
ADJUSTABLE = ("encoder", "min_labels", "max_labels", "top_k", "min_precision")
"""The settings that may be given anew when a trained model is loaded. The encoder may only have moved."""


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
    taxonomy: Sequence[Label] | None = None  # or any `TaxonomyLike`, which is then read
    encoder: str | None = field(default=None, compare=False)  # where it is; the digest says which it is
    encoder_digest: str | None = None
    embedding_field: str | None = None
    min_labels: int | None = None
    max_labels: int | None = None
    top_k: int | None = None
    min_precision: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.generic):  # as a grid of settings from NumPy or pandas gives
                object.__setattr__(self, name, value.item())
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
        if self.taxonomy is not None:
            object.__setattr__(self, "taxonomy", to_labels(self.taxonomy))
        self._check_rules()
        self._identify_encoder()

    def _check_rules(self) -> None:
        for setting, least in (("min_labels", 0), ("max_labels", 1), ("top_k", 1)):
            value = getattr(self, setting)
            if value is not None and (not isinstance(value, int) or value < least):
                raise UserError(f"{setting} must be a whole number from {least}, not {value!r}")
        if self.min_labels and self.max_labels and self.min_labels > self.max_labels:
            raise UserError(f"min_labels is {self.min_labels}, which is more than max_labels, {self.max_labels}")
        precision = self.min_precision
        if precision is not None and not (isinstance(precision, float) and 0 < precision < 1):
            raise UserError(f"min_precision must be a number between 0 and 1, such as 0.95, not {precision!r}")

    def check_min_labels(self, known: int) -> None:
        """Refuse a bound above the allowed labels or, with a taxonomy, above the labels that the model knows."""
        if self.allowed_labels is not None and len(self.allowed_labels) < (self.min_labels or 0):
            raise UserError(f"--min-labels is {self.min_labels}, but --allowed-labels has {len(self.allowed_labels)}")
        if self.taxonomy and known < (self.min_labels or 0):
            raise UserError(f"--min-labels is {self.min_labels}, but the model has only {known} labels")

    def _identify_encoder(self) -> None:
        if self.encoder is None:
            return
        if not isinstance(self.encoder, str | os.PathLike):
            raise UserError(
                f"the encoder is `{STATIC}`, a folder or a name on the Hugging Face hub, not {self.encoder!r}"
            )
        source = os.fspath(self.encoder)
        if source != STATIC and Path(source).is_dir():
            source = str(Path(source).absolute())
        object.__setattr__(self, "encoder", source)
        object.__setattr__(self, "encoder_digest", self.encoder_digest or locate(source).digest)

    @property
    def has_meaning(self) -> bool:
        return bool(self.encoder or self.embedding_field)

    @property
    def vector_source(self) -> str | None:
        """Vectors from one source can be compared with each other."""
        return self.encoder_digest or (self.embedding_field and f"field {self.embedding_field}")

    def adjusted(self, **changes: Any) -> Self:
        """A trained model's recipe with other `ADJUSTABLE` settings. A change to None is no change."""
        if fixed := sorted(changes.keys() - ADJUSTABLE):
            raise UserError(f"a trained model keeps its {fixed[0]}: only {', '.join(ADJUSTABLE)} can be given anew")
        if changes.get("encoder") and not self.encoder:
            raise UserError("the model was trained without an encoder, so it cannot use one")
        return replace(self, **{name: value for name, value in changes.items() if value is not None})

    @classmethod
    def named(cls, ranker: str | None = None, decision: str | None = None, **settings: Any) -> Self:
        """A recipe from the names that the command line takes."""
        return cls(rankers_named(ranker or DEFAULT_RANKER), decision_named(decision or DEFAULT_DECISION), **settings)

    def as_dict(self) -> dict[str, Any]:
        """JSON values. The settings from `taxonomy` on are left out unless they are set."""
        names = [setting.name for setting in fields(self)]
        unset = {name for name in names[names.index("taxonomy") :] if getattr(self, name) is None}
        settings = {name: getattr(self, name) for name in names if name not in unset}
        if self.taxonomy:
            settings["taxonomy"] = list(map(list, self.taxonomy))
        return settings | {"rankers": list(map(_describe, self.rankers)), "decision": _describe(self.decision)}

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Self:
        rankers = tuple(registry.create("ranker", **ranker) for ranker in settings["rankers"])
        decision = registry.create("decision", **settings["decision"])
        return cls(**{**settings, "rankers": rankers, "decision": decision})

    def difference(self, other: "Recipe") -> str | None:
        """The first setting that differs, as in "decision is lorm, not tcrs"."""
        if self.encoder_digest != other.encoder_digest:
            return f"encoder is {self._name_encoder()}, not {other._name_encoder()}"
        for own, given in zip_longest(self.taxonomy or (), other.taxonomy or ()):
            if own != given:
                return f"taxonomy has {_show_label(own)}, not {_show_label(given)}"
        for ours, theirs in ((self._summary(), other._summary()), (self.as_dict(), other.as_dict())):
            for name in ours | theirs:
                if ours.get(name) != theirs.get(name) and name != "encoder":
                    return f"{name} is {_show(ours.get(name))}, not {_show(theirs.get(name))}"
        return None

    def _name_encoder(self) -> str:
        return f"{self.encoder} ({self.encoder_digest})" if self.encoder else "none"

    def _summary(self) -> dict[str, Any]:
        return {"ranker": ",".join(ranker.name for ranker in self.rankers), "decision": self.decision.name}


def _describe(stage: Any) -> dict[str, Any]:
    return {"name": stage.name, **asdict(stage)}


def _show_label(label: Label | None) -> str:
    return _show({column: cell for column, cell in label._asdict().items() if cell}) if label else "no more labels"


def _show(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
