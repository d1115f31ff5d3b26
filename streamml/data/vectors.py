"""A document's embedding as models, journals and stores hold it: one signed byte for each dimension.

Only a vector's direction counts, so it is scaled until its largest number is 127. No bytes means no vector.
"""

from typing import Any

import numpy as np

from streamml.errors import UserError

MOST_DIMENSIONS = 4096  # the widest embeddings in use have 3,072 or 4,096
LARGEST = 127


def pack(numbers: Any) -> bytes:
    """A list or an array of numbers as a vector. None, an empty list and all zeros give none."""
    if numbers is None:
        return b""
    try:
        vector = np.asarray(numbers)
    except ValueError:  # lists of different lengths
        vector = np.asarray(None)
    if vector.ndim != 1 or vector.dtype.kind not in "fiu":
        raise UserError("an embedding must be a list of numbers")
    if len(vector) > MOST_DIMENSIONS:
        raise UserError(f"an embedding of {len(vector):,} numbers is past the limit of {MOST_DIMENSIONS:,}")
    vector = vector.astype(np.float64)
    largest = np.abs(vector).max(initial=0)
    if not np.isfinite(largest):
        raise UserError("an embedding must not hold NaN or infinity")
    return np.rint(vector / largest * LARGEST).astype(np.int8).tobytes() if largest else b""


def unpack(vector: bytes) -> list[int]:
    """Numbers that `pack` makes this vector from again."""
    return np.frombuffer(vector, np.int8).tolist()
