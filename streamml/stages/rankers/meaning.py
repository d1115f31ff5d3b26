"""The ranker for embeddings: ridge regression by recursive least squares, with one covariance for all labels.

A label's weights are the covariance times the sum of its examples' vectors, and are never formed. So an example
updates only the covariance and its own labels' sums. A sum starts from the vector of the label's name.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamml.errors import CapacityError
from streamml.kernels.jit import direct, kernel, prefetch
from streamml.kernels.simd import LANES, aligned, dot, load, total
from streamml.kernels.top_k import share_among_best
from streamml.stages import drift
from streamml.stages.contract import NOTHING, WHOLE_SET, Arrays, Chunk, RankerState
from streamml.stages.decisions import rls

# The channels: the regression's estimate, the likeness to the label's mean example, and the likeness to its name.
ESTIMATE, LIKE_EXAMPLES, LIKE_NAME = range(3)
CHANNELS = 3

RIDGE = 1.5
NAME_WEIGHT = 1.5  # examples that a name is worth
MEMORY = 8192.0  # examples; `rls.forget` then fades them every FADE_EVERY, at any width
FADE_EVERY = 16
MEAN_PRIOR = 2  # vectors of zeros that a mean starts from, so that the first ones are not centred to nothing

_EXAMPLES, _ALARM = range(2)
_COUNT, _SCALE = range(2)
_BY_LABEL = ("names", "sums", "labels")
_CACHED_LABELS, _AHEAD = 256, 4  # with more labels than the first, vectors are loaded so many labels ahead


class _Learned(NamedTuple):
    covariance: np.ndarray
    mean: np.ndarray  # of the examples
    name_total: np.ndarray
    totals: np.ndarray
    names: np.ndarray  # centred, at unit length
    sums: np.ndarray
    labels: np.ndarray  # each one's examples, and what brings its centred sum to unit length


class MeaningRanker(RankerState):
    """It has no width, and no scores, until it is given a name or an example."""

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self.named = self._known = 0
        self.set_width(0)

    def set_width(self, width: int) -> None:
        self.width = width
        self._scratch = aligned(3, width)
        self._learned = _Learned(
            *(aligned(width, width), aligned(width), aligned(width), np.zeros(_ALARM + drift.SIZE)),
            *(aligned(0, width), aligned(0, width), aligned(0, 2)),
        )
        for array in self._learned:
            array.fill(0)
        np.fill_diagonal(self._learned.covariance, 1 / RIDGE)

    def check_room(self, labels: int, width: int = 0) -> None:
        width = width or self.width
        if 4 * width * (width + 2 * labels) > self._budget:
            raise CapacityError(f"{labels:,} labels with vectors of {width:,} numbers do not fit: raise --memory-mb")

    def _reserve(self, labels: int) -> None:
        self._known = max(self._known, labels)
        if labels > len(self._learned.labels):
            for name in _BY_LABEL:
                old = getattr(self._learned, name)
                new = aligned(labels + labels // 2, old.shape[1])
                new[: len(old)], new[len(old) :] = old, 0
                self._learned = self._learned._replace(**{name: new})

    def name_labels(self, vectors: Sequence[bytes]) -> None:
        """Take the vectors of the next labels' names. What all names share says nothing, so it is taken off."""
        first, self.named = self.named, self.named + len(vectors)
        self._reserve(self.named)
        learned, packed = self._learned, b"".join(vector or bytes(self.width) for vector in vectors)
        names = _unit(np.frombuffer(packed, np.int8).reshape(-1, self.width).astype(np.float32))
        learned.name_total[:] += names.sum(axis=0)
        centred = _unit(names - learned.name_total / (self.named + MEAN_PRIOR)) * names.any(axis=1, keepdims=True)
        learned.names[first : self.named], learned.sums[first : self.named] = centred, NAME_WEIGHT * centred
        learned.labels[first : self.named, _SCALE] = 1 / NAME_WEIGHT

    def rank(self, chunk: Chunk, scores: np.ndarray) -> None:
        if self.width:
            self._reserve(chunk.known.item(-1))
            _rank(self._learned, self._scratch, chunk, scores)

    def arrays(self) -> Arrays:
        arrays = self._learned._asdict()
        known = self._known if self.width else 0
        return arrays | {name: arrays[name][:known] for name in _BY_LABEL} | {"named": np.array([self.named])}

    def restore(self, arrays: Arrays) -> None:
        self.set_width(len(arrays["mean"]))
        self._known, self.named = 0, int(arrays["named"][0])
        self._reserve(len(arrays["labels"]))
        super().restore(arrays)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


@direct
@kernel
def _rank(learned: _Learned, scratch: np.ndarray, chunk: Chunk, scores: np.ndarray) -> None:
    x, centred, gain = scratch[0], scratch[1], scratch[2]
    for row in range(len(chunk.label_kinds)):
        if not _unpack(chunk.vectors[row], x):
            continue
        for i in range(len(x)):
            centred[i], gain[i] = x[i] - learned.mean[i], dot(x, learned.covariance[i])
        along_mean = dot(centred, learned.mean)
        for label in range(chunk.known[row]):
            name, count = learned.names[label], learned.labels[label, _COUNT]
            # Without examples the sum is a multiple of the name. Reading only that halves a large taxonomy's cost.
            own, factor = (learned.sums[label], np.float32(1)) if count else (name, np.float32(NAME_WEIGHT))
            if chunk.known[row] > _CACHED_LABELS:
                _fetch(learned, min(label + _AHEAD, chunk.known[row] - 1))
            estimate, likeness, like_name = _three_dots(gain, centred, own, x, name)
            scores[ESTIMATE, row, label], scores[LIKE_NAME, row, label] = factor * estimate, like_name
            scores[LIKE_EXAMPLES, row, label] = (factor * likeness - count * along_mean) * learned.labels[label, _SCALE]
        if chunk.label_kinds[row] == NOTHING:
            continue
        truth, known = chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]], chunk.known[row + 1]
        _learn(learned, x, gain, truth, known)
        if chunk.fair and chunk.label_kinds[row] == WHOLE_SET and len(truth):
            hits = share_among_best(scores[ESTIMATE, row, :known], truth)
            if drift.collapsed(learned.totals[_ALARM:], hits):
                _start_over(learned, known, gain)


@kernel
def _fetch(learned: _Learned, label: int) -> None:
    name = learned.names[label]
    own = learned.sums[label] if learned.labels[label, _COUNT] else name
    for at in range(0, len(name), LANES):
        prefetch(name, at)
        prefetch(own, at)


@kernel
def _three_dots(
    gain: np.ndarray, centred: np.ndarray, own: np.ndarray, x: np.ndarray, name: np.ndarray
) -> tuple[np.float32, np.float32, np.float32]:
    """The first two with `own`, and `x` with `name`, in one pass so that their sums do not wait in turn."""
    whole, rest = len(x) - len(x) % LANES, len(x) % LANES
    one, two = load(gain, whole, rest) * load(own, whole, rest), load(centred, whole, rest) * load(own, whole, rest)
    three = load(x, whole, rest) * load(name, whole, rest)
    for at in range(0, whole, LANES):
        one += load(gain, at, LANES) * load(own, at, LANES)
        two += load(centred, at, LANES) * load(own, at, LANES)
        three += load(x, at, LANES) * load(name, at, LANES)
    return total(one), total(two), total(three)


@kernel
def _unpack(packed: np.ndarray, x: np.ndarray) -> bool:
    """Fill `x` with a row's vector at unit length, if it has one."""
    for i in range(len(x)):
        x[i] = packed[i]
    length = np.sqrt(dot(x, x))
    factor = np.float32(1 / max(length, 1))
    for i in range(len(x)):
        x[i] *= factor
    return length > 0


@kernel
def _learn(learned: _Learned, x: np.ndarray, gain: np.ndarray, truth: np.ndarray, known: int) -> None:
    """A label that a row does not list as relevant counts as irrelevant, also in partial feedback."""
    rls.shrink(learned.covariance, 1 / (1 + max(dot(x, gain), 0.0)), gain, len(x))
    learned.totals[_EXAMPLES] += 1
    clock = int(learned.totals[_EXAMPLES])
    rate = np.float32(1 / min(clock + MEAN_PRIOR, MEMORY))
    for i in range(len(x)):
        learned.mean[i] += rate * (x[i] - learned.mean[i])
    for label in truth:
        if label >= 0:
            for i in range(len(x)):
                learned.sums[label, i] += x[i]
            learned.labels[label, _COUNT] += 1
            _rescale(learned, label, gain)
    if clock % FADE_EVERY == 0:
        memory = max(MEMORY, FADE_EVERY * len(x))
        rls.forget(learned.covariance, learned.sums, len(x), 0, clock, memory, RIDGE, gain)
        _fade(learned, known, np.float32(math.exp(-FADE_EVERY / memory)), gain)
    elif clock < FADE_EVERY:  # the mean still moves quickly
        _fade(learned, known, np.float32(1), gain)


@kernel
def _fade(learned: _Learned, known: int, kept: np.float32, scratch: np.ndarray) -> None:
    """Examples fade, and names do not."""
    refill = np.float32((1 - kept) * NAME_WEIGHT)
    for label in range(known):
        if not learned.labels[label, _COUNT]:
            continue
        own, name = learned.sums[label], learned.names[label]
        for i in range(len(own)):
            own[i] = kept * own[i] + refill * name[i]
        learned.labels[label, _COUNT] *= kept
        _rescale(learned, label, scratch)


@kernel
def _rescale(learned: _Learned, label: int, centred: np.ndarray) -> None:
    own, count = learned.sums[label], learned.labels[label, _COUNT]
    for i in range(len(own)):
        centred[i] = own[i] - count * learned.mean[i]
    learned.labels[label, _SCALE] = 1 / max(math.sqrt(dot(centred, centred)), 0.01)


@kernel
def _start_over(learned: _Learned, known: int, scratch: np.ndarray) -> None:
    for i, j in np.ndindex(learned.covariance.shape):
        learned.covariance[i, j] = (i == j) / RIDGE
    _fade(learned, known, np.float32(0), scratch)
