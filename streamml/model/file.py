"""The model file: named arrays and a JSON description, versioned and checksummed, with no pickle.

The layout is the magic bytes, the version (uint32, little-endian), one Zstandard frame, and the XXH3-128 of all that.
The frame holds the header's length (uint64), the header, and each array's bytes in the order that it lists them.
"""

import json
import os
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, ClassVar, Protocol, Self, TypeVar

import numpy as np
import zstandard
from xxhash import xxh3_128

from streamml.errors import ModelFileError
from streamml.model.atomic_write import replacing
from streamml.model.migrations import VERSION, Header, migrate_file

_MAGIC = b"streamml"
_PREFIX = struct.Struct("<8sI")
_LENGTH = struct.Struct("<Q")
_PIECE = 1 << 20

PathLike = str | os.PathLike[str]


class Section(Protocol):
    """Something that a model's owner stores beside it, as JSON, under the name `section`."""

    section: ClassVar[str]

    def as_dict(self) -> dict[str, Any]: ...

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any], /) -> Self: ...


SomeSection = TypeVar("SomeSection", bound=Section)


@dataclass
class Snapshot:
    """Everything that a model is, and the sections stored beside it."""

    description: dict[str, Any]
    arrays: dict[str, np.ndarray]
    sections: dict[str, Any] = field(default_factory=dict)

    def put(self, *sections: Section) -> Self:
        for section in sections:
            self.sections[section.section] = section.as_dict()
        return self

    def get(self, kind: type[SomeSection]) -> SomeSection | None:
        return kind.from_dict(self.sections[kind.section]) if kind.section in self.sections else None

    def write(self, path: PathLike) -> None:
        """Replace a file, so that a crash leaves the old one or the new one, whole."""
        with replacing(Path(path)) as file:
            self._write(file)

    def _write(self, file: IO[bytes]) -> None:
        layout = [[name, array.dtype.str, array.shape] for name, array in self.arrays.items()]
        header = json.dumps({"model": self.description, "arrays": layout, "sections": self.sections}).encode()
        prefix = _PREFIX.pack(_MAGIC, VERSION)
        file.write(prefix)
        checksum = xxh3_128(prefix)
        with zstandard.ZstdCompressor(level=-1).stream_writer(_Summing(file, checksum), closefd=False) as stream:
            stream.write(_LENGTH.pack(len(header)) + header)
            for array in self.arrays.values():
                stream.write(_raw_bytes(array))
        file.write(checksum.digest())

    @classmethod
    def read(cls, path: PathLike) -> Self:
        """Read a file from this release or any earlier one."""
        version, header, arrays = _read(path)
        migrate_file(version, header, arrays)
        return cls(header["model"], arrays, header["sections"])


def fingerprint(description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> str:
    """A hash of a model's learned state."""
    digest = xxh3_128(json.dumps([description["learned"], description["labels"]]).encode())
    for name, array in arrays.items():
        digest.update(f"{name}{array.shape}".encode())
        digest.update(_raw_bytes(array))
    return digest.hexdigest()


def stored_fingerprint(path: PathLike) -> str:
    """The fingerprint that a model had when it was saved. No migration changes it, so it names the file for ever."""
    _, header, arrays = _read(path)
    return fingerprint(header["model"], arrays)


def _read(path: PathLike) -> tuple[int, Header, dict[str, np.ndarray]]:
    try:
        with Path(path).open("rb") as file:
            version = _verify(file, str(path))
            stream = zstandard.ZstdDecompressor().stream_reader(file, closefd=False)
            header = json.loads(stream.read(_LENGTH.unpack(stream.read(_LENGTH.size))[0]))
            arrays = {name: np.empty(shape, dtype) for name, dtype, shape in header["arrays"]}
            for array in arrays.values():
                unfilled = _raw_bytes(array)
                while unfilled and (count := stream.readinto(unfilled)):
                    unfilled = unfilled[count:]
            return version, header, arrays
    except OSError as error:
        raise ModelFileError(f"cannot read {path}: {error.strerror}") from None


class _Summing:
    """A file that adds what is written to a checksum."""

    def __init__(self, file: IO[bytes], checksum: xxh3_128) -> None:
        self._file, self._checksum = file, checksum

    def write(self, data: bytes) -> int:
        self._checksum.update(data)
        return self._file.write(data)


def _verify(file: IO[bytes], name: str) -> int:
    """Check the whole file before any of it is believed, stop at the frame, and return the version."""
    prefix = file.read(_PREFIX.size)
    if len(prefix) < _PREFIX.size or not prefix.startswith(_MAGIC):
        raise ModelFileError(f"{name} is not a streamml model file")
    version: int = _PREFIX.unpack(prefix)[1]
    if version > VERSION:
        raise ModelFileError(f"{name} has format {version}, from a newer streamml; this one reads up to {VERSION}")
    checksum = xxh3_128(b"" if version == 1 else prefix)  # format 1 summed the frame alone
    left = os.fstat(file.fileno()).st_size - _PREFIX.size - checksum.digest_size
    for done in range(0, left, _PIECE):
        checksum.update(file.read(min(_PIECE, left - done)))
    if file.read() != checksum.digest():
        raise ModelFileError(f"{name} is damaged: its checksum does not match")
    file.seek(_PREFIX.size)
    return version


def _raw_bytes(array: np.ndarray) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
