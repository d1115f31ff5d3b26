"""A group's model settings, and the model from which its journal starts."""

from collections.abc import Collection
from dataclasses import fields, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from consumers.errors import Halt
from consumers.journal.manifest import Manifest
from consumers.settings import GroupModelSettings, TopicSettings
from streamml.errors import UserError
from streamml.model import Model
from streamml.model.file import Snapshot, stored_fingerprint
from streamml.recipe import ADJUSTABLE, Recipe

# The fields of a recipe that a setting stands for, where that is not just the one of its name.
_RECIPE_FIELDS = {"ranker": ("rankers",), "preset": ("rankers", "decision"), "encoder": ("encoder", "encoder_digest")}
_NOT_LEARNED = ("allowed_labels", *(name for name in ADJUSTABLE if name != "encoder"))


class Header(NamedTuple):
    fingerprint: str
    snapshot: Snapshot  # without its arrays


def read_header(path: Path) -> Header:
    """A start asks often, and the file can be large, so it is read again only when it has changed."""
    found = path.stat() if path.exists() else None
    return _read_header(path, found and (found.st_ino, found.st_size, found.st_ctime_ns))


@lru_cache(4)
def _read_header(path: Path, _version: object) -> Header:
    return Header(stored_fingerprint(path), replace(Snapshot.read(path), arrays={}))


def first_manifest(topics: TopicSettings, settings: GroupModelSettings) -> Manifest:
    """For a group that has no journal yet."""
    inputs = topics.documents_topic, topics.feedback_topic
    return with_settings(
        Manifest(topics.group, *inputs, Recipe.named().as_dict(), None, topic=topics.journal), settings
    )


def with_settings(manifest: Manifest, settings: GroupModelSettings, reset: Collection[str] = ()) -> Manifest:
    """Change the model settings that were given, return those in `reset` to their defaults, and keep all others."""
    recipe = Recipe.from_dict(manifest.recipe)
    if "initial_model" in reset:
        manifest = replace(manifest, initial_model=None, initial_model_path=None)
    if path := settings.initial_model:
        header = read_header(path)
        description = header.snapshot.description
        fingerprint = header.fingerprint if description["learned"] else None
        if fingerprint is None or fingerprint != manifest.initial_model:
            trained = Recipe.from_dict(description["recipe"])
            kept = {name: value for name in _NOT_LEARNED if (value := getattr(recipe, name)) is not None}
            recipe = replace(trained, label_map={**trained.label_map, **recipe.label_map}, **kept)
        manifest = replace(manifest, initial_model=fingerprint, initial_model_path=fingerprint and str(path.absolute()))
    return replace(manifest, recipe=_changed(recipe, settings, reset).as_dict())


def _changed(recipe: Recipe, settings: GroupModelSettings, reset: Collection[str]) -> Recipe:
    names = {field for name in {*settings.model_fields_set, *reset} for field in _RECIPE_FIELDS.get(name, [name])}
    if "rankers" not in names:  # a decision may need the group's ranker
        settings = settings.model_copy(update={"ranker": ",".join(ranker.name for ranker in recipe.rankers)})
    given = settings.recipe()
    changes = {each.name: getattr(given, each.name) for each in fields(recipe) if each.name in names}
    if "label_map" not in reset:
        # The entries are settings one by one. `OLD=OLD` undoes an entry, and so does its reverse.
        kept = {old: new for old, new in recipe.label_map.items() if given.label_map.get(new or "") != old}
        changes["label_map"] = kept | dict(given.label_map)
    return replace(recipe, **changes)


def initial_file(manifest: Manifest, given: Path | None) -> Path | None:
    """The file of the group's initial model: the given one, or else the one where the group last saw it."""
    if manifest.initial_model is None:
        return None
    for path in map(Path, filter(None, [given, manifest.initial_model_path])):
        if path.is_file() and read_header(path).fingerprint == manifest.initial_model:
            return path
    place = f", which was {manifest.initial_model_path}" if manifest.initial_model_path else ""
    raise Halt(
        f"the group began from a trained model{place}, and no file with its fingerprint {manifest.initial_model} is "
        "at hand: name it in --initial-model"
    )


def first_model(manifest: Manifest, settings: GroupModelSettings) -> Model:
    """The model before it learns the journal: an empty one, or the initial one. The settings say where files are."""
    recipe = Recipe.from_dict(manifest.recipe)
    if settings.encoder and (own := settings.recipe()).encoder_digest == recipe.encoder_digest:
        recipe = replace(recipe, encoder=own.encoder)
    if (path := initial_file(manifest, settings.initial_model)) is None:
        return Model(recipe)
    snapshot = Snapshot.read(path)
    changeable = {name: getattr(recipe, name) for name in ("label_map", *_NOT_LEARNED)}
    if difference := replace(Recipe.from_dict(snapshot.description["recipe"]), **changeable).difference(recipe):
        raise UserError(
            f"{path} was trained with other settings: its {difference}. Train it again with these, or leave them out"
        )
    snapshot.description["recipe"] = recipe.as_dict()
    return Model.restore(snapshot, path)
