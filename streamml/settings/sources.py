"""Fills in a command's settings from flags, then variables, then a TOML file, then the defaults."""

import json
import re
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from streamml.errors import UserError
from streamml.settings.groups import Positional, Settings

PREFIX = "STREAMML_"
OWN_GROUP = "Options"  # of the settings that no titled group declares
CONFIG_VARIABLE = "STREAMML_CONFIG"
_NOT_SETTINGS = {CONFIG_VARIABLE, "STREAMML_DATA", "STREAMML_TEST_BOOTSTRAP"}
# Kubernetes sets these in every pod of a namespace that has a Service named streamml or streamml-something.
_SERVICE_LINK = re.compile(r"\w+_(SERVICE_(HOST|PORT\w*)=|PORT_\d+_(TCP|UDP|SCTP)\w*=|PORT=(tcp|udp|sctp)://)")

Chosen = TypeVar("Chosen", bound=Settings)
Catalogue = Callable[[], Mapping[str, type[Settings]]]
"""Gives every command's settings by command name. It is called only for a key that the command in hand lacks."""


@dataclass(frozen=True)
class Option:
    """One declared setting, as users see it."""

    key: str
    field: FieldInfo
    group: str

    @property
    def flag(self) -> str:
        return "--" + self.key.replace("_", "-")

    @property
    def variable(self) -> str:
        return PREFIX + self.key.upper()

    @property
    def positional(self) -> Positional | None:
        return next((mark for mark in self.field.metadata if isinstance(mark, Positional)), None)

    @property
    def kind(self) -> Any:
        """The type without its parameters: `bool`, `tuple`, `dict`, `Literal`, `Path`..."""
        return get_origin(self._type) or self._type

    @property
    def choices(self) -> tuple[Any, ...]:
        return get_args(self._type) if self.kind is Literal else ()

    @property
    def repeats(self) -> bool:
        return self.kind in (tuple, list, dict)

    @property
    def default(self) -> str | None:
        """The default as a user would type it, if there is one to show."""
        value = None if self.field.is_required() else self.field.get_default(call_default_factory=True)
        if value is None or value is False or (isinstance(value, Collection) and not value):
            return None
        if isinstance(value, tuple | list):
            return ",".join(map(str, value))
        return "true" if value is True else str(value)

    @property
    def _type(self) -> Any:
        annotation = self.field.annotation
        while get_origin(annotation) in (Annotated, Union, UnionType):
            annotation = next(part for part in get_args(annotation) if part is not NoneType)
        return annotation

    def parse(self, texts: list[str], place: str) -> Any:
        """Gather what was typed for a list (`a,b`) or a table (`a=b,c=d`). JSON serves where a comma is in the way."""
        if self.kind is dict:
            return {key: value for text in texts for key, value in _pairs(text, place)}
        return [item for text in texts for item in _items(text, place)]

    def typed(self, value: Any) -> list[str]:
        """The arguments that give this value: the reverse of parsing."""
        if self.kind is bool:
            return [self.flag if value else f"--no-{self.flag[2:]}"]
        if self.positional:
            return list(map(str, value)) if self.repeats else [str(value)]
        text = str(value)
        if self.repeats:
            value = {key: item or "" for key, item in value.items()} if self.kind is dict else list(value)
            text = ",".join(map("=".join, value.items()) if self.kind is dict else map(str, value))
            if any(re.search(r"[,=]|^[\s\[{]|\s$", str(word)) for word in _words(value)):
                text = json.dumps(value, ensure_ascii=False)
        return [f"{self.flag}={text}"] if text.startswith("-") else [self.flag, text]


def _words(value: list[Any] | dict[str, Any]) -> list[Any]:
    return [*value, *value.values()] if isinstance(value, dict) else value


class _Given(NamedTuple):
    value: Any
    place: str


def options_of(settings: type[Settings]) -> list[Option]:
    """The settings of a class, its own first and then each inherited group's."""
    groups = [base for base in settings.__mro__ if issubclass(base, Settings)]
    home = {key: base for base in groups for key in base.model_fields}
    titles = {group: group.model_config.get("title") for group in groups[1:]}
    return [
        Option(field.alias or key, field, titles.get(group) or OWN_GROUP)
        for group in groups
        for key, field in settings.model_fields.items()
        if home[key] is group
    ]


def suggestion(word: str, known: Collection[str]) -> str:
    close = get_close_matches(word, known, n=1)
    return f"; did you mean {close[0]}?" if close else ""


def resolve(
    settings: type[Chosen],
    command: str,
    flags: Mapping[str, Any],
    environment: Mapping[str, str],
    config: Path | None,
    catalogue: Catalogue,
) -> Chosen:
    """Validate a command's settings. An error names the flag, variable or key that is wrong, never a value."""
    options = {option.key: option for option in options_of(settings)}
    named = {key: option for key, option in options.items() if not option.positional}
    given = dict(_from_file(config, command, named, catalogue)) if config else {}
    given.update(_from_environment(environment, named, catalogue))
    for key, value in flags.items():
        place = _as_typed(options[key])
        is_list = options[key].repeats and not options[key].positional  # a comma in an argument separates nothing
        given[key] = _Given(options[key].parse(value, place) if is_list else value, place)

    values = {
        key: options[key].parse([value], place) if options[key].repeats and isinstance(value, str) else value
        for key, (value, place) in given.items()
    }
    try:
        return settings.model_validate(values)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
        if not problem["loc"]:
            raise UserError(reason) from None
        key = str(problem["loc"][0])
        place = given[key].place if key in given else _as_typed(options[key])
        raise UserError(f"{place} is required" if problem["type"] == "missing" else f"{place}: {reason}") from None


def _as_typed(option: Option) -> str:
    return option.positional.metavar if option.positional else option.flag


def _keys(*commands: type[Settings]) -> set[str]:
    return {option.key for settings in commands for option in options_of(settings) if not option.positional}


def _from_environment(
    environment: Mapping[str, str], own: Collection[str], catalogue: Catalogue
) -> Iterator[tuple[str, _Given]]:
    for name, value in environment.items():
        if not name.startswith(PREFIX) or name in _NOT_SETTINGS or _SERVICE_LINK.match(f"{name}={value}"):
            continue
        key = name.removeprefix(PREFIX).lower()
        if key not in own and key not in (known := _keys(*catalogue().values())):
            raise UserError(f"unknown variable {name}{suggestion(name, [PREFIX + key.upper() for key in known])}")
        if key in own and value:  # Compose passes an unset variable on as an empty one
            yield key, _Given(value, name)


def _from_file(path: Path, command: str, own: Collection[str], catalogue: Catalogue) -> Iterator[tuple[str, _Given]]:
    """Top-level keys go to every command that has them, and a `[command]` table overrides them for one."""
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is not TOML in UTF-8: {error}") from None

    def entries(table: Mapping[str, Any], known: Collection[str], where: str) -> Iterator[tuple[str, _Given]]:
        for written, value in table.items():
            key = written.replace("-", "_")
            if key not in known:
                raise UserError(f"unknown key {written} in {where}{suggestion(key, [*known, *commands])}")
            if key in own:
                yield key, _Given(value, f"{written} in {where}")

    commands = catalogue()
    tables = {name: document.pop(name) for name in commands if isinstance(document.get(name), dict)}
    yield from entries(document, _keys(*commands.values()), str(path))
    for name, table in tables.items():
        checked = list(entries(table, _keys(commands[name]), f"[{name}] of {path}"))
        if name == command:
            yield from checked


def _items(text: str, place: str) -> list[Any]:
    if text.startswith("["):
        return list(_json(text, place))
    return [item.strip() for item in text.split(",") if item.strip()]


def _pairs(text: str, place: str) -> Iterator[tuple[str, Any]]:
    if text.startswith("{"):
        yield from _json(text, place).items()
        return
    for pair in re.split(r",(?=[^,=]+=)", text):
        key, equals, value = pair.partition("=")
        if not equals:
            raise UserError(f"{place}: should be KEY=VALUE")
        yield key.strip(), value.strip()


def _json(text: str, place: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise UserError(f"{place} begins like JSON but is not: {error}") from None
