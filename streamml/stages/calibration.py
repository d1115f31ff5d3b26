"""The last stage: it lists each row's best labels and turns their margins into probabilities.

The map is isotonic regression over a fixed grid of margins, so it suits any decision and keeps the labels' order.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from streamml.kernels.jit import direct, kernel
from streamml.kernels.top_k import among, select_best, selection_scratch
from streamml.stages.contract import WHOLE_SET, Arrays, Chunk, State

RUNNERS_UP = 3  # labels listed beside the chosen ones
_KNOTS = 41
_HITS, _WEIGHT, _CURVE = range(3)
_PRIOR_WEIGHT = 1.0
_REFIT_EVERY = 16
_DECAY = 1 - _REFIT_EVERY / 4000  # a memory of about 4,000 examples


class Listing(NamedTuple):
    """Room for a chunk's answers, laid out as in `Predictions`, and for working them out."""

    starts: np.ndarray
    labels: np.ndarray
    probabilities: np.ndarray
    chosen: np.ndarray
    selection: np.ndarray
    pools: np.ndarray

    @classmethod
    def with_room(cls, rows: int, width: int) -> Self:
        answers = np.empty(rows * width, np.int32), np.empty(rows * width), np.empty(rows, np.int32)
        return cls(np.empty(rows + 1, np.int64), *answers, selection_scratch(width), np.empty((_KNOTS, 3)))


class Calibrator(State):
    def __init__(self) -> None:
        self._knots = np.zeros((3, _KNOTS))
        self._examples = np.zeros(1, np.int64)
        self._knots[_CURVE] = np.linspace(0, 1, _KNOTS)

    def list_labels(self, chunk: Chunk, margins: np.ndarray, listing: Listing) -> None:
        """List each row's chosen labels and runners-up, and learn."""
        _list_labels(self._knots, self._examples, chunk, margins, listing)

    def probabilities(self, margins: np.ndarray) -> np.ndarray:
        """The probabilities for an array of margins."""
        probabilities = np.empty(margins.shape)
        _convert(self._knots, margins.ravel(), probabilities.ravel())
        return probabilities

    def arrays(self) -> Arrays:
        return {"knots": self._knots, "examples": self._examples}


@kernel
def _position(margin: float) -> tuple[int, float]:
    """The knot below a margin, and how far it is to the next. Margins of any scale spread over the grid."""
    root = math.sqrt(abs(margin))
    position = (1 + math.copysign(root / (1 + root), margin)) * (_KNOTS - 1) / 2
    knot = min(int(position), _KNOTS - 2) if position >= 0 else 0
    return knot, position - knot


@kernel
def _probability(knots: np.ndarray, margin: float) -> float:
    """Divided exactly, so that it prints with four decimals."""
    knot, beyond = _position(margin)
    probability = (1 - beyond) * knots[_CURVE, knot] + beyond * knots[_CURVE, knot + 1]
    return math.floor(probability * 10_000 + 0.5) / 10_000


@kernel
def _convert(knots: np.ndarray, margins: np.ndarray, probabilities: np.ndarray) -> None:
    for place in range(len(margins)):
        probabilities[place] = _probability(knots, margins[place])


@kernel
def _refit(knots: np.ndarray, pools: np.ndarray) -> None:
    """Fit a rising curve to the knots' hit rates by pooling adjacent violators, then age the counts."""
    count = 0
    for knot in range(_KNOTS):
        hits = knots[_HITS, knot] + _PRIOR_WEIGHT * knot / (_KNOTS - 1)
        weight, first = knots[_WEIGHT, knot] + _PRIOR_WEIGHT, float(knot)
        while count and pools[count - 1, 0] * weight > hits * pools[count - 1, 1]:
            count -= 1
            hits, weight, first = hits + pools[count, 0], weight + pools[count, 1], pools[count, 2]
        pools[count, 0], pools[count, 1], pools[count, 2] = hits, weight, first
        count += 1
    for knot in range(_KNOTS - 1, -1, -1):
        count -= knot < pools[count - 1, 2]
        knots[_CURVE, knot] = pools[count - 1, 0] / pools[count - 1, 1]
        knots[_HITS, knot] *= _DECAY
        knots[_WEIGHT, knot] *= _DECAY


@kernel
def _learn(knots: np.ndarray, margins: np.ndarray, listed: np.ndarray, truth: np.ndarray) -> None:
    for label in listed:
        knot, beyond = _position(margins[label])
        hit = among(truth, label)
        for place, weight in ((knot, 1 - beyond), (knot + 1, beyond)):
            knots[_HITS, place] += weight * hit
            knots[_WEIGHT, place] += weight


@direct
@kernel
def _list_labels(knots: np.ndarray, examples: np.ndarray, chunk: Chunk, margins: np.ndarray, listing: Listing) -> None:
    starts, labels, probabilities, chosen, scratch, pools = listing
    starts[0] = 0
    for row in range(len(chunk.label_kinds)):
        own, positive = margins[row, : chunk.known[row]], np.int32(0)
        for label in range(len(own)):
            positive = np.int32(positive + (own[label] > 0))
        chosen[row], starts[row + 1] = positive, starts[row] + min(positive + RUNNERS_UP, len(own))
        listed = labels[starts[row] : starts[row + 1]]
        select_best(own, listed, scratch)
        for place in range(len(listed)):
            probabilities[starts[row] + place] = _probability(knots, own[listed[place]])
        if chunk.label_kinds[row] == WHOLE_SET:  # partial feedback is a biased sample
            _learn(knots, own, listed, chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]])
            examples[0] += 1
            if examples[0] % _REFIT_EVERY == 0:
                _refit(knots, pools)
