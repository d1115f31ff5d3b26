"""Numeric features: keys from their names, and scaling by running statistics."""

import math
from collections.abc import Sequence

import numpy as np
from xxhash import xxh3_64_intdigest

from streamml.data.batch import Numbers
from streamml.errors import UserError
from streamml.kernels import memory
from streamml.kernels.jit import kernel, prefetch, signed
from streamml.stages.features.entries import Entries, log2, normalise

# A row of the statistics table. All but the key are over the feature's non-zero values.
_KEY, _COUNT, _MEAN, _SIZE, _SPREAD = range(5)
COLUMNS = 5
_ROWS, _UNPREPARED, _LENGTH = range(3)
TOTALS = 3
_UNIT_TOLERANCE = 0.01  # of the squared length of a row that counts as prepared
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_PROBES = 8  # slots that a feature may take
_LARGEST = 1e300  # differences of such numbers are still finite
_MEMORY = 100_000  # values after which the statistics become moving averages
_OUTLIER = 5.0  # spreads, or mean sizes, at which a value is clipped
_REACH = 20.0  # spreads from the mean at which a value is clipped before it enters the statistics
_FALSE_START = 1000.0  # a first value that is this many times the second is dropped, since nothing could clip it
_UNPREPARED_SHARE = 0.1  # of the rows, up to which the stream still counts as prepared
_RARITY_WEIGHT = 0.7  # of the logarithm of a feature's rarity, under a root


def name_key(name: str) -> int:
    """Odd, where the keys of text are even, so that the two never collide."""
    return xxh3_64_intdigest(name.encode(errors="replace")) >> 32 | 1


def keep_scaling(totals: np.ndarray) -> np.ndarray:
    """In revision 1 a single row without unit length turned scaling on, so a model that had one must go on with it."""
    totals = totals.copy()
    totals[_UNPREPARED] = totals[_ROWS] if totals[_UNPREPARED] else 0
    return totals


class Keys:
    """Turns columns into keys, remembering the last names, since the rows of a stream mostly share them."""

    _NUMBERED = 1 << 20

    def __init__(self) -> None:
        self._names: Sequence[str] = ()
        self._by_name = np.empty(0, np.uint32)
        self._by_number = memory.reserve(self._NUMBERED, dtype=np.uint32)

    def of(self, numbers: Numbers) -> np.ndarray:
        """The key of each entry."""
        if not np.isfinite(numbers.values).all():
            column = numbers.columns[np.argmin(np.isfinite(numbers.values))]
            raise UserError(f"feature {numbers.name(column)!r} is not a finite number")
        if numbers.names is None:
            return self._of_numbered(numbers.columns)
        if numbers.names is not self._names and numbers.names != self._names:
            self._names = tuple(numbers.names)
            self._by_name = np.fromiter(map(name_key, self._names), np.uint32, len(self._names))
        return self._by_name[numbers.columns]

    def _of_numbered(self, columns: np.ndarray) -> np.ndarray:
        keys = self._by_number.take(columns, mode="clip")
        unknown = np.flatnonzero(keys == 0)
        distinct, places = np.unique(columns[unknown], return_inverse=True)
        found = np.array([name_key(str(column)) for column in distinct.tolist()], np.uint32)
        keys[unknown] = found[places]
        kept = distinct < self._NUMBERED - 1  # the last stays 0, for the columns that are clipped to it
        self._by_number[distinct[kept]] = found[kept]
        return keys


@kernel
def _slot(table: np.ndarray, key: np.uint32) -> int:
    """Where a feature is, or else where it would go: over the rarest of its neighbours."""
    mask = len(table) - 1
    home = rarest = signed(key) >> 1 & mask
    for probe in range(_PROBES):
        slot = (home + probe) & mask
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
    count, usual = table[slot, _COUNT] + 1, table[slot, _MEAN]
    if count == 2 and abs(usual) > _FALSE_START * abs(value):
        return 1.0, value, abs(value), 0.0
    rate, reach = 1 / min(count, _MEMORY), _REACH * max(table[slot, _SPREAD], table[slot, _SIZE] / count)
    value = min(max(value, usual - reach), usual + reach)
    mean = table[slot, _MEAN] + rate * (value - table[slot, _MEAN])
    size = table[slot, _SIZE] + rate * (abs(value) - table[slot, _SIZE])
    spread = table[slot, _SPREAD] + rate * (abs(value - mean) - table[slot, _SPREAD])
    return count, mean, size, spread


@kernel
def _scale(table: np.ndarray, rows: float, key: np.uint32, value: float) -> float:
    """A value without its unit: a rare feature counts as a rare word does, and an ever-present one is standardised."""
    count, mean, size, spread = _with_value(table, _slot(table, key), key, value)
    presence = min(count / (rows + 1), 1.0)
    deviation = min(max((value - mean) / spread, -_OUTLIER), _OUTLIER) if spread > 0 else 0.0
    magnitude = min(max(value / size, -_OUTLIER), _OUTLIER) if size > 0 else 0.0
    return math.sqrt(log2(np.float32(1 / presence)) * _RARITY_WEIGHT) * magnitude + presence * deviation


@kernel
def sort_keys(keys: np.ndarray, order: np.ndarray, counts: np.ndarray) -> None:
    """Put the keys' indices in `order`, by key. Hashes are spread evenly, so this takes linear time."""
    size = np.uint64(len(keys))
    for bucket in range(len(keys) + 1):
        counts[bucket] = 0
    for key in keys:
        counts[(key * size >> np.uint64(32)) + np.uint64(1)] += 1
    for bucket in range(len(keys)):
        counts[bucket + 1] += counts[bucket]
    for index in range(len(keys)):
        bucket = keys[index] * size >> np.uint64(32)
        order[counts[bucket]] = index
        counts[bucket] += 1
    for done in range(1, len(keys)):
        index, place = order[done], done
        while place > 0 and keys[order[place - 1]] > keys[index]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = index


@kernel
def weigh(
    keys: np.ndarray,
    values: np.ndarray,
    table: np.ndarray,
    totals: np.ndarray,
    learn: bool,
    entries: Entries,
    first: int,
) -> int:
    """Append a row's numbers to the entries from `first`, and return the end.

    They go in the order of their keys, so that the order of a dict never matters. As long as nearly all rows have had
    unit length, the stream counts as prepared by its owner, and is not scaled.
    """
    order = entries.order[: len(keys)]
    sort_keys(keys, order, entries.buckets)
    squares = 0.0
    for index in order:
        squares += values[index] * values[index]
        prefetch(table, (keys[index] >> 1 & (len(table) - 1)) * COLUMNS)
    unprepared = abs(squares - 1) > _UNIT_TOLERANCE
    scaled = totals[_UNPREPARED] + unprepared > _UNPREPARED_SHARE * (totals[_ROWS] + 1)
    to_unit, end = 1 / math.sqrt(squares) if unprepared and squares > 0 else 1.0, first
    for index in order:
        key, value = keys[index], min(max(values[index], -_LARGEST), _LARGEST)
        if value == 0 or (end > first and key == entries.keys[end - 1]):
            continue
        entries.keys[end], entries.raw[end] = key, min(max(value, -_FLOAT32_MAX), _FLOAT32_MAX)
        entries.values[end] = _scale(table, totals[_ROWS], key, value) if scaled else value * to_unit
        order[end - first] = index
        end += 1
    if end == first:
        return end
    length = normalise(entries.values[first:end], totals[_LENGTH], totals[_ROWS])
    if learn:
        totals[_LENGTH] = length
        totals[_ROWS] += 1
        totals[_UNPREPARED] += unprepared
        for index in order[: end - first]:
            slot = _slot(table, keys[index])
            statistics = _with_value(table, slot, keys[index], min(max(values[index], -_LARGEST), _LARGEST))
            table[slot, _KEY] = keys[index]
            table[slot, _COUNT], table[slot, _MEAN], table[slot, _SIZE], table[slot, _SPREAD] = statistics
    return end
