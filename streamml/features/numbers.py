"""Numeric features: keys from their names, and scaling by running statistics."""

import math
from collections.abc import Sequence

import numpy as np
from xxhash import xxh3_64_intdigest

from streamml.batch import Numbers
from streamml.compiled import kernel
from streamml.errors import UserError

# A row of the statistics table. All but the key are over the feature's non-zero values.
_KEY, _COUNT, _MEAN, _SIZE, _SPREAD = range(5)
COLUMNS = 5
_PROBES = 8
_LARGEST = 1e300  # differences of such numbers are still finite
_MEMORY = 100_000  # values after which the statistics become moving averages
_OUTLIER = 5.0


def _key(name: str) -> int:
    return xxh3_64_intdigest(name.encode(errors="replace")) >> 32 or 1


class Keys:
    """Turns columns into keys, remembering the last names, since the rows of a stream mostly share them."""

    _NUMBERED = 1 << 20

    def __init__(self) -> None:
        self._names: Sequence[str] = ()
        self._by_name = np.empty(0, np.uint32)
        self._by_number = np.zeros(self._NUMBERED, np.uint32)

    def of(self, numbers: Numbers) -> np.ndarray:
        """The key of each entry."""
        if not np.isfinite(numbers.values).all():
            column = numbers.columns[np.argmin(np.isfinite(numbers.values))]
            raise UserError(f"feature {numbers.name(column)!r} is not a finite number")
        if numbers.names is None:
            return self._of_numbered(numbers.columns)
        if numbers.names is not self._names and numbers.names != self._names:
            self._names = tuple(numbers.names)
            self._by_name = np.fromiter(map(_key, self._names), np.uint32, len(self._names))
        return self._by_name[numbers.columns]

    def _of_numbered(self, columns: np.ndarray) -> np.ndarray:
        keys = self._by_number.take(columns, mode="clip")
        unknown = np.flatnonzero(keys == 0)
        distinct, places = np.unique(columns[unknown], return_inverse=True)
        found = np.array([_key(str(column)) for column in distinct.tolist()], np.uint32)
        keys[unknown] = found[places]
        kept = distinct < self._NUMBERED - 1  # the last stays 0, for the columns that are clipped to it
        self._by_number[distinct[kept]] = found[kept]
        return keys


@kernel
def _slot(table: np.ndarray, key: np.uint32) -> int:
    """Where a feature is, or else where it would go: over the rarest of its neighbours."""
    mask = len(table) - 1
    rarest = key & mask
    for probe in range(_PROBES):
        slot = (key + probe) & mask
        if table[slot, _KEY] == key or table[slot, _KEY] == 0:
            return slot
        if table[slot, _COUNT] < table[rarest, _COUNT]:
            rarest = slot
    return rarest


@kernel
def _with_value(table: np.ndarray, slot: int, key: np.uint32, value: float) -> tuple[float, float, float, float]:
    """A feature's statistics if this value were learned. Absolute values, unlike squares, cannot overflow."""
    if table[slot, _KEY] != key:
        return 1.0, value, abs(value), 0.0
    count = table[slot, _COUNT] + 1
    rate = 1 / min(count, _MEMORY)
    mean = table[slot, _MEAN] + rate * (value - table[slot, _MEAN])
    size = table[slot, _SIZE] + rate * (abs(value) - table[slot, _SIZE])
    spread = table[slot, _SPREAD] + rate * (abs(value - mean) - table[slot, _SPREAD])
    return count, mean, size, spread


@kernel
def scale(table: np.ndarray, rows: int, key: np.uint32, value: float) -> float:
    """A value without its unit: a rare feature counts as a rare word does, and an ever-present one is standardised."""
    value = min(max(value, -_LARGEST), _LARGEST)
    count, mean, size, spread = _with_value(table, _slot(table, key), key, value)
    presence = count / (rows + 1)
    deviation = min(max((value - mean) / spread, -_OUTLIER), _OUTLIER) if spread > 0 else 0.0
    magnitude = min(max(value / size, -_OUTLIER), _OUTLIER) if size > 0 else 0.0
    return -math.log(presence) * magnitude + presence * deviation


@kernel
def observe(table: np.ndarray, key: np.uint32, value: float) -> None:
    """Learn one value."""
    slot = _slot(table, key)
    statistics = _with_value(table, slot, key, min(max(value, -_LARGEST), _LARGEST))
    table[slot, _KEY] = key
    table[slot, _COUNT], table[slot, _MEAN], table[slot, _SIZE], table[slot, _SPREAD] = statistics
