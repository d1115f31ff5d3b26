"""From features back to what they were made of: the words and numbers that add most to a label's score."""

import math
import unicodedata
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from streamml.data.predictions import Reason
from streamml.kernels.jit import direct, kernel, signed
from streamml.kernels.top_k import select_best, selection_scratch
from streamml.stages.contract import Chunk
from streamml.stages.features import text
from streamml.stages.features.text import END, START, START_OF_TEXT, STEM, WORD
from streamml.stages.features.vectoriser import NumberColumns, Source

_REASONS = 5  # for each label
_LONGEST_WORD = 200  # bytes that are spelt out
_BLANK, _NEW_LINE = map(ord, " \n")
_FIRST_TOKEN, _LAST_TOKEN, _LEADER = range(3)  # of an entry. Those spelt alike add up in the first, their leader.


class _Work(NamedTuple):
    tokens: np.ndarray
    origins: np.ndarray  # by entry
    best: np.ndarray
    selection: np.ndarray

    @classmethod
    def with_room(cls, size: int) -> Self:
        tokens, origins = np.empty((size, 4), np.uint32), np.empty((size, 3), np.int32)
        return cls(tokens, origins, np.empty(_REASONS, np.int32), selection_scratch(size))


class _Found(NamedTuple):
    counts: np.ndarray  # of reasons, by label; the rest are by reason
    amounts: np.ndarray
    numbers: np.ndarray  # its place among the batch's numbers, or -1 for words
    lines: np.ndarray  # its words in UTF-8, and a line end

    @classmethod
    def with_room(cls, labels: int) -> Self:
        most = labels * _REASONS
        lines = np.empty(most * 2 * (_LONGEST_WORD + 1), np.uint8)
        return cls(np.empty(labels, np.int64), np.empty(most), np.empty(most, np.int64), lines)


class ReasonFinder:
    def __init__(self) -> None:
        self._work, self._found = _Work.with_room(0), _Found.with_room(0)

    def find(
        self, source: Source, chunk: Chunk, labels: np.ndarray, weights: np.ndarray, name: Callable[[int], str] | None
    ) -> list[list[Reason]]:
        """Each label's reasons, largest first, from what `State.add_weights` gave. `name` names a number by place."""
        data, kinds, columns = source
        if (size := len(data) + weights.shape[1]) > len(self._work.tokens):
            self._work = _Work.with_room(2 * size)
        if labels.size > len(self._found.counts):
            self._found = _Found.with_room(2 * labels.size)
        counts, amounts, numbers, lines = self._found
        asked, found, length = _find(data, kinds, columns, chunk, labels, weights, self._work, self._found)
        terms = unicodedata.normalize("NFC", str(lines.data[:length], "utf-8", "ignore")).split("\n")
        if name:
            places = numbers[:found].tolist()
            terms = [term if place < 0 else name(place) for term, place in zip(terms, places, strict=False)]
        reasons, end = list(zip(terms, amounts[:found].tolist(), strict=False)), 0
        return [reasons[end : (end := end + count)] for count in counts[:asked].tolist()]


@direct
@kernel
def _find(
    data: bytes,
    kinds: np.ndarray,
    columns: NumberColumns,
    chunk: Chunk,
    labels: np.ndarray,
    weights: np.ndarray,
    work: _Work,
    found: _Found,
) -> tuple[int, int, int]:
    """Fill `found`, and return how many labels, reasons and bytes it holds."""
    at = asked = count = length = signed(0)
    for row in range(len(labels)):
        start, end = chunk.starts[row], chunk.starts[row + 1]
        keys, values = chunk.keys[start:end], chunk.values[start:end]
        tokens, at = text.tokenise(data, kinds, at, work.tokens)
        of_text = _trace(work.tokens[:tokens], keys, work.origins)
        for slot in range(labels.shape[1]):
            if labels[row, slot] < 0:
                continue
            amounts, best, before = weights[slot, start:end], work.best[: min(_REASONS, end - start)], count
            _add_up(amounts, values, work.origins[:of_text])
            select_best(amounts, best, work.selection)
            for entry in best:
                found.amounts[count] = math.floor(amounts[entry] * 10_000.0 + 0.5) / 10_000
                if found.amounts[count] > 0:
                    found.numbers[count] = -1 if entry < of_text else _place_of(columns, row, keys[entry])
                    length = _spell(data, work, entry, found.lines, length) if entry < of_text else length
                    found.lines[length] = _NEW_LINE
                    count, length = count + 1, length + 1
            found.counts[asked] = count - before
            asked += 1
    return asked, count, length


@kernel
def _trace(tokens: np.ndarray, keys: np.ndarray, origins: np.ndarray) -> int:
    """Fill `origins` for the keys that come from the text, and return how many they are.

    A row lists words and stems as they first occur, and then pairs, so one walk over the tokens meets them all.
    A stem is spelt as its first word, and so is the pair of the text's start and its first token.
    """
    entry = 0
    for place in range(len(tokens)):
        leader = entry
        for column in range(WORD, STEM + 1):
            if entry < len(keys) and keys[entry] == tokens[place, column]:
                origins[entry, _FIRST_TOKEN], origins[entry, _LAST_TOKEN], origins[entry, _LEADER] = (
                    place,
                    place,
                    leader,
                )
                entry += 1
    for place in range(len(tokens)):
        key = text.pair(tokens[place - 1, STEM] if place else START_OF_TEXT, tokens[place, STEM])
        if entry < len(keys) and keys[entry] == key:
            origins[entry, _FIRST_TOKEN], origins[entry, _LAST_TOKEN] = max(place - 1, 0), place
            origins[entry, _LEADER] = entry if place else 0
            entry += 1
    return entry


@kernel
def _add_up(weights: np.ndarray, values: np.ndarray, origins: np.ndarray) -> None:
    """Turn weights into what they add to the score, gathered in the leaders."""
    for entry in range(len(weights)):
        weights[entry] *= values[entry]
    for entry in range(len(origins)):
        amount, weights[entry] = weights[entry], 0
        weights[np.uint32(origins[entry, _LEADER])] += amount


@kernel
def _place_of(columns: NumberColumns, row: int, key: np.uint32) -> int:
    starts, keys, _ = columns
    for place in range(starts[row], starts[row + 1]):
        if keys[place - starts[0]] == key:
            return place
    return -1


@kernel
def _spell(data: bytes, work: _Work, entry: int, lines: np.ndarray, length: int) -> int:
    """Append an entry's one or two tokens to the lines, with a blank if they stood apart. Return the new length."""
    first, tokens = work.origins[entry, _FIRST_TOKEN], work.tokens
    for place in range(first, work.origins[entry, _LAST_TOKEN] + 1):
        start, end = signed(tokens[place, START]), signed(tokens[place, END])
        if place > first and start > tokens[first, END]:
            lines[length] = _BLANK
            length += 1
        for at in range(start, min(end, start + _LONGEST_WORD)):
            lines[length] = data[at]
            length += 1
    return length
