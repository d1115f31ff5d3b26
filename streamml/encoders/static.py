"""A table with a vector for each piece of a word. A text's vector is the sum over its words.

Cutting words into pieces takes several times as long as tagging, so each word is cut once and its vector is kept.
"""

import unicodedata
from collections.abc import Sequence
from threading import Lock
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from streamml.data.vectors import LARGEST, MOST_DIMENSIONS
from streamml.encoders.files import EncoderFiles
from streamml.kernels.jit import direct, kernel, prefetch, signed
from streamml.kernels.simd import eight_bytes
from streamml.stages.features import text
from streamml.stages.features.text import END, START, WORD

MOST_WORDS = 200
_MOST_CHARACTERS = 8 * MOST_WORDS
_GROUP = 128  # texts that are encoded together
_KEPT_WORDS = 1 << 17  # when they are used up, all are forgotten
_EITHER_CASE = np.uint64(0x2020202020202020)


class _Words(NamedTuple):
    """The words met so far."""

    slots: np.ndarray  # a hash table of each word's mark and its number plus one
    vectors: np.ndarray  # int8
    scales: np.ndarray
    spans: np.ndarray  # where each was first met
    used: np.ndarray


class StaticEncoder:
    def __init__(self, files: EncoderFiles) -> None:
        tokenizer = Tokenizer.from_file(str(files.tokenizer))
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        table, *others = load_file(files.weights).values()
        if others or table.ndim != 2 or len(table) < self._tokenizer.get_vocab_size():
            raise ValueError(f"{files.weights.name} is not one table with a row for each token")
        self._table = np.ascontiguousarray(table[:, :MOST_DIMENSIONS], np.float32)
        self.width = self._table.shape[1]
        self._words = _Words(
            slots=np.zeros((2 * _KEPT_WORDS, 2), np.uint64),
            vectors=np.empty((_KEPT_WORDS, self.width), np.int8),
            scales=np.empty(_KEPT_WORDS, np.float32),
            spans=np.empty((_KEPT_WORDS, 2), np.int64),
            used=np.zeros(1, np.int64),
        )
        self._tokens = np.empty((0, 4), np.uint32)
        self._numbers = np.empty((_GROUP, 1 + MOST_WORDS), np.int32)  # how many words a text has, and which
        self._total = np.empty(self.width, np.float32)
        self._packed = np.empty((_GROUP, self.width), np.int8)
        self._lock = Lock()

    def encode(self, texts: Sequence[str]) -> list[bytes]:
        vectors: list[bytes] = []
        for first in range(0, len(texts), _GROUP):
            with self._lock:
                vectors += self._encode([one[:_MOST_CHARACTERS] for one in texts[first : first + _GROUP]])
        return vectors

    def _encode(self, texts: list[str]) -> list[bytes]:
        words, numbers = self._words, self._numbers[: len(texts)]
        if words.used[0] + _GROUP * MOST_WORDS > _KEPT_WORDS:
            self._forget()
        data, kinds = text.encode(texts)
        if len(data) > len(self._tokens):
            self._tokens = np.empty((2 * len(data), 4), np.uint32)
        known = words.used.item(0)
        try:
            if _number_words(data, kinds, self._tokens, words, numbers) > known:
                self._look_up(data, known)
        except BaseException:  # such as an interrupt, which would leave words without their vectors
            self._forget()
            raise
        _add_up(words, numbers, self._total, self._packed)
        packed, width, nothing = self._packed[: len(texts)].tobytes(), self.width, bytes(self.width)
        vectors = (packed[start : start + width] for start in range(0, len(packed), width))
        return [b"" if vector == nothing else vector for vector in vectors]

    def _forget(self) -> None:
        self._words.slots[:] = self._words.used[:] = 0

    def _look_up(self, data: bytes, first: int) -> None:
        """Give vectors to the words from this number on."""
        ids, ends = [], []
        for start, end in self._words.spans[first : self._words.used[0]].tolist():
            word = unicodedata.normalize("NFC", data[start:end].decode().lower())
            ids += self._tokenizer.encode(word, add_special_tokens=False).ids
            ends.append(len(ids))
        _keep(self._table, np.array(ids, np.int64), np.array(ends), first, self._words, self._total)


@direct
@kernel
def _number_words(data: bytes, kinds: np.ndarray, tokens: np.ndarray, words: _Words, numbers: np.ndarray) -> int:
    """List each text's words by number, numbering the new ones. Return how many words are now known."""
    slots, mask, at = words.slots, np.uint64(len(words.slots) - 1), signed(0)
    for row in range(len(numbers)):
        length, at = text.tokenise(data, kinds, at, tokens)
        numbers[row, 0] = length = min(length, MOST_WORDS)
        for place in range(length):
            prefetch(slots, 2 * signed(np.uint64(tokens[place, WORD] >> 1) & mask))
        for place in range(length):
            mark, slot = _mark(data, tokens[place]), np.uint64(tokens[place, WORD] >> 1) & mask
            while slots[slot, 1] and slots[slot, 0] != mark:
                slot = (slot + np.uint64(1)) & mask
            if not slots[slot, 1]:
                span = words.spans[words.used[0]]
                span[0], span[1] = tokens[place, START], tokens[place, END]
                words.used[0] += 1
                slots[slot, 0], slots[slot, 1] = mark, words.used[0]
            numbers[row, 1 + place] = signed(slots[slot, 1]) - 1
    return words.used[0]


@kernel
def _mark(data: bytes, token: np.ndarray) -> np.uint64:
    """A word's key is too short to tell 100,000 words apart, so its first bytes are mixed in."""
    half = np.uint64(4 * min(signed(token[END]) - signed(token[START]), 8))
    opening = (eight_bytes(data, token[START]) | _EITHER_CASE) & ~(~np.uint64(0) << half << half)
    return opening ^ np.uint64(token[WORD]) << np.uint64(32)


@direct
@kernel
def _keep(table: np.ndarray, ids: np.ndarray, ends: np.ndarray, first: int, words: _Words, total: np.ndarray) -> None:
    for word in range(len(ends)):
        for column in range(len(total)):
            total[column] = 0
        for piece in ids[ends[word - 1] if word else 0 : ends[word]]:
            for column in range(len(total)):
                total[column] += table[piece, column]
        words.scales[first + word] = _pack(total, words.vectors[first + word])


@direct
@kernel
def _add_up(words: _Words, numbers: np.ndarray, total: np.ndarray, packed: np.ndarray) -> None:
    for row in range(len(numbers)):
        own = numbers[row, 1 : 1 + numbers[row, 0]]
        for word in own:
            for column in range(0, len(total), 64):
                prefetch(words.vectors, word * len(total) + column)
        for column in range(len(total)):
            total[column] = 0
        for word in own:
            scale, vector = words.scales[word], words.vectors[word]
            for column in range(len(total)):
                total[column] += scale * np.float32(vector[column])
        _pack(total, packed[row])


@kernel
def _pack(vector: np.ndarray, packed: np.ndarray) -> np.float32:
    """Scale a vector to bytes, and return what one step of them is worth."""
    bits, largest = vector.view(np.int32), np.int32(0)
    for column in range(len(bits)):  # as whole numbers, which order floats alike and are compared many at once
        largest = max(largest, np.int32(bits[column] & 0x7FFFFFFF))
    step = np.int32(largest).view(np.float32) / np.float32(LARGEST)
    factor = np.float32(1 / step if step > 0 else 0)
    for column in range(len(vector)):
        packed[column] = np.int8(np.rint(vector[column] * factor))
    return step
