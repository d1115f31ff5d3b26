"""The model file: named arrays and a JSON description, versioned and checksummed, with no pickle.

The layout is the magic bytes, the version (uint32, little-endian), one Zstandard frame, and the frame's XXH3-128. The
frame holds the description's length (uint64), the description, and each array's bytes in the order that it lists them.
"""

import json
import os
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
import zstandard
from xxhash import xxh3_128

from streamml.errors import ModelFileError
from streamml.model.atomic_write import replacing

VERSION = 1
_MAGIC = b"streamml"
_PREFIX = struct.Struct("<8sI")
_LENGTH = struct.Struct("<Q")
_PIECE = 1 << 20

PathLike = str | os.PathLike[str]


@dataclass
class Snapshot:
    """Everything that a model is, and whatever its owner stores beside it."""

    description: dict[str, Any]
    arrays: dict[str, np.ndarray]
    extra: dict[str, Any]

    def write(self, path: PathLike) -> None:
        """Replace a file, so that a crash leaves the old one or the new one, whole."""
        with replacing(Path(path)) as file:
            self._write(file)

    def _write(self, file: IO[bytes]) -> None:
        layout = [[name, array.dtype.str, array.shape] for name, array in self.arrays.items()]
        header = json.dumps({"model": self.description, "arrays": layout, "extra": self.extra}).encode()
        file.write(_PREFIX.pack(_MAGIC, VERSION))
        checksum = xxh3_128()
        with zstandard.ZstdCompressor(level=-1).stream_writer(_Summing(file, checksum), closefd=False) as stream:
            stream.write(_LENGTH.pack(len(header)) + header)
            for array in self.arrays.values():
                stream.write(raw_bytes(array))
        file.write(checksum.digest())

    @classmethod
    def read(cls, path: PathLike) -> Self:
        try:
            with Path(path).open("rb") as file:
                _verify(file, str(path))
                stream = zstandard.ZstdDecompressor().stream_reader(file, closefd=False)
                header = json.loads(stream.read(_LENGTH.unpack(stream.read(_LENGTH.size))[0]))
                arrays = {name: np.empty(shape, dtype) for name, dtype, shape in header["arrays"]}
                for array in arrays.values():
                    unfilled = raw_bytes(array)
                    while unfilled and (count := stream.readinto(unfilled)):
                        unfilled = unfilled[count:]
                return cls(header["model"], arrays, header["extra"])
        except OSError as error:
            raise ModelFileError(f"cannot read {path}: {error.strerror}") from None


class _Summing:
    """A file that adds what is written to a checksum."""

    def __init__(self, file: IO[bytes], checksum: xxh3_128) -> None:
        self._file, self._checksum = file, checksum

    def write(self, data: bytes) -> int:
        self._checksum.update(data)
        return self._file.write(data)


def _verify(file: IO[bytes], name: str) -> None:
    """Check the whole file before any of it is believed, and stop at the frame."""
    prefix = file.read(_PREFIX.size)
    if len(prefix) < _PREFIX.size or not prefix.startswith(_MAGIC):
        raise ModelFileError(f"{name} is not a streamml model file")
    version = _PREFIX.unpack(prefix)[1]
    if version > VERSION:
        raise ModelFileError(f"{name} has format {version}, from a newer streamml; this one reads up to {VERSION}")
    checksum = xxh3_128()
    left = os.fstat(file.fileno()).st_size - _PREFIX.size - checksum.digest_size
    for done in range(0, left, _PIECE):
        checksum.update(file.read(min(_PIECE, left - done)))
    if version != VERSION or file.read() != checksum.digest():
        raise ModelFileError(f"{name} is damaged: its checksum does not match")
    file.seek(_PREFIX.size)


def raw_bytes(array: np.ndarray) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
