"""A text's tokens as features: words, stems and pairs, weighted by count, place and running idf."""

from typing import NamedTuple, Self

import numpy as np

from streamml.kernels.jit import kernel, prefetch, signed
from streamml.kernels.memory import reserve
from streamml.stages.features.entries import Entries, log2, normalise
from streamml.stages.features.text import START_OF_TEXT, STEM, WORD, pair, tokenise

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
_HALF = np.uint64(32)


class Terms(NamedTuple):
    """The distinct words, stems and pairs of some texts. Nothing that is learned changes them."""

    starts: np.ndarray  # int64[2 * texts + 1]: where each text's words and stems start, and then its pairs
    keys: np.ndarray
    values: np.ndarray  # weighted by place and count
    raw: np.ndarray
    tokens: np.ndarray  # the rest are scratch for one text
    counts: np.ndarray
    first_places: np.ndarray  # a hash table of each key, above the place where it first came

    @classmethod
    def with_room(cls, size: int) -> Self:
        starts, keys = reserve(size, dtype=np.int64), reserve(size, dtype=np.uint32)
        (values, raw, counts), tokens = reserve(3, size, dtype=np.float32), reserve(size, 4, dtype=np.uint32)
        return cls(starts, keys, values, raw, tokens, counts, reserve(8 * size, dtype=np.uint64))


@kernel
def _cell(table: np.ndarray, key: np.uint32) -> np.uint64:
    return np.uint64(key >> np.uint32(1)) & np.uint64(len(table) - 1)


@kernel
def _tag(key: np.uint32) -> np.uint32:
    return np.uint32(key >> np.uint32(32 - _TAG_BITS))


@kernel
def _list_occurrences(length: int, terms: Terms, first: int) -> tuple[int, int]:
    """Write an entry for each word, stem and pair of `length` tokens. Return where the pairs start and end."""
    tokens, keys, values, raw = terms.tokens, terms.keys, terms.values, terms.raw
    end, one = np.uint64(first), np.uint64(1)
    for place in range(length):
        word, stem, boost = tokens[place, WORD], tokens[place, STEM], _boost(place)
        keys[end], values[end], raw[end] = word, boost, 1
        keys[end + one], values[end + one], raw[end + one] = stem, _STEM_WEIGHT * boost, 0
        end += one + np.uint64(stem != word)
    pairs, paired = signed(end), min(length, _PAIRED_TOKENS)
    previous, keys, values, raw = START_OF_TEXT, keys[pairs:], values[pairs:], raw[pairs:]
    for place in range(paired):
        keys[place], values[place], raw[place] = pair(previous, tokens[place, STEM]), _PAIR_WEIGHT * _boost(place), 0
        previous = tokens[place, STEM]
    return pairs, pairs + paired


@kernel
def _boost(place: int) -> np.float32:
    return np.float32(1) + _OPENING / (np.float32(2) * (_OPENING + np.float32(place)))


@kernel
def _merge(terms: Terms, seen: np.ndarray, first: int, last: int, kept: int) -> int:
    """Fold each repeat into its first occurrence, and count them. Those are kept from `kept` on: return their end."""
    keys, values, raw, counts = terms.keys, terms.values, terms.raw, terms.counts
    mask, end = np.uint64(len(seen) - 1), np.uint64(kept)
    for entry in range(np.uint64(first), np.uint64(last)):  # no branch on whether a key is new: none could foresee it
        key, occurrences = np.uint64(keys[entry]), raw[entry]
        slot = key >> np.uint64(1) & mask
        while (seen[slot] != 0) & (seen[slot] >> _HALF != key):
            slot = (slot + np.uint64(1)) & mask
        new = seen[slot] == 0
        place = end if new else np.uint64(np.uint32(seen[slot]))
        seen[slot], keys[end], values[end], raw[end], counts[end] = key << _HALF | place, key, values[entry], 0, 0
        raw[place] += occurrences
        counts[place] += np.float32(1)
        end += np.uint64(new)
    return signed(end)


@kernel
def find_terms(data: bytes, kinds: np.ndarray, texts: int, terms: Terms) -> None:
    """Fill `terms` from so many texts, as `text.encode` gave them."""
    at = end = terms.starts[0] = signed(0)
    for text in range(texts):
        first, size = end, 16
        length, at = tokenise(data, kinds, at, terms.tokens)
        pairs, last = _list_occurrences(length, terms, first)
        while size < 4 * (last - first):
            size *= 2
        seen = terms.first_places[:size]
        for slot in range(size):
            seen[slot] = 0
        end = terms.starts[2 * text + 1] = _merge(terms, seen, first, pairs, first)
        end = terms.starts[2 * text + 2] = _merge(terms, seen, pairs, last, end)
        values, counts = terms.values[first:end], terms.counts[first:end]
        for term in range(len(values)):
            values[term] *= np.float32(1) + _REPEAT_WEIGHT * log2(counts[term])


@kernel
def expect(terms: Terms, text: int, table: np.ndarray) -> None:
    """Start loading the cells that `weigh` will read for a text."""
    for key in terms.keys[terms.starts[2 * text] : terms.starts[2 * text + 2]]:
        prefetch(table, signed(_cell(table, key)))


@kernel
def weigh(
    terms: Terms, text: int, table: np.ndarray, totals: np.ndarray, learn: bool, entries: Entries, first: int
) -> int:
    """Append the features of one of the texts to the entries from `first`, and return the end."""
    start, pairs, end = terms.starts[2 * text], terms.starts[2 * text + 1], terms.starts[2 * text + 2]
    keys, given, given_raw = terms.keys[start:end], terms.values[start:end], terms.raw[start:end]
    kept_keys, values, raw = entries.keys[first:], entries.values[first:], entries.raw[first:]
    frequencies, everything = entries.frequencies, np.float32(totals[_TEXTS] + _PRIOR_TEXTS)
    for entry in range(len(keys)):
        cell = table[_cell(table, keys[entry])]
        count = np.int32(cell >> np.uint32(_TAG_BITS))
        frequencies[entry] = count if cell & _TAG_MASK == _tag(keys[entry]) else np.int32(count >= _ENTRENCHED)
    for entry in range(len(keys)):
        idf = max(log2(everything) - log2(np.float32(frequencies[entry] + _PRIOR_FREQUENCY)), _LEAST_IDF)
        kept_keys[entry], values[entry], raw[entry] = keys[entry], given[entry] * idf, given_raw[entry]
    if learn:
        _count(table, keys)

    kept = np.uint64(pairs - start)
    for entry in range(pairs - start, len(keys)):  # most pairs never come again, so one counts from its second text
        kept_keys[kept], values[kept] = keys[entry], values[entry]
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
