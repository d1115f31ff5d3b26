"""Compiled kernels on disk, each named by a hash of all that went into it.

Numba's own cache goes by the time of one file. It misses an edit to a kernel or constant that another file uses, and
it refuses to start without a folder that it can write to.
"""

import os
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import numba
from numba.core import caching, compiler, config, serialize, sigutils
from numba.core.runtime import rtsys
from xxhash import xxh3_128_hexdigest

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (streamml[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_PATIENCE = 30  # seconds to wait for another process's result


def folder() -> Path:
    user_caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (never raises)
    return Path(os.environ.get("NUMBA_CACHE_DIR") or Path(user_caches, "streamml", "kernels"))


@cache
def _read(file: Path) -> tuple[str, list[Path]]:
    """A source file's hash, and the files of this package that it imports."""
    source, modules = file.read_bytes(), []
    for module, names in _IMPORT.findall(source):
        path = _ROOT.joinpath(*module.decode().split("."))
        modules += [path, *(path / name for name in re.findall(r"\w+", names.decode()))]
    files = [each for path in modules for each in (path.with_suffix(".py"), path / "__init__.py")]
    return xxh3_128_hexdigest(source), [each for each in files if each.is_file()]


@cache
def _sources(file: Path) -> list[str]:
    """The hashes of a file and of all that it imports, directly or not."""
    files = [file]
    for each in files:
        files += [imported for imported in _read(each)[1] if imported not in files]
    return [_read(each)[0] for each in files]


class SourceCache(caching.NullCache):
    """One file for each signature, so processes that compile at the same time cannot mix their results."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._sources = _sources(Path(function.__code__.co_filename))

    def _path(self, signature: Any, codegen: Any) -> Path:
        arguments = list(map(str, sigutils.normalize_signature(signature)[0]))
        compiler_state = numba.__version__, sys.version_info[:2], codegen.magic_tuple(), vars(config)["BOUNDSCHECK"]
        return (
            folder() / f"{self._name}-{xxh3_128_hexdigest(repr([self._sources, arguments, compiler_state]).encode())}"
        )

    def holds(self, signature: Any, codegen: Any) -> bool:
        return os.path.isfile(self._path(signature, codegen))  # noqa: PTH113 (never raises)

    @contextmanager
    def claimed(self, signature: Any, codegen: Any) -> Iterator[None]:
        """Wait for any other process that is compiling this signature, and make later ones wait."""
        from filelock import FileLock  # only a first run needs it

        path = self._path(signature, codegen)
        with ExitStack() as held:
            with suppress(OSError, NotImplementedError):  # a timeout, or no folder to lock in: compile regardless
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                held.enter_context(FileLock(f"{path}.lock", timeout=_PATIENCE))
            yield

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # Numba also loads all that it needs to compile, which takes a third of a start
        try:
            stored = self._path(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, payload = stored[:32], stored[32:]
        if checksum != xxh3_128_hexdigest(payload).encode():
            return None  # cut short by a crash
        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:
            return  # it holds addresses of this process
        path, payload = self._path(signature, compiled.codegen), serialize.dumps(compiled._reduce())
        draft = path.with_name(uuid4().hex)
        with suppress(OSError):  # with nowhere to write, each start compiles
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.write_bytes(xxh3_128_hexdigest(payload).encode() + payload)
            draft.replace(path)
