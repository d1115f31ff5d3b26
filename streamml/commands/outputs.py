"""Output files: checked before the work begins, and never left half-written."""

import json
import os
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from streamml.commands.inputs import STDIN
from streamml.errors import UserError


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse an output, given by its flag, that cannot be written or that would replace an input or another output."""
    taken = {_identity(path): "an input" for path in inputs if path}
    for flag, path in outputs.items():
        if path is None:
            continue
        if path == STDIN or path.is_dir():
            raise UserError(f"{flag} needs the name of a file, not {path}")
        if is_stream(path):
            continue
        folder = path.resolve().parent
        if not folder.is_dir():
            raise UserError(f"{flag} {path}: there is no folder {folder}")
        if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise UserError(f"{flag} {path}: permission denied")
        if _identity(path) in taken:
            raise UserError(f"{flag} {path} would overwrite {taken[_identity(path)]}")
        taken[_identity(path)] = f"the file of {flag}"


def is_stream(path: Path) -> bool:
    """Whether it is a device or a pipe, such as /dev/null, which must never be replaced by a file."""
    return path.exists() and not path.is_file()


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` when the block ends well, and otherwise leaves no trace."""
    if is_stream(path):
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def write_lines(file: IO[bytes], lines: list[bytes]) -> None:
    file.write(b"\n".join([*lines, b""]))


def print_json(value: object) -> None:
    print(json.dumps(value))


def _identity(path: Path) -> object:
    """The same for every name of one file, stdin included."""
    try:
        status = os.fstat(sys.stdin.fileno()) if path == STDIN else path.stat()
    except OSError:
        return path.resolve()
    return status.st_dev, status.st_ino
