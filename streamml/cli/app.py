"""The `streamml` command: finds the subcommand, fills in its settings, and turns a user's mistake into one line."""

import argparse
import atexit
import errno
import gc
import os
import signal
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points, version
from io import TextIOWrapper
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NoReturn

from streamml.errors import UserError
from streamml.settings.groups import LogSettings, Settings
from streamml.settings.logs import configure_logging, printable
from streamml.settings.sources import CONFIG_VARIABLE, OWN_GROUP, Option, options_of, resolve, suggestion

# At Python's default, each batch of rows sets off collections that find nothing and cost as much as parsing it.
_ALLOCATIONS_PER_COLLECTION = 100_000
_METAVARS = {int: "N", float: "X", Path: "PATH", dict: "KEY=VALUE", tuple: "A,B", list: "A,B"}


@dataclass(frozen=True)
class Command:
    """A subcommand. The entry-point group `streamml.commands` names lists of them."""

    name: str
    help: str
    settings: type[Settings]
    run: str  # "module:function", imported only to run it; takes the settings, and returns None or an exit status


def main(arguments: Sequence[str] | None = None) -> int:
    _stand_in_for_closed_streams()
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may not fit the terminal's encoding
    try:
        status = _dispatch(list(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        _flush_or_drop_output()
        return 141  # as if ended by SIGPIPE
    except UserError as error:
        return _refuse(str(error))
    except MemoryError:
        return _refuse("out of memory: give the process more, or lower --memory-mb")
    except OSError as error:
        _flush_or_drop_output()
        if error.errno == errno.EBADF and sys.__stdout__ is None:
            return _refuse("standard output is closed, so the result cannot be written")
        return _refuse(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or repr(error))
    return status or 0


@cache
def all_commands() -> dict[str, Command]:
    """The commands of every installed package, by name."""
    found = [command for point in entry_points(group="streamml.commands") for command in point.load()]
    return {command.name: command for command in found} | _file_commands()


def _file_commands() -> dict[str, Command]:
    return {command.name: command for command in resolve_name("streamml.cli.commands:COMMANDS")}


def _stand_in_for_closed_streams() -> None:
    """A command that does not use one works as ever. Writing to stdout must still fail, or a result would be lost."""
    for name, access, mode in (("stdin", os.O_RDONLY, "r"), ("stdout", os.O_RDONLY, "w"), ("stderr", os.O_WRONLY, "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))


def _flush_or_drop_output() -> None:
    """If stdout is what failed, Python would complain of it again at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _refuse(reason: str) -> int:
    print(f"streamml: {printable(reason)}", file=sys.stderr)
    return 2


def _dispatch(arguments: list[str]) -> int | None:
    name, *rest = arguments or ["--help"]
    if name == "help" and rest:
        name, rest = rest[0], ["--help"]
    if name in ("-h", "--help", "help"):
        print(_overview())
        return 0
    if name == "--version":
        print(f"streamml {version('streamml')}")
        return 0
    command = _file_commands().get(name) or all_commands().get(name)
    if command is None:
        hint = suggestion(name, all_commands()) or f"; the commands are {', '.join(all_commands())}"
        raise UserError(f"unknown command {name}{hint}")
    settings = read_settings(command, rest)
    configure_logging(settings if isinstance(settings, LogSettings) else LogSettings())
    if name in _file_commands():  # the others must not pause for long
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)  # or Python ends by walking all of Numba's objects, several times
    return resolve_name(command.run)(settings)


def _overview() -> str:
    return "\n".join(
        [
            "usage: streamml COMMAND [options]",
            "",
            "Tags documents with several labels each, and keeps learning as labels arrive.",
            "",
            "commands:",
            *(f"  {command.name:<10}{command.help}" for command in all_commands().values()),
            "",
            "`streamml COMMAND --help` lists a command's settings, and `streamml --version` prints the version.",
        ]
    )


def read_settings(command: Command, arguments: Sequence[str]) -> Any:
    """A command's validated settings, from these arguments, the environment and the TOML file that they name."""
    options = options_of(command.settings)
    parsed, extra = _parser(command, options).parse_known_intermixed_args(arguments)
    if unknown := [word.partition("=")[0] for word in extra if word.startswith("--")]:
        flag = unknown[0]
        owners = [name for name, settings in catalogue().items() if flag in _flags(settings)]
        hint = f"; it is for {', '.join(owners)}" if owners else suggestion(flag, _flags(command.settings))
        raise UserError(f"{command.name} has no flag {flag}{hint}")
    if extra:
        raise UserError(f"{command.name} does not expect the argument {extra[0]}")
    flags = {key: value for key, value in vars(parsed).items() if value is not None}
    config = flags.pop("config", None) or os.environ.get(CONFIG_VARIABLE)
    return resolve(command.settings, command.name, flags, os.environ, Path(config) if config else None, catalogue)


def _flags(settings: type[Settings]) -> list[str]:
    return ["--config", *(option.flag for option in options_of(settings) if not option.positional)]


def catalogue() -> dict[str, type[Settings]]:
    return {name: command.settings for name, command in all_commands().items()}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see {self.prog} --help)")


def _parser(command: Command, options: Sequence[Option]) -> argparse.ArgumentParser:
    arguments = [
        option.positional.metavar + "..." * option.repeats
        if option.field.is_required()
        else f"[{option.positional.metavar}]"
        for option in options
        if option.positional
    ]
    parser = _Parser(
        prog=f"streamml {command.name}",
        usage=" ".join(["%(prog)s", *arguments, "[options]"]),
        description=command.help,
        epilog="Every flag is also a variable and a TOML key: --log-level, STREAMML_LOG_LEVEL, log_level.",
        allow_abbrev=False,
    )
    parser.add_argument("--config", metavar="PATH", help="A TOML file of settings.")
    groups: dict[str, Any] = {OWN_GROUP: parser}
    for option in options:
        if option.group not in groups:
            groups[option.group] = parser.add_argument_group(option.group.lower())
        _add(groups[option.group], option)
    return parser


def _add(group: Any, option: Option) -> None:
    default = f" Default: {option.default}." if option.default else ""
    text = f"{option.field.description or ''}{default}".replace("%", "%%").replace("`", "")
    if option.positional:
        count = "+" if option.repeats else None if option.field.is_required() else "?"
        group.add_argument(option.key, metavar=option.positional.metavar, nargs=count, help=text)
    elif option.kind is bool:
        group.add_argument(option.flag, action=argparse.BooleanOptionalAction, help=text)
    else:
        metavar = "|".join(map(str, option.choices)) or _METAVARS.get(option.kind, option.key.split("_")[-1].upper())
        group.add_argument(option.flag, action="append" if option.repeats else "store", metavar=metavar, help=text)
