"""The journal's first record, which holds every worker of a group to one model."""

import uuid
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self

from consumers.migrations import Json, migrate, stamp
from streamml.recipe import Recipe

INPUTS = "group", "documents_topic", "feedback_topic"  # the settings that say what a journal was read from


def _new_id() -> str:
    return uuid.uuid4().hex


@dataclass(frozen=True)
class Manifest:
    group: str
    documents_topic: str
    feedback_topic: str
    recipe: dict[str, Any]
    initial_model: str | None  # the fingerprint of its file as stored, which no migration changes
    id: str = field(default_factory=_new_id)
    topic: str | None = None
    initial_model_path: str | None = None  # where that file was last seen
    ancestors: list[str] = field(default_factory=list)  # the ids of the journals that it was rebuilt from
    ancestor_topics: list[str] = field(default_factory=list)
    restarted_input: bool = False  # its rebuild began the input topics afresh

    @property
    def model_id(self) -> str:
        return self.id[:8]

    def as_dict(self) -> Json:
        optional = {each.name for each in fields(self) if each.default in (None, False)}
        return stamp({key: value for key, value in asdict(self).items() if value or key not in optional})

    @classmethod
    def from_dict(cls, saved: Json) -> Self:
        return cls(**migrate("manifest", saved, [each.name for each in fields(cls)]))

    def rebuilt(self, old_topic: str, topic: str, *, restarted_input: bool) -> Self:
        """The manifest of a journal that replaces the one with this id."""
        lineage: Json = {"ancestors": [*self.ancestors, self.id], "ancestor_topics": [*self.ancestor_topics, old_topic]}
        return replace(self, id=_new_id(), topic=topic, restarted_input=restarted_input, **lineage)

    def continues(self, old: "Manifest") -> bool:
        """Whether a running worker can go straight on from that journal to this one."""
        return old.id in self.ancestors and not self.restarted_input and not self.input_difference(old)

    def input_difference(self, other: "Manifest") -> str | None:
        for name in INPUTS:
            if getattr(self, name) != getattr(other, name):
                return f"{name} is {getattr(self, name)}, not {getattr(other, name)}"
        return None

    def model_difference(self, other: "Manifest") -> str | None:
        if self.initial_model != other.initial_model:
            return f"initial_model is {self.initial_model or 'unset'}, not {other.initial_model or 'unset'}"
        return Recipe.from_dict(self.recipe).difference(Recipe.from_dict(other.recipe))
