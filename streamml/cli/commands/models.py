"""The model that a command starts from."""

from dataclasses import replace
from pathlib import Path

from streamml.cli.commands.inputs import model_file
from streamml.errors import UserError
from streamml.model import Model
from streamml.model.file import Snapshot
from streamml.readers import Usage
from streamml.recipe import ADJUSTABLE
from streamml.settings.groups import EmbeddingSettings, ModelSettings

# The fields of a recipe that shaped what a model learned, and the settings that give each.
_LEARNED = {
    "rankers": ("ranker", "preset"),
    "decision": ("decision", "preset"),
    **{name: (name,) for name in ("objective", "seed", "memory_mb", "taxonomy")},
}


def saved_model(path: Path, settings: EmbeddingSettings) -> tuple[Model, Usage]:
    """A saved model under the rules that are given, with what its training file used."""
    snapshot = Snapshot.read(model_file(path))
    if isinstance(settings, ModelSettings):
        recipe = snapshot.description["recipe"]
        recipe["label_map"] |= settings.label_map
        recipe["allowed_labels"] = settings.allowed_labels or recipe["allowed_labels"]
    model = Model.restore(snapshot, path, **settings.model_dump(include=set(ADJUSTABLE)))
    if settings.embedding_field and not model.recipe.has_meaning:
        raise UserError(f"{path} was trained without embeddings, so it cannot use --embedding-field")
    model.embed([])  # a missing encoder shows before any row is read
    usage = snapshot.get(Usage) or Usage()
    if model.recipe.embedding_field:
        usage.fields["embedding_field"] = model.recipe.embedding_field
    return model, usage


def starting_model(path: Path | None, settings: ModelSettings) -> tuple[Model, Usage | None]:
    """A new model, or a saved one with what its training file used. Only its rules can be changed."""
    if path is None:
        return Model(settings.recipe()), None
    model, usage = saved_model(path, settings)
    given, wanted = settings.model_fields_set, settings.recipe()
    changes = {field: getattr(wanted, field) for field, flags in _LEARNED.items() if not given.isdisjoint(flags)}
    if difference := model.recipe.difference(replace(model.recipe, **changes)):
        raise UserError(f"{path} keeps the settings that it was trained with, and its {difference}")
    return model, usage
