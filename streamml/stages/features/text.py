"""Text to hashed tokens, in any script and with no vocabulary.

A token is a word, one character of a script written without spaces, or one symbol. Stored models depend on every
constant here: changing one is a new revision of the features.
"""

import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from streamml.kernels.jit import kernel, signed
from streamml.kernels.simd import LANES, byte_test, eight_bytes, lowest_bit
from streamml.stages.features import folding

_SPACE, _LETTER, _SYMBOL, _IDEOGRAPH, _IGNORED = range(5)
_STEM_LENGTH = 5
_alphanumeric_bits, _blank_bits = byte_test("09", "AZ", "az"), byte_test("\0 ")
_plain_bits = byte_test('\0"', "$*", ",~")  # ASCII, but for the signs that can be part of a word
_WINDOW = 4 * LANES  # bytes whose tokens are found at once
_PRIME = np.uint64(0xD6E8FEB86659FD93)
_STEM_BYTES, _LOWER_CASE = np.uint64((1 << 8 * _STEM_LENGTH) - 1), np.uint64(0x2020202020202020)
_PLUS, _HASH, _UPPER_A, _UPPER_Z, _DELETE = map(ord, "+#AZ\x7f")
_UNSPACED = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3005, 0x9FFF),  # kana, Han
    (0xF900, 0xFAFF),
)

START_OF_TEXT = np.uint32(1)  # the key that a text's first token is paired with

# The columns of a token.
WORD, STEM, START, END = range(4)


@cache
def _kinds(size: int) -> np.ndarray:
    """The kind of each of the first so many code points."""
    categories = np.frombuffer("".join(map(unicodedata.category, map(chr, range(size)))).encode(), "S2")
    major, kinds = categories.astype("S1"), np.full(size, _LETTER, np.uint8)
    for first, last in _UNSPACED:
        kinds[first : last + 1] = _IDEOGRAPH
    kinds[(major == b"P") | (major == b"S")] = _SYMBOL
    kinds[0x1F000:] = _SYMBOL  # emoji, also those newer than this Python
    kinds[categories == b"Cf"] = kinds[0xFE00:0xFE10] = _IGNORED  # joiners, soft hyphens, variation selectors
    kinds[(major == b"Z") | (categories == b"Cc")] = kinds[0x200B:0x200C] = _SPACE
    return kinds


def encode(texts: Sequence[str]) -> tuple[bytes, np.ndarray]:
    """The texts, normalised and joined for `tokenise`, and a table of the kinds of character they can hold."""
    data, plain = folding.join(texts)
    return data, _kinds(128 if plain else folding.TABLE_SIZE)


@kernel
def mix(hashed: np.uint64) -> np.uint32:
    """A well-spread, even, non-zero key from a 64-bit hash."""
    hashed = (hashed ^ (hashed >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return max(np.uint32(hashed >> np.uint64(33) << np.uint64(1)), np.uint32(2))


@kernel
def pair(first: np.uint32, second: np.uint32) -> np.uint32:
    """The key of two tokens in a row."""
    return mix((np.uint64(first) << np.uint64(32) | np.uint64(second)) * _PRIME)


@kernel
def _character(data: bytes, kinds: np.ndarray, at: np.uint64) -> tuple[np.uint64, np.uint8, np.uint64]:
    """The code point at a position, its kind, and the position after it."""
    point = np.uint64(data[at])
    if point < 0x80:
        is_upper = np.uint64(point - np.uint64(_UPPER_A) <= np.uint64(_UPPER_Z - _UPPER_A))
        return point | is_upper << np.uint64(5), kinds[point], at + np.uint64(1)
    if point == folding.END:
        return point, np.uint8(_SPACE), at
    point, after = folding.decode(data, at)
    return point, kinds[point] if point < len(kinds) else np.uint8(_IDEOGRAPH), after


@kernel
def _term(packed: np.uint64, group: int) -> np.uint64:
    """What a group of eight characters, each shifted a byte above the last, adds to a word's hash."""
    packed *= _PRIME
    return (packed ^ packed >> np.uint64(32)) * np.uint64(2 * group + 1)


@kernel
def _letters(data: bytes, at: np.uint64, count: int) -> np.uint64:
    """Up to eight ASCII letters and digits, in lower case."""
    half = np.uint64(4 * min(max(count, 0), 8))
    return (eight_bytes(data, at) | _LOWER_CASE) & ~(~np.uint64(0) << half << half)


@kernel
def _any_word(data: bytes, kinds: np.ndarray, at: np.uint64) -> tuple[np.uint64, np.uint64, np.uint64]:
    """The hash of the word at a position, its packed stem, and the position after it."""
    hashed = packed = stem = np.uint64(0)
    length, signs = 0, False
    while True:
        point, kind, after = _character(data, kinds, at)
        is_sign = (signs or length <= 2) and point in (_PLUS, _HASH)  # C++, C#, g++
        if is_sign or (kind == _LETTER and not signs):
            packed += point << np.uint64(length % 8 * 8)
            length, signs = length + 1, is_sign
            stem = packed if length <= _STEM_LENGTH else stem
            if length % 8 == 0:
                hashed, packed = hashed + _term(packed, length // 8 - 1), np.uint64(0)
        elif kind != _IGNORED:
            return hashed + _term(packed, length // 8), stem, at
        at = after


@kernel
def _put(tokens: np.ndarray, count: np.uint64, hashed: np.uint64, stem: np.uint64, first: Any, end: Any) -> np.uint64:
    tokens[count, WORD], tokens[count, STEM] = mix(hashed), mix(_term(stem, 0))
    tokens[count, START], tokens[count, END] = first, end
    return count + np.uint64(1)


@kernel
def _plain_tokens(data: bytes, at: np.uint64, tokens: np.ndarray, count: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Take the short ASCII tokens that come next, without a loop over their letters. Return the count and position."""
    letters = blanks = plain = np.uint64(0)
    for lane in range(0, _WINDOW, LANES):
        letters |= np.uint64(_alphanumeric_bits(data, at + np.uint64(lane))) << np.uint64(lane)
        blanks |= np.uint64(_blank_bits(data, at + np.uint64(lane))) << np.uint64(lane)
        plain |= np.uint64(_plain_bits(data, at + np.uint64(lane))) << np.uint64(lane)
    limit, starts = lowest_bit(signed(~plain)), ~blanks & ~(letters & letters << np.uint64(1))
    while starts:
        offset = lowest_bit(signed(starts))
        first, length = at + np.uint64(offset), lowest_bit(signed(~(letters >> np.uint64(offset))))
        if (offset + length >= limit) | (length > LANES):  # it may go on
            return count, first
        packed = _letters(data, first, length) | np.uint64(data[first] * (length == 0))
        hashed = _term(packed, 0) + _term(_letters(data, first + np.uint64(8), length - 8), 1)
        count = _put(tokens, count, hashed, packed & _STEM_BYTES, first, first + np.uint64(max(length, 1)))
        starts &= starts - np.uint64(1)
    return count, at + np.uint64(_WINDOW)


@kernel
def tokenise(data: bytes, kinds: np.ndarray, start: int, tokens: np.ndarray) -> tuple[int, int]:
    """Fill `tokens` from the text at `start`. Return how many it has, and where the next text starts.

    A long word's STEM is the key of its first letters, which its inflections share; other tokens are their own.
    """
    count, at = np.uint64(0), np.uint64(start)
    while True:
        first = at
        if data[at] < _DELETE:
            count, at = _plain_tokens(data, at, tokens, count)
        if at > first:
            continue
        if data[at] == folding.END:
            return signed(count), signed(at) + 1
        stem, kind, at = _character(data, kinds, at)
        if kind == _LETTER:
            hashed, stem, at = _any_word(data, kinds, first)
            count = _put(tokens, count, hashed, stem, first, at)
        elif (kind != _SPACE) & (kind != _IGNORED):
            count = _put(tokens, count, _term(stem, 0), stem, first, at)
