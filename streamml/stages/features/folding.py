"""Texts as UTF-8 in one form, so that case, width and the way an accent was typed do not matter.

Python takes longer over that than the model takes to tag the text, even for one curly quote among plain letters. So a
kernel looks up what Python makes of each character, and gives up where the result would not be the same.
"""

import unicodedata
from collections.abc import Sequence

import numpy as np

from streamml.kernels.jit import direct, kernel, signed
from streamml.kernels.simd import LANES, byte_test, load, lowest_bit, store

END = 0xFF  # ends each text; UTF-8 never uses this byte
_PADDED = 5 * LANES  # zeros follow the last, since kernels read ahead
PADDING = bytes(_PADDED)
TABLE_SIZE = 0x20000  # code points
_MOST_CHARACTERS = 1 << 20  # of a text, before and after it is normalised; the rest is not read
_FEWEST_LOOKED_UP = 100  # characters; for fewer, the call costs more than it saves
_GROWTH = 3  # Korean takes this many times its bytes
# A character's row of the table: its bytes, how many they are, and the combining classes of its first and last part.
_LENGTH, _FIRST_CLASS, _LAST_CLASS = range(LANES - 3, LANES)
_table = np.zeros((TABLE_SIZE, LANES), np.uint8)
_PAGE = 128  # rows that are filled together, when one of them is first needed
_ascii_bits = byte_test("\0\x7f")


def join(texts: Sequence[str]) -> tuple[bytes, bool]:
    """The texts, each with its `END`, and whether all are ASCII. Those that are keep their case."""
    parts = []
    for text in texts:
        if not text.isascii():
            return _join_any(texts), False
        parts.append(text[:_MOST_CHARACTERS].encode())
    parts.append(PADDING)
    return b"\xff".join(parts), True


def _join_any(texts: Sequence[str]) -> bytes:
    if _FEWEST_LOOKED_UP < sum(map(len, texts)) < _MOST_CHARACTERS:
        parts = [text.encode() if text.isascii() else text.encode("utf-8", "replace").lower() for text in texts]
        data = b"\xff".join([*parts, PADDING])
        folded = np.empty(min(_GROWTH * len(data), _MOST_CHARACTERS), np.uint8)
        while (length := _look_up(data, _table, folded)) < 0:
            _fill_page(-length)
        if length:
            return folded[:length].tobytes() + PADDING
    return b"\xff".join([*map(_fold, texts), PADDING])


def _fold(text: str) -> bytes:
    text = text[:_MOST_CHARACTERS]
    if text.isascii():
        return text.encode()
    return unicodedata.normalize("NFKD", text)[:_MOST_CHARACTERS].casefold().encode("utf-8", "replace")


def _fill_page(point: int) -> None:
    """Put a character and its neighbours in the table. Their lengths go last, since another thread may be reading."""
    page = slice(point - point % _PAGE, point - point % _PAGE + _PAGE)
    parts = [unicodedata.normalize("NFKD", chr(each)) for each in range(page.start, page.stop)]
    forms = [_fold(each).lower() for each in parts]
    _table[page, :_LENGTH] = np.array(forms, f"S{_LENGTH}").view(np.uint8).reshape(_PAGE, _LENGTH)
    _table[page, _FIRST_CLASS] = [unicodedata.combining(each[0]) for each in parts]
    _table[page, _LAST_CLASS] = [unicodedata.combining(each[-1]) for each in parts]
    _table[page, _LENGTH] = list(map(len, forms))


@kernel
def decode(data: bytes, at: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The code point of several bytes at a position, and the position after it."""
    first, bits, low = np.uint64(data[at]), np.uint64(6), np.uint64(0x3F)
    point = first << bits | data[at + np.uint64(1)] & low
    if first < 0xE0:
        return point & np.uint64(0x7FF), at + np.uint64(2)
    point = point << bits | data[at + np.uint64(2)] & low
    if first < 0xF0:
        return point & np.uint64(0xFFFF), at + np.uint64(3)
    return (point << bits | data[at + np.uint64(3)] & low) & np.uint64(0x1FFFFF), at + np.uint64(4)


@direct
@kernel
def _look_up(data: bytes, table: np.ndarray, folded: np.ndarray) -> int:
    """Fill `folded`, and return its length. Return 0 to give up, or minus a code point whose row is still empty."""
    at, end, last_class = np.uint64(0), np.uint64(0), np.uint8(0)
    while signed(at) < len(data) - _PADDED:
        if signed(end) + LANES > len(folded):
            return 0
        if (data[at] < 0x80) | (data[at] == END):
            length = np.uint64(max(lowest_bit(~_ascii_bits(data, at)), 1))
            store(folded, end, LANES, load(data, at, LANES))
            at, end, last_class = at + length, end + length, np.uint8(0)
            continue
        point, at = decode(data, at)
        if point >= TABLE_SIZE:
            return 0
        if not table[point, _LENGTH]:
            return -signed(point)
        if table[point, _LENGTH] > _LENGTH or 0 < table[point, _FIRST_CLASS] < last_class:  # marks must be sorted
            return 0
        store(folded, end, LANES, load(table[point], 0, LANES))
        end, last_class = end + np.uint64(table[point, _LENGTH]), table[point, _LAST_CLASS]
    return signed(end)
