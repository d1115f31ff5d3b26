"""The first stage: each row's text and numbers become one sparse vector."""

import math
from collections.abc import Sequence

import numpy as np

from streamml.compiled import kernel, prefetch
from streamml.features import numbers, text
from streamml.features.numbers import observe, scale
from streamml.features.text import WORD, tokenise
from streamml.stage import NOTHING, Arrays, State

_TEXTS, _NUMERIC_ROWS, _UNPREPARED_ROWS = range(3)
_UNIT_TOLERANCE = 0.01
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_BIAS = np.uint32(0x9E3779B9)

NumberColumns = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Row starts, keys and values."""


class Vectoriser(State):
    """Hashes text and weights it by running idf, and scales numbers by their running statistics."""

    def __init__(self, budget: int) -> None:
        self._frequencies = np.zeros(_power_of_two(min(budget // 8, 1 << 21)), np.uint32)
        self._statistics = np.zeros((_power_of_two(min(budget // 80, 1 << 18)), numbers.COLUMNS))
        self._counts = np.zeros(3, np.int64)
        self._reserve(1 << 12)

    def _reserve(self, entries: int) -> None:
        self._room = entries
        self._tokens = np.empty((entries, 4), np.uint32)
        self._seen = np.empty(4 * entries, np.int32)
        self._entries = np.empty(entries, np.uint32), np.empty(entries, np.float32), np.empty(entries, np.float32)

    def vectorise(
        self,
        texts: Sequence[str],
        columns: NumberColumns,
        lessons: np.ndarray,
        starts: np.ndarray,
        has_text: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Fill `starts` and `has_text`; return a chunk's keys, values and raw values, good until the next call."""
        data, kinds = text.encode(texts)
        entries = 2 * len(data) + columns[0][len(texts)] - columns[0][0]
        if entries > self._room:
            self._reserve(2 * entries)
        end = _vectorise(
            data,
            kinds,
            columns,
            lessons,
            self._frequencies,
            self._statistics,
            self._counts,
            self._tokens,
            self._seen,
            self._entries,
            starts,
            has_text,
        )
        keys, values, raw = self._entries
        return keys[:end], values[:end], raw[:end]

    def arrays(self) -> Arrays:
        return {"frequencies": self._frequencies, "statistics": self._statistics, "counts": self._counts}

    def restore(self, arrays: Arrays) -> None:
        for name, array in self.arrays().items():
            array[...] = arrays[name]


def _power_of_two(at_most: int) -> int:
    return 1 << at_most.bit_length() - 1


@kernel
def _clear(seen: np.ndarray, entries: int) -> int:
    """Empty enough of the table of a row's keys, and return the mask for that part."""
    size = 4
    while size < 2 * entries:
        size *= 2
    for slot in range(size):
        seen[slot] = -1
    return size - 1


@kernel
def _place(seen: np.ndarray, mask: int, keys: np.ndarray, key: np.uint32, end: int) -> int:
    """The entry that holds a key in this row: `end` if it is new."""
    slot = np.uint64(key & mask)
    while seen[slot] >= 0:
        if keys[np.uint64(seen[slot])] == key:
            return seen[slot]
        slot = np.uint64((slot + 1) & mask)
    seen[slot], keys[np.uint64(end)] = end, key
    return end


@kernel
def _normalise(values: np.ndarray) -> None:
    squares = np.float32(0)
    for entry in range(len(values)):
        squares += values[entry] * values[entry]
    factor = np.float32(1 / math.sqrt(squares) if squares > 0 else 0)
    for entry in range(len(values)):
        values[entry] *= factor


@kernel
def _vectorise(
    data: bytes,
    kinds: np.ndarray,
    columns: NumberColumns,
    lessons: np.ndarray,
    frequencies: np.ndarray,
    statistics: np.ndarray,
    counts: np.ndarray,
    tokens: np.ndarray,
    seen: np.ndarray,
    entries: tuple[np.ndarray, np.ndarray, np.ndarray],
    starts: np.ndarray,
    has_text: np.ndarray,
) -> int:
    keys, values, raw = entries
    number_starts, number_keys, number_values = columns
    buckets = len(frequencies) - 1
    at = end = starts[0] = 0
    for row in range(len(lessons)):
        first = end
        length, at = tokenise(data, kinds, at, tokens)
        has_text[row] = length > 0
        mask = _clear(seen, length + number_starts[row + 1] - number_starts[row])
        for token in range(length):
            key = tokens[token, WORD]
            entry = _place(seen, mask, keys, key, end)
            if entry == end:
                prefetch(frequencies, key & buckets)
                raw[entry] = 0
                end += 1
            raw[entry] += 1
        for entry in range(first, end):
            idf = math.log((counts[_TEXTS] + 2) / (frequencies[keys[entry] & buckets] + 1))
            values[entry] = (1 + math.log(raw[entry])) * max(idf, 0.01)
        _normalise(values[first:end])
        if lessons[row] != NOTHING and length > 0:
            counts[_TEXTS] += 1
            for entry in range(first, end):
                frequencies[keys[entry] & buckets] += 1

        first = end
        squares = 0.0
        for number in range(number_starts[row], number_starts[row + 1]):
            squares += number_values[number] ** 2
        unprepared = squares > 0 and abs(squares - 1) > _UNIT_TOLERANCE
        for number in range(number_starts[row], number_starts[row + 1]):
            key, value = number_keys[number], number_values[number]
            if value != 0 and _place(seen, mask, keys, key, end) == end:
                raw[end] = min(max(value, -_FLOAT32_MAX), _FLOAT32_MAX)
                scaled = unprepared or counts[_UNPREPARED_ROWS] > 0
                values[end] = scale(statistics, counts[_NUMERIC_ROWS], key, value) if scaled else value
                end += 1
        _normalise(values[first:end])
        if lessons[row] != NOTHING and end > first:
            counts[_NUMERIC_ROWS] += 1
            counts[_UNPREPARED_ROWS] += unprepared
            for number in range(number_starts[row], number_starts[row + 1]):
                if number_values[number] != 0:
                    observe(statistics, number_keys[number], number_values[number])
        starts[row + 1] = end
    return end
