"""Cosine nearest neighbours over the latest examples, found through an inverted index."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from streamml.compiled import kernel
from streamml.ranges import check_range
from streamml.selection import select_best
from streamml.stage import WHOLE_SET, Arrays, Chunk, Context, Ranker, RankerState

_POSTINGS_PER_ROW = 256  # with longer rows than this on average, the window holds fewer

_KEY, _VALUE, _PLACE, _GAP = range(4)  # a posting; the gap leads back to the one before it in its bucket
_START, _LABELS, _DIGEST = range(3)  # a row of the window; its labels take the first of its postings
_OLDEST, _LEARNED, _HEAD = range(3)  # progress: the rows in the window, and the next posting's number


@dataclass(frozen=True)
class NearestNeighbours(Ranker):
    """Scores a label by the summed cosines of the nearest examples that have it.

    Parameters
    ----------
    neighbours
        How many examples vote.
    window
        How many of the latest examples are kept, if the memory budget allows.
    """

    name: ClassVar[str] = "knn"
    neighbours: int = 30
    window: int = 20_000

    def __post_init__(self) -> None:
        check_range(self, "neighbours", 1, 10_000)
        check_range(self, "window", 1, 4_000_000)

    def start(self, context: Context) -> RankerState:
        return _NeighboursState(self, context.budget)


class _NeighboursState(RankerState):
    def __init__(self, settings: NearestNeighbours, budget: int) -> None:
        window = min(settings.window, budget // 256)
        wanted = max(window * _POSTINGS_PER_ROW, 1 << 16)
        postings = 1 << int(math.log2(min(wanted, budget // 20)))
        self._postings = np.zeros((postings, 4), np.int32)  # a ring, in which posting n lies at n % length
        self._buckets = np.zeros(postings // 16, np.int64)  # the number of each bucket's latest posting
        self._rows = np.zeros((window, 3), np.int64)  # a ring likewise
        self._progress = np.array([0, 0, 1])
        self._cosines = np.zeros(window, np.float32)
        self._nearest = np.zeros(settings.neighbours, np.int32)

    def rank(self, chunk: Chunk, scores: np.ndarray) -> None:
        self._rank(chunk, scores, skip_self=False)

    def rank_again(self, chunk: Chunk, scores: np.ndarray) -> None:
        self._rank(chunk, scores, skip_self=True)

    def arrays(self) -> Arrays:
        return {
            "postings": self._postings[: self._progress[_HEAD]],
            "buckets": self._buckets,
            "rows": self._rows[: self._progress[_LEARNED]],
            "progress": self._progress,
        }

    def restore(self, arrays: Arrays) -> None:
        self._progress[:] = arrays["progress"]
        for name, array in self.arrays().items():
            array[:] = arrays[name]

    def _rank(self, chunk: Chunk, scores: np.ndarray, *, skip_self: bool) -> None:
        cursors = np.empty((2, np.diff(chunk.starts).max(initial=0)), np.int64)
        state = self._postings, self._buckets, self._rows, self._progress
        _rank(chunk, scores, *state, self._cosines, self._nearest, cursors, skip_self)


@kernel
def _rank(
    chunk: Chunk,
    scores: np.ndarray,
    postings: np.ndarray,
    buckets: np.ndarray,
    rows: np.ndarray,
    progress: np.ndarray,
    cosines: np.ndarray,
    nearest: np.ndarray,
    cursors: np.ndarray,
    skip_self: bool,
) -> None:
    for row in range(len(chunk.lessons)):
        start, end = chunk.starts[row], chunk.starts[row + 1]
        keys, values, raw = chunk.keys[start:end], chunk.values[start:end], chunk.raw[start:end].view(np.int32)
        energy, digest = 0.0, 0
        for entry in range(len(keys)):
            energy += np.float64(values[entry]) ** 2
            digest += np.int64(keys[entry]) * (2 * np.int64(raw[entry]) + 1)
        if not energy:
            continue
        scale = 1 / math.sqrt(energy)

        if progress[_LEARNED]:
            _dot_products(
                postings, buckets, rows[progress[_OLDEST] % len(rows), _START], keys, values, cursors, cosines
            )
            if skip_self:
                for place in range(len(rows)):
                    if rows[place, _DIGEST] == digest:
                        cosines[place] = 0.0
            used = cosines[: progress[_LEARNED]]
            select_best(used, nearest[: len(used)])
            for place in nearest[: len(used)]:
                if cosines[place] <= 0:
                    break
                for number in range(rows[place, _START], rows[place, _START] + rows[place, _LABELS]):
                    scores[0, row, postings[number % len(postings), _KEY]] += cosines[place] * scale
            for place in range(len(used)):
                used[place] = 0.0

        if chunk.lessons[row] == WHOLE_SET:
            labels = chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]]
            _remember(postings, buckets, rows, progress, keys, values, scale, labels, digest)


@kernel
def _dot_products(
    postings: np.ndarray,
    buckets: np.ndarray,
    oldest: int,
    keys: np.ndarray,
    values: np.ndarray,
    cursors: np.ndarray,
    products: np.ndarray,
) -> None:
    """Walk every feature's chain back to the oldest posting, all in step so that their cache misses overlap."""
    entries, numbers, floats = cursors[0], cursors[1], postings.view(np.float32)
    count = 0
    for entry in range(len(keys)):
        entries[count], numbers[count] = entry, buckets[keys[entry] % len(buckets)]
        count += numbers[count] >= oldest
    while count:
        walking, count = count, 0
        for turn in range(walking):
            entry, number = np.uint64(entries[turn]), numbers[turn]
            at = np.uint64(number & (len(postings) - 1))
            if np.uint32(postings[at, _KEY]) == keys[entry]:
                products[np.uint32(postings[at, _PLACE])] += values[entry] * floats[at, _VALUE]
            number -= postings[at, _GAP]
            entries[np.uint64(count)], numbers[np.uint64(count)] = entry, number
            count += number >= oldest


@kernel
def _remember(
    postings: np.ndarray,
    buckets: np.ndarray,
    rows: np.ndarray,
    progress: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    scale: float,
    labels: np.ndarray,
    digest: int,
) -> None:
    """Index a row at unit length, and drop the oldest rows that it displaces."""
    ring, floats = len(postings), postings.view(np.float32)
    number, place = progress[_HEAD], progress[_LEARNED] % len(rows)
    end = number + len(labels) + len(keys)
    if end - number > ring:
        return
    rows[place, _START], rows[place, _LABELS], rows[place, _DIGEST] = number, len(labels), digest
    for label in labels:
        postings[number % ring, _KEY] = label
        number += 1
    for entry in range(len(keys)):
        at, bucket = number % ring, keys[entry] % len(buckets)
        postings[at, _KEY], floats[at, _VALUE], postings[at, _PLACE] = keys[entry], values[entry] * scale, place
        postings[at, _GAP] = min(number - buckets[bucket], ring)
        buckets[bucket] = number
        number += 1

    progress[_HEAD] = end
    progress[_LEARNED] += 1
    progress[_OLDEST] = max(progress[_OLDEST], progress[_LEARNED] - len(rows))
    while rows[progress[_OLDEST] % len(rows), _START] < end - ring:
        progress[_OLDEST] += 1
