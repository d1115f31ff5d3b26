"""What `evaluate` and `compare` add to a run's figures: how they were made, and how to make them again."""

import shlex
from pathlib import Path
from typing import Any

from streamml.cli.commands.inputs import Input
from streamml.cli.commands.settings import ResultSettings, RunSettings
from streamml.errors import UserError
from streamml.recipe import Recipe
from streamml.report.page import encoder_name
from streamml.settings.groups import LogSettings, Settings
from streamml.settings.sources import options_of

_SAME_FIGURES = {*ResultSettings.model_fields, *LogSettings.model_fields, "predictions", "per_label"}


def checked(results: dict[str, Any], scored: Input, settings: RunSettings) -> dict[str, Any]:
    if not results["documents"]:
        rows = f"row after --warm {settings.warm}" if settings.warm else "row"
        raise UserError(f"{scored.name} has no {rows} whose labels are all known, so there is nothing to score")
    if not results["labels"]:
        raise UserError(f"--label-map and --allowed-labels leave none of the labels in {scored.name}")
    return results


def described(data: Input, settings: RunSettings, recipe: Recipe, **protocol: Any) -> dict[str, Any]:
    """The `settings` of the results. The protocol is prequential unless one is given."""
    return {
        "file": data.name,
        "read_as": data.dataset.description,
        **({"empty_labels": settings.empty_labels} if settings.empty_labels else {}),
        **(protocol or {"protocol": "prequential", **settings.protocol()}),
        **({"started_from": str(settings.model)} if settings.model else {}),
        "model": recipe.as_dict(),
    }


def command_line(command: str, settings: Settings) -> str:
    """A command that repeats a run, wherever its settings came from, in a folder that holds its files."""
    names = {field.alias or name: name for name, field in type(settings).model_fields.items()}
    words = ["streamml", command]
    for option in sorted(options_of(type(settings)), key=lambda option: not option.positional):
        if (name := names[option.key]) in settings.model_fields_set - _SAME_FIGURES:
            value = getattr(settings, name)
            words += option.typed(encoder_name(value) if name == "encoder" else _without_folders(value))
    return shlex.join(words)


def _without_folders(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_without_folders, value))
    return value.name if isinstance(value, Path) else value
