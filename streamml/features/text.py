"""Text to hashed tokens, in any script and with no vocabulary.

A token is a word, one character of a script written without spaces, or one symbol. Stored models depend on every
constant here: changing one is a new model format.
"""

import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from streamml.compiled import kernel

_SPACE, _LETTER, _SYMBOL, _IDEOGRAPH, _IGNORED = range(5)
_END = 0xFF  # ends each text; UTF-8 never uses this byte
_TABLE_SIZE = 0x20000  # everything above is an ideograph
_STEM_LENGTH = 5
_SEED, _PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)  # FNV-1a
_PLUS, _HASH, _UPPER_A, _UPPER_Z = map(ord, "+#AZ")
_UNSPACED = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3005, 0x9FFF),  # kana, Han
    (0xF900, 0xFAFF),
)

# The columns of a token.
WORD, STEM, START, END = range(4)


def _kind(point: int) -> int:
    category = unicodedata.category(chr(point))
    if category in ("Cc", "Zs", "Zl", "Zp") or point == 0x200B:
        return _SPACE
    if category == "Cf" or 0xFE00 <= point <= 0xFE0F:
        return _IGNORED
    if category[0] in "PS" or point >= 0x1F000:  # emoji, also those newer than this Python
        return _SYMBOL
    return _LETTER


@cache
def _kinds(size: int) -> np.ndarray:
    kinds = np.fromiter(map(_kind, range(size)), np.uint8, size)
    for first, last in _UNSPACED:
        script = kinds[first : last + 1]
        script[script == _LETTER] = _IDEOGRAPH
    return kinds


def encode(texts: Sequence[str]) -> tuple[bytes, np.ndarray]:
    """The texts, normalised and joined for `tokenise`, and a table of the kinds of character they can hold."""
    size, parts = 128, []
    for text in texts:
        if text.isascii():  # the kernel folds the case of these
            parts.append(text.encode())
        else:
            size = _TABLE_SIZE
            parts.append(unicodedata.normalize("NFKD", text).casefold().encode(errors="replace"))
    parts.append(b"")
    return b"\xff".join(parts), _kinds(size)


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
def _character(data: bytes, kinds: np.ndarray, at: np.uint64) -> tuple[np.uint64, int, np.uint64]:
    """The code point at a position, its kind, and the position after it."""
    one = np.uint64(1)
    point = np.uint64(data[at])
    if point < 0x80:
        is_upper = np.uint64(point - np.uint64(_UPPER_A) <= np.uint64(_UPPER_Z - _UPPER_A))
        return point | is_upper << np.uint64(5), kinds[point], at + one
    if point == _END:
        return point, np.uint8(_SPACE), at
    length = np.uint64(2 + (point >= 0xE0) + (point >= 0xF0))
    point &= np.uint64(0x7F) >> length
    for following in range(at + one, at + length):
        point = point << np.uint64(6) | np.uint64(data[following] & 0x3F)
    return point, kinds[point] if point < _TABLE_SIZE else np.uint8(_IDEOGRAPH), at + length


@kernel
def tokenise(data: bytes, kinds: np.ndarray, start: int, tokens: np.ndarray) -> tuple[int, int]:
    """Fill `tokens` from the text at `start`. Return how many it has, and where the next text starts.

    A long word's STEM is the key of its first letters, which its inflections share; other tokens are their own.
    """
    count, at = 0, np.uint64(start)
    while data[at] != _END:
        first = at
        point, kind, at = _character(data, kinds, at)
        if kind in (_SPACE, _IGNORED):
            continue
        hashed = stem = (_SEED ^ point) * _PRIME
        length = 1
        if kind == _LETTER:
            while True:
                point, kind, after = _character(data, kinds, at)
                if kind == _LETTER:
                    hashed = (hashed ^ point) * _PRIME
                    length += 1
                    stem = hashed if length <= _STEM_LENGTH else stem
                elif kind != _IGNORED:
                    break
                at = after
            while length <= 2 and (data[at] == _PLUS or data[at] == _HASH):  # C++, C#, g++
                hashed = (hashed ^ np.uint64(data[at])) * _PRIME
                at += np.uint64(1)
        tokens[count, WORD] = mix(hashed)
        tokens[count, STEM] = mix(stem if length > _STEM_LENGTH else hashed)
        tokens[count, START], tokens[count, END] = first, at
        count += 1
    return count, int(at) + 1


def spell_keys(text: str) -> dict[int, str]:
    """The words behind every key that a text can have. A stem is spelt as its first word."""
    data, kinds = encode([text])
    tokens = np.empty((len(data), 4), np.uint32)
    found = tokens[: tokenise(data, kinds, 0, tokens)[0]].tolist()
    spellings = {token[STEM]: data[token[START] : token[END]] for token in reversed(found)}
    spellings |= {token[WORD]: data[token[START] : token[END]] for token in found}
    for first, second in pairwise(found):
        spellings[pair(np.uint32(first[STEM]), np.uint32(second[STEM]))] = data[first[START] : second[END]]
    return {
        int(key): unicodedata.normalize("NFC", " ".join(spelling.decode().split()))
        for key, spelling in spellings.items()
    }
