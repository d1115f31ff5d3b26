"""The journal's first record, which holds every worker of a group to one model."""

import uuid
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from consumers.errors import Halt
from consumers.migrations import Json, migrate, stamp
from consumers.settings import GroupModelSettings, TopicSettings
from streamml.errors import UserError
from streamml.model import Model
from streamml.model.file import stored_fingerprint
from streamml.recipe import Recipe
from streamml.settings.groups import ModelSettings


@dataclass(frozen=True)
class Manifest:
    group: str
    documents_topic: str
    feedback_topic: str
    recipe: dict[str, Any]
    initial_model: str | None  # the fingerprint of its file as stored, which no migration changes
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    ancestors: list[str] = field(default_factory=list)  # the ids of the journals that it was rebuilt from

    @classmethod
    def propose(cls, settings: TopicSettings, model: Model, file: Path | None) -> Self:
        """For a group that starts from this model, which was read from this file if it has learned anything."""
        initial_model = stored_fingerprint(file) if file and model.learned else None
        topics = settings.documents_topic, settings.feedback_topic
        return cls(settings.group, *topics, model.recipe.as_dict(), initial_model)

    def as_dict(self) -> Json:
        return stamp(asdict(self))

    @classmethod
    def from_dict(cls, saved: Json) -> Self:
        return cls(**migrate("manifest", saved, [each.name for each in fields(cls)]))

    def succeeding(self, old: "Manifest") -> Self:
        return replace(self, ancestors=[*old.ancestors, old.id])

    def input_difference(self, other: "Manifest") -> str | None:
        for name in ("documents_topic", "feedback_topic"):
            if getattr(self, name) != getattr(other, name):
                return f"{name} is {getattr(self, name)}, not {getattr(other, name)}"
        return None

    def model_difference(self, other: "Manifest") -> str | None:
        if difference := Recipe.from_dict(self.recipe).difference(Recipe.from_dict(other.recipe)):
            return difference
        if self.initial_model != other.initial_model:
            return f"initial_model is {self.initial_model or 'unset'}, not {other.initial_model or 'unset'}"
        return None

    def admit(self, proposal: "Manifest", holder: str) -> None:
        """Refuse a worker whose settings are not these, which `holder` was made with."""
        other_group = f"group is {self.group}, not {proposal.group}" if self.group != proposal.group else None
        if difference := other_group or self.input_difference(proposal) or self.model_difference(proposal):
            raise Halt(
                f"{holder} was made with other settings: its {difference}. "
                "Use the same, or change them with `streamml rebuild`"
            )


def first_model(settings: GroupModelSettings) -> Model:
    """The model before any journal: an empty one, or the initial one, whose settings serve unless some are given."""
    if settings.initial_model is None:
        return Model(settings.recipe())
    model = Model.load(settings.initial_model)
    given = settings.model_fields_set & ModelSettings.model_fields.keys()
    if given and (difference := model.recipe.difference(settings.recipe())):
        raise UserError(
            f"{settings.initial_model} was trained with other settings: its {difference}. "
            "Give no model settings, or train it again with these"
        )
    return model
