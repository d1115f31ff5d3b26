"""The files of settings that `compare` is given. Any command's file will do, the service's too."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from streamml.cli.app import catalogue
from streamml.cli.commands.inputs import STDIN
from streamml.cli.commands.settings import CompareSettings, RunSettings
from streamml.errors import UserError
from streamml.settings.groups import FileSettings
from streamml.settings.sources import resolve

_TABLES = ("serve", "train", "evaluate", "compare")  # each overrides those before it
_SAME_ROWS = ("warm", "window", "skip_bad_rows")


class Variant(NamedTuple):
    name: str
    settings: RunSettings

    @property
    def reading(self) -> dict[str, Any]:
        return {key: getattr(self.settings, key) for key in FileSettings.model_fields}


class _InFile(RunSettings):
    initial_model: Path | None = None  # the service's name for `model`


def variants_of(settings: CompareSettings) -> list[Variant]:
    """What differs between the files holds. Where they agree or are silent, the command's own settings come first."""
    own = {key: getattr(settings, key) for key in settings.model_fields_set.intersection(RunSettings.model_fields)}
    files = list(map(_read, settings.variants))
    agreed = {key: value for key, value in files[0].items() if all(file.get(key) == value for file in files)}
    if settings.file == STDIN:  # the service's fields are those of its topic, and not those of its export
        agreed = {key: value for key, value in agreed.items() if key not in FileSettings.model_fields}
    variants = []
    for name, file in zip(_names(settings.variants), files, strict=True):
        differing = {key: value for key, value in file.items() if any(other.get(key) != value for other in files)}
        variants.append(Variant(name, RunSettings.model_construct(**(agreed | own | differing))))
    for key in _SAME_ROWS:
        if len({getattr(variant.settings, key) for variant in variants}) > 1:
            raise UserError(f"the files of settings differ in {key}, so they would be scored on different rows")
    return variants


def _read(path: Path) -> dict[str, Any]:
    def given(table: str) -> dict[str, Any]:
        settings = resolve(_InFile, table, {}, {}, path, catalogue)
        return {key: getattr(settings, key) for key in settings.model_fields_set}

    values = top = given("")
    for table in _TABLES:
        values = values | {key: value for key, value in given(table).items() if key not in top or top[key] != value}
    if initial_model := values.pop("initial_model", None):
        values.setdefault("model", initial_model)
    return values


def _names(paths: Sequence[Path]) -> list[str]:
    """As short as tells them apart."""
    for parts in range(1, max(len(path.parts) for path in paths) + 1):
        names = [str(Path(*path.parts[-parts:])) for path in paths]
        if len(set(names)) == len(set(paths)):
            break
    return names
