"""What the commands write. Output paths are checked before the work begins."""

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO

from streamml.cli.commands.inputs import STDIN
from streamml.errors import UserError
from streamml.model.atomic_write import is_stream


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


def write_lines(file: IO[bytes], lines: list[bytes]) -> None:
    file.write(b"\n".join([*lines, b""]))


def _identity(path: Path) -> object:
    """The same for every name of one file, stdin included."""
    try:
        status = os.fstat(sys.stdin.fileno()) if path == STDIN else path.stat()
    except OSError:
        return path.resolve()
    return status.st_dev, status.st_ino
