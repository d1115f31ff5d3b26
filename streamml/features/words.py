"""A text's tokens as features: words, stems and pairs, weighted by count, place and running idf."""

import numpy as np

from streamml.compiled import kernel, prefetch
from streamml.features.entries import Entries, log2, normalise
from streamml.features.text import STEM, WORD, pair

_TEXTS, _LENGTH = range(2)
TOTALS = 2

_STEM_WEIGHT, _PAIR_WEIGHT = np.float32(0.6), np.float32(0.7)
_PAIRED_TOKENS = 128  # pairs help in short texts and openings; later ones cost more than they tell
_OPENING = np.float32(12)  # the first token counts half as much again, and the twelfth a quarter
_START_OF_TEXT = np.uint32(1)

# A cell of the frequency table is a count above a few bits of its key. A rival key wears the count down and then takes
# the cell, so an endless stream of new words neither fills the table nor passes for common ones.
_TAG_BITS = 11
_TAG_MASK, _ONE = np.uint32((1 << _TAG_BITS) - 1), np.uint32(1 << _TAG_BITS)
_ENTRENCHED = 8  # a count that no rival will wear down
_HALVE_AT = 1 << 20  # texts


@kernel
def _cell(table: np.ndarray, key: np.uint32) -> np.uint64:
    return np.uint64(key >> np.uint32(1)) & np.uint64(len(table) - 1)


@kernel
def _tag(key: np.uint32) -> np.uint32:
    return np.uint32(key >> np.uint32(32 - _TAG_BITS))


@kernel
def _add(entries: Entries, mask: np.uint64, key: np.uint32, weight: np.float32, raw: np.float32, end: int) -> int:
    """Count one occurrence of a key in the row, and return the new end."""
    keys, seen = entries.keys, entries.seen
    slot = np.uint64(key >> np.uint32(1)) & mask
    while seen[slot] >= 0:
        entry = np.uint64(seen[slot])
        if keys[entry] == key:
            entries.counts[entry] += np.float32(1)
            entries.raw[entry] += raw
            return end
        slot = (slot + np.uint64(1)) & mask
    seen[slot], entry = end, np.uint64(end)
    keys[entry], entries.values[entry], entries.raw[entry], entries.counts[entry] = key, weight, raw, 1
    return end + 1


@kernel
def _gather(length: int, entries: Entries, end: int) -> tuple[int, int]:
    """Append the distinct features of the first `length` tokens. Return where the pairs start, and the end."""
    size = 16
    while size < 4 * length + 2 * min(length, _PAIRED_TOKENS):
        size *= 2
    for slot in range(size):
        entries.seen[slot] = -1
    mask, tokens, zero, one = np.uint64(size - 1), entries.tokens, np.float32(0), np.float32(1)
    for place in range(length):
        boost = one + _OPENING / np.float32(2 * (_OPENING + place))
        end = _add(entries, mask, tokens[place, WORD], boost, one, end)
        if tokens[place, STEM] != tokens[place, WORD]:
            end = _add(entries, mask, tokens[place, STEM], _STEM_WEIGHT * boost, zero, end)
    pairs, previous = end, _START_OF_TEXT
    for place in range(min(length, _PAIRED_TOKENS)):
        boost = one + _OPENING / np.float32(2 * (_OPENING + place))
        end = _add(entries, mask, pair(previous, tokens[place, STEM]), _PAIR_WEIGHT * boost, zero, end)
        previous = tokens[place, STEM]
    return pairs, end


@kernel
def weigh(length: int, table: np.ndarray, totals: np.ndarray, learn: bool, entries: Entries, first: int) -> int:
    """Append the features of the first `length` tokens to the entries from `first`, and return the end."""
    pairs, end = _gather(length, entries, first)
    keys, values, raw, counts = (
        entries.keys[first:end],
        entries.values[first:end],
        entries.raw[first:],
        entries.counts[first:],
    )
    frequencies, everything = entries.seen, np.float32(totals[_TEXTS] + 5)
    for entry in range(len(keys)):
        prefetch(table, np.int64(_cell(table, keys[entry])))
    for entry in range(len(keys)):
        cell = table[_cell(table, keys[entry])]
        count = np.int32(cell >> np.uint32(_TAG_BITS))
        frequencies[entry] = count if cell & _TAG_MASK == _tag(keys[entry]) else np.int32(count >= _ENTRENCHED)
    for entry in range(len(keys)):
        idf = max(log2(everything) - log2(np.float32(frequencies[entry] + 4)), np.float32(0.1))
        values[entry] *= (np.float32(1) + np.float32(0.7) * log2(counts[entry])) * idf
    if learn:
        _count(table, keys)

    kept = np.uint64(pairs - first)
    for entry in range(pairs - first, len(keys)):  # most pairs never come again, so one counts from its second text
        keys[kept], values[kept], raw[kept] = keys[entry], values[entry], 0
        kept += np.uint64(frequencies[entry] > 0)
    usual = normalise(values[:kept], totals[_LENGTH], totals[_TEXTS])
    if learn:
        totals[_LENGTH] = usual
        totals[_TEXTS] += 1
        if totals[_TEXTS] == _HALVE_AT:
            _halve(table, totals)
    return first + np.int64(kept)


@kernel
def _count(table: np.ndarray, keys: np.ndarray) -> None:
    for key in keys:
        place, tag = _cell(table, key), _tag(key)
        cell = table[place]
        against_rival = np.uint32(cell - _ONE) if cell >= 2 * _ONE else np.uint32(_ONE | tag)
        table[place] = np.uint32(cell + _ONE) if cell & _TAG_MASK == tag else against_rival


@kernel
def _halve(table: np.ndarray, totals: np.ndarray) -> None:
    """Keep the counts inside their bits, and the idf up with the times."""
    totals[_TEXTS] /= 2
    for place in range(len(table)):
        table[place] = table[place] >> (_TAG_BITS + 1) << _TAG_BITS | table[place] & _TAG_MASK
