"""The buffers that a chunk's features are written to, and the arithmetic that text and numbers share."""

import math
from typing import NamedTuple, Self

import numpy as np

from streamml.kernels.jit import kernel
from streamml.kernels.memory import reserve
from streamml.kernels.simd import dot

_MEMORY = 1000  # rows that the usual length is averaged over
_LONGEST = 32  # times the usual squared length, at which a row's is clipped before it enters that average


class Entries(NamedTuple):
    """The first three are a `Chunk`'s. The rest are scratch for one row, and cost nothing until they are touched."""

    keys: np.ndarray
    values: np.ndarray
    raw: np.ndarray
    frequencies: np.ndarray  # of each feature in earlier texts
    order: np.ndarray  # of a row's numbers, by key
    buckets: np.ndarray  # for sorting those

    @classmethod
    def with_room(cls, size: int) -> Self:
        keys, floats = reserve(size, dtype=np.uint32), reserve(2, size, dtype=np.float32)
        return cls(keys, *floats, *reserve(3, size + 1, dtype=np.int32))


@kernel
def log2(number: np.float32) -> np.float32:
    """Within 0.09 of the logarithm, rising, and exact at powers of two: a float's bits are nearly that already."""
    return np.float32(np.float32(number).view(np.int32) - 0x3F800000) * np.float32(2.0**-23)


@kernel
def normalise(values: np.ndarray, usual: float, rows: float) -> float:
    """Scale a row halfway to unit length, since a long row does say more. Return the new usual squared length."""
    squares = dot(values, values)
    counted = min(squares, _LONGEST * usual) if usual else squares
    usual = min(usual, _LONGEST * squares) if rows == 1 and squares else usual  # nothing could clip the first row
    usual += (counted - usual) / min(rows + 1, _MEMORY)
    factor = np.float32(1 / math.sqrt(math.sqrt(squares * usual)) if squares > 0 else 0)
    for entry in range(len(values)):
        values[entry] *= factor
    return usual
