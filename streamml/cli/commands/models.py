"""The model that a measurement starts from."""

from pathlib import Path

from streamml.cli.commands.inputs import model_file
from streamml.errors import UserError
from streamml.model import Model
from streamml.model.file import Snapshot
from streamml.readers import Usage
from streamml.settings.groups import ModelSettings


def starting_model(path: Path | None, settings: ModelSettings) -> tuple[Model, Usage | None]:
    """A new model, or a saved one with what its training file used. A saved one keeps the settings that it has."""
    if path is None:
        return Model(settings.recipe()), None
    snapshot = Snapshot.read(model_file(path))
    model = Model.restore(snapshot)
    given = settings.model_fields_set.intersection(ModelSettings.model_fields)
    if given and (difference := model.recipe.difference(settings.recipe())):
        raise UserError(f"{path} keeps the settings that it was trained with, and its {difference}")
    return model, Usage.from_dict(snapshot.extra)
