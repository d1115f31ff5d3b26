"""The last stage: it lists each row's best labels and turns their margins into probabilities.

The map is isotonic regression over a fixed grid of margins, so it suits any decision and keeps the labels' order.
A finer grid counts how often chosen labels were right, which tells the cut that keeps a given precision.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from streamml.kernels.jit import direct, kernel
from streamml.kernels.top_k import among, count_above, select_best, selection_scratch
from streamml.stages.contract import WHOLE_SET, Arrays, Chunk, State

RUNNERS_UP = 3  # labels listed beside the chosen ones
STEPS = 10_000  # probabilities have four decimals
_KNOTS, _LEVELS = 41, 256
_HITS, _WEIGHT, _CURVE = range(3)
_PRIOR_WEIGHT = 1.0
_REFIT_EVERY = 16
_DECAY = 1 - _REFIT_EVERY / 4000  # a memory of about 4,000 examples
_FEWEST_MISSES = 3  # that a precision must allow among the labels that vouch for it: the rule of three


class Calibration(NamedTuple):
    knots: np.ndarray
    levels: np.ndarray  # the hits and the weight of positive margins
    examples: np.ndarray
    prior: np.ndarray  # the curve before any example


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

    def first(self, rows: int) -> Self:
        """The same room, for fewer rows."""
        return self._replace(starts=self.starts[: rows + 1], chosen=self.chosen[:rows])


def _add_levels(arrays: Arrays) -> Arrays:
    """Revision 1 counted only at the knots. Each one's counts go to the lowest level that they can have come from."""
    levels, middle = np.zeros((2, _LEVELS)), _KNOTS // 2
    levels[:, np.arange(middle) * _LEVELS // middle] = arrays["knots"][:_CURVE, middle + 1 :]
    return {**arrays, "levels": levels}


class Calibrator(State):
    migrations = (_add_levels,)

    def __init__(self, odds_at_cut: float | None = None) -> None:
        prior = np.linspace(0, 1, _KNOTS)
        if odds_at_cut is not None:
            squeezed = 2 * prior[1:-1] - 1
            margins = np.sign(squeezed) * (squeezed / (1 - abs(squeezed))) ** 2
            prior[1:-1] = (1 + np.tanh((margins + odds_at_cut) / 2)) / 2
        self.learned = Calibration(np.zeros((3, _KNOTS)), np.zeros((2, _LEVELS)), np.zeros(1, np.int64), prior)
        self.learned.knots[_CURVE] = prior

    def list_labels(self, chunk: Chunk, margins: np.ndarray, listing: Listing) -> None:
        """List each row's chosen labels and runners-up, and learn."""
        _list_labels(self.learned, chunk, margins, listing)

    def probabilities(self, margins: np.ndarray) -> np.ndarray:
        """The probabilities of all of one row's labels."""
        probabilities = np.empty(len(margins))
        _convert(self.learned, margins, (-margins).argsort(), probabilities)
        return probabilities

    def can_keep(self, precision: float) -> bool:
        """Whether some cut is known to keep this precision."""
        return cut_for(self.learned, precision) < math.inf

    def arrays(self) -> Arrays:
        return {"knots": self.learned.knots, "levels": self.learned.levels, "examples": self.learned.examples}


@kernel
def _squeeze(margin: float) -> float:
    """Between -1 and 1, so that margins of any scale spread over a grid."""
    root = math.sqrt(abs(margin))
    return math.copysign(root / (1 + root), margin)


@kernel
def _position(margin: float) -> tuple[int, float]:
    """The knot below a margin, and how far it is to the next."""
    position = (1 + _squeeze(margin)) * (_KNOTS - 1) / 2
    knot = min(int(position), _KNOTS - 2) if position >= 0 else 0
    return knot, position - knot


@kernel
def probability(learned: Calibration, margin: float, share: float) -> float:
    """Divided exactly, so that it prints with four decimals.

    Only listed labels are learned from, so the curve is too high below them. There Zipf's law takes over: `share` is
    the length of the usual list over the label's rank.
    """
    knot, beyond = _position(margin)
    on_curve = (1 - beyond) * learned.knots[_CURVE, knot] + beyond * learned.knots[_CURVE, knot + 1]
    return math.floor(on_curve * min(share, 1.0) * STEPS + 0.5) / STEPS


@direct
@kernel
def _convert(learned: Calibration, margins: np.ndarray, order: np.ndarray, probabilities: np.ndarray) -> None:
    usual, rank = count_above(margins, 0.0) + RUNNERS_UP, 1
    for place, label in enumerate(order):
        rank = place + 1 if place and margins[label] < margins[order[place - 1]] else rank
        probabilities[label] = probability(learned, margins[label], usual / rank)


@kernel
def cut_for(learned: Calibration, precision: float) -> float:
    """The lowest margin, from zero up, above which enough labels have kept a precision. Infinite if there is none."""
    hits, weight, lowest = 0.0, 0.0, _LEVELS
    for level in range(_LEVELS - 1, -1, -1):
        hits, weight = hits + learned.levels[_HITS, level], weight + learned.levels[_WEIGHT, level]
        enough = (1 - precision) * weight >= _FEWEST_MISSES
        if enough and learned.levels[_WEIGHT, level] and hits >= precision * weight:
            lowest = level
    return (lowest / (_LEVELS - lowest)) ** 2 if lowest < _LEVELS else math.inf


@kernel
def _refit(learned: Calibration, pools: np.ndarray) -> None:
    """Fit a rising curve to the knots' hit rates by pooling adjacent violators, then age the counts."""
    knots, count = learned.knots, 0
    for knot in range(_KNOTS):
        hits = knots[_HITS, knot] + _PRIOR_WEIGHT * learned.prior[knot]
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
    for counts in (learned.levels[_HITS], learned.levels[_WEIGHT]):
        for level in range(_LEVELS):
            counts[level] *= _DECAY


@kernel
def learn(learned: Calibration, margins: np.ndarray, listed: np.ndarray, truth: np.ndarray, pools: np.ndarray) -> None:
    """Learn one whole set."""
    for label in listed:
        knot, beyond = _position(margins[label])
        hit = among(truth, label)
        for place, weight in ((knot, 1 - beyond), (knot + 1, beyond)):
            learned.knots[_HITS, place] += weight * hit
            learned.knots[_WEIGHT, place] += weight
        if 0 < margins[label] < math.inf:
            level = min(int(_squeeze(margins[label]) * _LEVELS), _LEVELS - 1)
            learned.levels[_HITS, level] += hit
            learned.levels[_WEIGHT, level] += 1
    learned.examples[0] += 1
    if learned.examples[0] % _REFIT_EVERY == 0:
        _refit(learned, pools)


@direct
@kernel
def _list_labels(learned: Calibration, chunk: Chunk, margins: np.ndarray, listing: Listing) -> None:
    starts, labels, probabilities, chosen, scratch, pools = listing
    starts[0] = 0
    for row in range(len(chunk.label_kinds)):
        own = margins[row, : chunk.known[row]]
        chosen[row] = count_above(own, 0.0)
        starts[row + 1] = starts[row] + min(chosen[row] + RUNNERS_UP, len(own))
        listed = labels[starts[row] : starts[row + 1]]
        select_best(own, listed, scratch)
        for place in range(len(listed)):
            probabilities[starts[row] + place] = probability(learned, own[listed[place]], 1.0)
        if chunk.label_kinds[row] == WHOLE_SET:  # partial feedback is a biased sample
            learn(learned, own, listed, chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]], pools)
