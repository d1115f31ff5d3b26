"""Cosine nearest neighbours over the latest examples, found through an inverted index."""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from streamml.kernels.jit import allocating_kernel, direct, kernel, prefetch, signed
from streamml.kernels.top_k import select_best, selection_scratch
from streamml.stages.contract import WHOLE_SET, Arrays, Chunk, Context, Ranker, RankerState

_POSTINGS_PER_ROW = 512  # with longer rows than this on average, the window holds fewer
_LONGEST_SEGMENT = 1 << 17  # postings

# A posting's gap leads back to the one before it in its bucket. A gap of -n says that n more lie directly before it.
_KEY, _VALUE, _ROW, _GAP = range(4)
_SEGMENT, _FIRST_LABEL, _END_LABEL, _DIGEST = range(4)  # a row
_LEARNED, _KEPT, _NEXT_POSTING, _NEXT_LABEL, _OPEN_SEGMENT = range(5)  # progress


class _Index(NamedTuple):
    """Postings, labels and rows are numbered without end, and kept in rings: number n lies at n % length."""

    progress: np.ndarray
    postings: np.ndarray
    buckets: np.ndarray  # the number of each bucket's latest posting
    labels: np.ndarray
    rows: np.ndarray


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
        self.check_range("neighbours", 1, 10_000)
        self.check_range("window", 1, 4_000_000)

    def start(self, context: Context) -> RankerState:
        return _NeighboursState(self, context.budget)


class _NeighboursState(RankerState):
    needs_replays = False

    def __init__(self, settings: NearestNeighbours, budget: int) -> None:
        window = min(settings.window, budget // 256)
        ring = 1 << int(math.log2(min(max(window * _POSTINGS_PER_ROW, 1 << 16), budget // 21, 1 << 28)))
        self._index = _Index(
            progress=np.array([0, 0, 1, 0, 1]),
            postings=np.zeros((ring, 4), np.int32),
            buckets=np.zeros(ring // 16, np.int64),
            labels=np.zeros(ring // 4, np.int32),
            rows=np.zeros((window, 4), np.int64),
        )
        self._neighbours = settings.neighbours

    def rank(self, chunk: Chunk, scores: np.ndarray) -> None:
        _rank(chunk, scores, self._index, self._neighbours, False)

    def rank_again(self, chunk: Chunk, scores: np.ndarray) -> None:
        _rank(chunk, scores, self._index, self._neighbours, True)

    def arrays(self) -> Arrays:
        progress, postings, _, labels, rows = self._index
        return self._index._asdict() | {
            "postings": postings[: progress[_NEXT_POSTING]],
            "labels": labels[: progress[_NEXT_LABEL]],
            "rows": rows[: progress[_LEARNED]],
        }

    def restore(self, arrays: Arrays) -> None:
        for name, array in self._index._asdict().items():
            array[: len(arrays[name])] = arrays[name]


@direct
@allocating_kernel
def _rank(chunk: Chunk, scores: np.ndarray, index: _Index, neighbours: int, skip_self: bool) -> None:
    progress, rows = index.progress, index.rows
    products, nearest = np.empty(len(rows), np.float32), np.empty(neighbours, np.int32)
    scratch = selection_scratch(len(rows))
    for row in range(len(chunk.label_kinds)):
        start, end = chunk.starts[row], chunk.starts[row + 1]
        keys, values, raw = chunk.keys[start:end], chunk.values[start:end], chunk.raw[start:end].view(np.int32)
        energy, digest = 0.0, signed(0)
        for entry in range(len(keys)):
            energy += np.float64(values[entry]) ** 2
            digest += signed(keys[entry]) * (2 * signed(raw[entry]) + 1)
        if not energy:
            continue
        scale, newest, by_age = 1 / math.sqrt(energy), progress[_LEARNED] - 1, products[: progress[_KEPT]]

        _dot_products(index, keys, values, np.empty((len(keys), 2), np.int64), by_age)
        if skip_self:
            for age in range(len(by_age)):
                if rows[(newest - age) % len(rows), _DIGEST] == digest:
                    by_age[age] = 0.0
        select_best(by_age, nearest[: len(by_age)], scratch)
        for age in nearest[: len(by_age)]:
            voter = rows[(newest - age) % len(rows)]
            for number in range(voter[_FIRST_LABEL], voter[_END_LABEL]):
                scores[0, row, index.labels[number % len(index.labels)]] += max(by_age[age], 0.0) * scale

        labels = chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]]
        if chunk.label_kinds[row] == WHOLE_SET and max(len(keys), len(labels)) <= len(index.labels):
            _remember(index, keys, values, scale, labels, digest)
            length = progress[_NEXT_POSTING] - progress[_OPEN_SEGMENT]
            if length >= min(_LONGEST_SEGMENT, len(index.postings) // 16):
                _close_segment(index, np.empty((length, 4), np.int32))


@kernel
def _dot_products(index: _Index, keys: np.ndarray, values: np.ndarray, walks: np.ndarray, by_age: np.ndarray) -> None:
    """A row's product with each kept row, newest first. The buckets are walked in step, to overlap cache misses."""
    postings, floats, mask = index.postings, index.postings.view(np.float32), len(index.postings) - 1
    newest = index.progress[_LEARNED] - 1
    oldest_posting = max(1, index.progress[_NEXT_POSTING] - len(postings))
    for place in range(len(by_age)):
        by_age[place] = 0.0
    count = len(keys)
    for entry in range(count):
        walks[entry, 0], walks[entry, 1] = entry, index.buckets[keys[entry] % len(index.buckets)]
    while count:
        walking, count = count, 0
        for turn in range(walking):
            entry, number = walks[turn, 0], walks[turn, 1]
            first = number + min(postings[number & mask, _GAP], 0)
            if first < oldest_posting or np.uint32(newest - postings[number & mask, _ROW]) >= len(by_age):
                continue
            key, value = np.int32(keys[entry]), values[entry]
            for member in range(first, number + 1):
                at = np.uint64(member & mask)
                age = np.uint32(newest - postings[at, _ROW])
                if postings[at, _KEY] == key and age < len(by_age):
                    by_age[age] += value * floats[at, _VALUE]
            number = first - postings[first & mask, _GAP]
            prefetch(postings, 4 * (number & mask))
            walks[count, 0], walks[count, 1] = entry, number
            count += 1


@kernel
def _remember(
    index: _Index, keys: np.ndarray, values: np.ndarray, scale: float, labels: np.ndarray, digest: int
) -> None:
    """Index a row at unit length, and drop the oldest rows that it displaces."""
    progress, postings, buckets, label_ring, rows = index
    floats, row = postings.view(np.float32), rows[progress[_LEARNED] % len(rows)]
    row[_SEGMENT], row[_FIRST_LABEL], row[_DIGEST] = progress[_OPEN_SEGMENT], progress[_NEXT_LABEL], digest
    for label in labels:
        label_ring[progress[_NEXT_LABEL] % len(label_ring)] = label
        progress[_NEXT_LABEL] += 1
    row[_END_LABEL] = progress[_NEXT_LABEL]
    for entry in range(len(keys)):
        number, bucket = progress[_NEXT_POSTING], keys[entry] % len(buckets)
        at = number % len(postings)
        postings[at, _KEY], floats[at, _VALUE] = np.int32(keys[entry]), values[entry] * scale
        postings[at, _ROW], postings[at, _GAP] = progress[_LEARNED], min(number - buckets[bucket], 2 * len(postings))
        buckets[bucket] = number
        progress[_NEXT_POSTING] += 1

    progress[_LEARNED] += 1
    progress[_KEPT] = min(progress[_KEPT] + 1, len(rows))
    oldest_posting, oldest_label = progress[_NEXT_POSTING] - len(postings), progress[_NEXT_LABEL] - len(label_ring)
    while True:
        oldest = rows[(progress[_LEARNED] - progress[_KEPT]) % len(rows)]
        if oldest[_SEGMENT] >= oldest_posting and oldest[_FIRST_LABEL] >= oldest_label:
            break
        progress[_KEPT] -= 1


@kernel
def _close_segment(index: _Index, copies: np.ndarray) -> None:
    """Move each bucket's postings in the open segment side by side, so that walks read memory in order."""
    progress, postings, buckets, _, _ = index
    first, end, ring = progress[_OPEN_SEGMENT], progress[_NEXT_POSTING], len(postings)
    for number in range(first, end):
        for field in range(4):
            copies[number - first, field] = postings[number % ring, field]
    target = end
    for latest in range(end - 1, first - 1, -1):
        if not copies[latest - first, _GAP]:  # already moved
            continue
        buckets[np.uint32(copies[latest - first, _KEY]) % len(buckets)] = head = target - 1
        number = latest
        while number >= first:
            copy = copies[number - first]
            target, number, copy[_GAP] = target - 1, number - copy[_GAP], 0
            for field in range(_GAP):
                postings[target % ring, field] = copy[field]
        postings[head % ring, _GAP] = target - head
        postings[target % ring, _GAP] = target - number
    progress[_OPEN_SEGMENT] = end
