"""A bounded, uniform sample of past rows, as hashed features in the order of their keys. It holds no text.

Each row is kept with the same chance. When the sample is full it drops every other row, and the chance is halved.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from streamml.kernels.jit import direct, kernel, signed
from streamml.kernels.memory import table
from streamml.stages.contract import WHOLE_SET, Arrays, Chunk
from streamml.stages.features.numbers import sort_keys
from streamml.stages.feedback import tuning

# The index: these counts, and then where each row starts in `words`, with one more for the end of the last.
_ROWS, _OFFERED, _HALVINGS, _KNOWN, _STARTS = range(5)
# A row: this header, its keys, values and raw values, its labels, and the bytes of its vector.
_FEATURES, _LABELS, _HAS_TEXT, _WIDTH, _HEADER = range(5)
_WHOLE = np.array([WHOLE_SET], np.uint8)


class Sample(NamedTuple):
    places: np.ndarray  # the index
    words: np.ndarray

    @classmethod
    def with_room(cls, rows: int, budget: int) -> Self:
        return cls(np.zeros(_STARTS + rows + 1, np.int64), table(budget // 4, dtype=np.uint32))

    @property
    def size(self) -> int:
        size: int = self.places.item(_ROWS)
        return size

    @property
    def known(self) -> int:
        """How many labels there were when it was last offered a row. A later one may apply to its rows."""
        known: int = self.places.item(_KNOWN)
        return known

    def arrays(self) -> Arrays:
        places = self.places[: _STARTS + self.size + 1]
        return {"places": places, "words": self.words[: places[-1]]}

    def draw(self, luck: int, like: Chunk, thinned: bool = False, apart: bool = False) -> Chunk:
        """A random row, to follow the one row of `like`. A model hardly knows a `thinned` row again.

        `apart` draws thinned rows and whole ones from different parts, so that replays do not spoil the tests.
        """
        place = luck % self.size
        if apart:
            tested = place - place % tuning.TESTED_EVERY
            place = tested if thinned else max(place, tested + 1) % self.size
        words = self.words[self.places.item(_STARTS + place) :]
        features, size, has_text, width = words[:_HEADER].tolist()
        keys, values, raw = words[_HEADER : _HEADER + 3 * features].reshape(3, features)
        values, rest = values.view(np.float32), words[_HEADER + 3 * features :]
        if thinned:
            left = keys * np.uint32(luck >> 24 & 0xFFFFFFFF | 1) < int(tuning.THINNED * 2**32)
            values = values * left * np.float32(tuning.THINNED**-0.5)
        vectors = like.vectors
        if vectors.size:
            vectors = rest[size:].view(np.int8)[None, :width] if width == vectors.size else np.zeros_like(vectors)
        starts, label_starts = np.array([[0, features], [0, size]])
        labels = _WHOLE, label_starts, rest[:size].view(np.int32), like.known[1:].repeat(2)
        return Chunk(starts, keys, values, raw.view(np.float32), *labels, np.array([has_text], bool), vectors, False)


class Freshness:
    """Whether the rankers still agree with the sample. They stop when the labels change their meaning."""

    def __init__(self) -> None:
        self.array = np.zeros(3)

    @property
    def usual_hits(self) -> float:
        return float(self.array[-1])

    @property
    def lost(self) -> bool:
        _, recent, usual = self.array.tolist()
        return bool(recent < tuning.OUTDATED * usual)

    def add(self, hit: bool) -> None:
        """Take whether a sampled row had the label with the best score."""
        tests, recent, usual = self.array.tolist()
        tests += 1
        recent += (hit - recent) / min(tests, tuning.RECENT_TESTS)
        self.array[:] = tests, recent, usual + (hit - usual) / tests * (tests <= tuning.RECENT)

    def renew(self, rows: float) -> None:
        """New rows have been offered, so the present agreement becomes more usual."""
        tests, recent, usual = self.array.tolist()
        self.array[:] = tests, recent, recent + (usual - recent) * math.exp(-rows / tuning.RENEWAL)


@kernel
def scramble(number: int) -> int:
    """62 well-mixed bits, from which the stage's random draws are made."""
    bits = (np.uint64(number) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    return signed((bits ^ bits >> np.uint64(27)) >> np.uint64(2))


@kernel
def offer(sample: Sample, chunk: Chunk, row: int) -> bool:
    """Keep a row, or not, as chance has it, and say which."""
    places, words = sample
    places[_OFFERED] += 1
    places[_KNOWN] = chunk.known[row + 1]
    if scramble(places[_OFFERED]) & (1 << places[_HALVINGS]) - 1:
        return False
    features, size = chunk.starts[row + 1] - chunk.starts[row], chunk.label_starts[row + 1] - chunk.label_starts[row]
    length = _HEADER + 3 * features + size + (chunk.vectors.shape[1] + 3) // 4
    if length * tuning.LONGEST_SHARE > len(words):
        return False
    while _STARTS + places[_ROWS] + 1 == len(places) or places[_STARTS + places[_ROWS]] + length + 1 > len(words):
        _halve(sample)
    start = places[_STARTS + places[_ROWS]]
    _write(chunk, row, words[start : start + length + 1])
    places[_ROWS] += 1
    places[_STARTS + places[_ROWS]] = start + length
    return True


offer_directly = direct(offer)


@kernel
def _write(chunk: Chunk, row: int, words: np.ndarray) -> None:
    start, end = chunk.starts[row], chunk.starts[row + 1]
    labels, features = chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]], end - start
    words[_FEATURES], words[_LABELS], words[_WIDTH] = features, len(labels), chunk.vectors.shape[1]
    words[_HAS_TEXT] = chunk.has_text[row]
    keys, values, raw = words[_HEADER:], words[_HEADER + features :], words[_HEADER + 2 * features :]
    sort_keys(
        chunk.keys[start:end], keys.view(np.int32), values.view(np.int32)
    )  # in their own order they spell the text
    for place in range(features):
        entry = start + keys[place]
        keys[place], values[place] = chunk.keys[entry], chunk.values.view(np.uint32)[entry]
        raw[place] = chunk.raw.view(np.uint32)[entry]
    rest = words[_HEADER + 3 * features :]
    for place in range(len(rest)):
        rest[place] = labels[place] if place < len(labels) else 0
    vector = rest[len(labels) :].view(np.int8)
    for place in range(chunk.vectors.shape[1]):
        vector[place] = chunk.vectors[row, place]


@kernel
def _halve(sample: Sample) -> None:
    """Keep a random one of each two rows."""
    places, words = sample
    starts, end = places[_STARTS:], 0
    places[_ROWS] //= 2
    places[_HALVINGS] = min(places[_HALVINGS] + 1, tuning.MOST_HALVINGS)
    for pair in range(places[_ROWS]):
        row = 2 * pair + (scramble(places[_OFFERED] + pair) >> 20 & 1)
        source, target = words[starts[row] : starts[row + 1]], words[end:]
        for word in range(len(source)):
            target[word] = source[word]
        starts[pair], end = end, end + len(source)
    starts[places[_ROWS]] = end


@kernel
def clear(sample: Sample) -> None:
    sample.places[_ROWS] = sample.places[_HALVINGS] = 0
