"""A text's tokens as features: words, stems and pairs, weighted by count, place and running idf."""

import numpy as np

from streamml.kernels.jit import kernel, prefetch, signed
from streamml.stages.features.entries import Entries, log2, normalise
from streamml.stages.features.text import START_OF_TEXT, STEM, WORD, pair

_TEXTS, _LENGTH = range(2)
TOTALS = 2

_STEM_WEIGHT, _PAIR_WEIGHT = np.float32(0.6), np.float32(0.85)
_PAIRED_TOKENS = 112  # pairs help in short texts and openings; later ones cost more than they tell
_OPENING = np.float32(12)  # the first token counts half as much again, and the twelfth a quarter
_REPEAT_WEIGHT = np.float32(0.6)  # what each doubling of a feature's count adds
_PRIOR_TEXTS, _PRIOR_FREQUENCY = 8, 6  # added to the idf's two counts, so that the rarest words do not drown the rest
_LEAST_IDF = np.float32(0.1)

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
def _list_occurrences(length: int, entries: Entries, first: int) -> tuple[int, int]:
    """Write an entry for each word, stem and pair of `length` tokens. Return where the pairs start and end."""
    tokens, keys, values, raw = entries.tokens, entries.keys, entries.values, entries.raw
    end, one = np.uint64(first), np.uint64(1)
    for place in range(length):
        word, stem, boost = tokens[place, WORD], tokens[place, STEM], _boost(place)
        keys[end], values[end], raw[end] = word, boost, 1
        keys[end + one], values[end + one], raw[end + one] = stem, _STEM_WEIGHT * boost, 0
        end += one + np.uint64(stem != word)
    pairs, previous = end, START_OF_TEXT
    for place in range(min(length, _PAIRED_TOKENS)):
        keys[end], values[end], raw[end] = pair(previous, tokens[place, STEM]), _PAIR_WEIGHT * _boost(place), 0
        end, previous = end + one, tokens[place, STEM]
    return signed(pairs), signed(end)


@kernel
def _boost(place: int) -> np.float32:
    return np.float32(1) + _OPENING / (np.float32(2) * (_OPENING + np.float32(place)))


@kernel
def _merge(entries: Entries, first: int, pairs: int, last: int) -> tuple[int, int]:
    """Fold each repeat into its first occurrence, and count them. Return where the pairs now start and end."""
    keys, values, raw, counts, seen = entries.keys, entries.values, entries.raw, entries.counts, entries.first_places
    size = 16
    while size < 4 * (last - first):
        size *= 2
    for place in range(size):
        seen[place] = 0
    mask, one, end, words_end = np.uint64(size - 1), np.uint64(1), np.uint64(first), np.uint64(first)
    for entry in range(np.uint64(first), np.uint64(last)):  # no branch on whether a key is new: none could foresee it
        key, occurrences = keys[entry], raw[entry]
        slot = np.uint64(key >> np.uint32(1)) & mask
        while (seen[slot] != 0) & (keys[np.uint64(max(seen[slot] - 1, 0))] != key):
            slot = (slot + one) & mask
        keys[end], values[end], raw[end], counts[end] = key, values[entry], 0, 0
        new = np.uint64(seen[slot] == 0)
        seen[slot] += new * (end + one)
        raw[np.uint64(seen[slot] - 1)] += occurrences
        counts[np.uint64(seen[slot] - 1)] += np.float32(1)
        end += new
        words_end = end if entry < pairs else words_end
    return signed(words_end), signed(end)


@kernel
def weigh(length: int, table: np.ndarray, totals: np.ndarray, learn: bool, entries: Entries, first: int) -> int:
    """Append the features of the first `length` tokens to the entries from `first`, and return the end."""
    pairs, end = _list_occurrences(length, entries, first)
    pairs, end = _merge(entries, first, pairs, end)
    keys, values = entries.keys[first:end], entries.values[first:end]
    raw, counts = entries.raw[first:], entries.counts[first:]
    frequencies, everything = entries.frequencies, np.float32(totals[_TEXTS] + _PRIOR_TEXTS)
    for entry in range(len(keys)):
        prefetch(table, signed(_cell(table, keys[entry])))
    for entry in range(len(keys)):
        cell = table[_cell(table, keys[entry])]
        count = np.int32(cell >> np.uint32(_TAG_BITS))
        frequencies[entry] = count if cell & _TAG_MASK == _tag(keys[entry]) else np.int32(count >= _ENTRENCHED)
    for entry in range(len(keys)):
        idf = max(log2(everything) - log2(np.float32(frequencies[entry] + _PRIOR_FREQUENCY)), _LEAST_IDF)
        values[entry] *= (np.float32(1) + _REPEAT_WEIGHT * log2(counts[entry])) * idf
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
    return first + signed(kept)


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
