"""The default ranker: MMP's prototypes, kept on either side of a fixed dividing score by second-order steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from streamml.compiled import direct, dot, kernel
from streamml.rankers import trial
from streamml.rankers.blocks import SPARE, Store
from streamml.rankers.weights import GROUP, LinearState, Work, add_up, load, locate
from streamml.selection import above, among, select_best
from streamml.stage import NOTHING, WHOLE_SET, Arrays, Chunk, Context, Ranker

# Irrelevant labels are pushed down to -1, where all start, and relevant ones up to 1.
_START = np.float32(-1)
_TOLERANCE = np.float32(0.1)  # smaller errors are not worth their time and memory
_MOST_PUSHED = 15  # irrelevant labels that one row updates, beyond one for each relevant label
_GRAVE = np.float32(0.7)  # an irrelevant label with a smaller error moves the weights that it has, but gets no new ones
_RELEVANT_WEIGHT = np.float32(1.2)

# A weight's variance is 1 / (1 / (1 + _HEAVY_TAIL * |weight|) + precision).
_HEAVY_TAIL = np.float32(5)
_PRECISION_GAIN = np.float32(0.5)
# The precision is kept in the weight's lowest bits, which halves the memory and the cache misses. Its ceiling of 8
# also keeps the steps from ever dying out.
_PRECISION_MASK = np.int32(0x7FF)
_PRECISION_UNIT = np.float32(8 / 0x800)
_ROUNDING = np.int32(0x400)
_DAMPING = np.float32(1.2)

_BIAS = 0.3  # the value of a constant feature


@dataclass(frozen=True)
class AROW(Ranker):
    """Adaptive regularisation of weights (Crammer, Kulesza and Dredze, 2009), diagonal, for each label.

    Two things are added. A weight's variance grows with its size, so that one telling word can outgrow many
    weak ones. And when accuracy collapses, fresh weights learn beside the old ones, and the better set answers.
    """

    name: ClassVar[str] = "arow"

    def start(self, context: Context) -> LinearState:
        return _Weights(context.budget)


class _Weights(LinearState):
    def __init__(self, budget: int) -> None:
        super().__init__(budget)
        self._trial = np.zeros(trial.SIZE)

    def rank(self, chunk: Chunk, scores: np.ndarray) -> None:
        _rank(*self.prepare(chunk, scores, copies=2), self._trial, chunk, scores)

    def weights(self, keys: np.ndarray, labels: Sequence[int]) -> np.ndarray:
        return super().weights(keys ^ np.uint32(trial.salts(self._trial)[0]), labels)

    def arrays(self) -> Arrays:
        return {**super().arrays(), "trial": self._trial}


@kernel
def _update(pool: np.ndarray, places: np.ndarray, values: np.ndarray, error: np.float32, work: np.ndarray) -> None:
    """Move one label's weights. `work[0]` holds what each feature adds to the precision."""
    gains, cells, steps = work[0], work[1], work[2].view(np.float32)
    for entry in range(len(values)):
        cells[entry] = pool[places[entry]]
    for entry in range(len(values)):
        prior = np.float32(1) + _HEAVY_TAIL * abs(_weight(cells[entry]))
        variance = prior / (np.float32(1) + prior * _PRECISION_UNIT * np.float32(cells[entry] & _PRECISION_MASK))
        steps[entry] = values[entry] * variance
    size = -error / (np.float32(1) + _DAMPING * dot(values, steps))
    for entry in range(len(values)):
        weight = _weight(cells[entry]) + size * steps[entry]
        precision = min(np.int32((cells[entry] & _PRECISION_MASK) + gains[entry]), _PRECISION_MASK)
        cells[entry] = (np.float32(weight).view(np.int32) + _ROUNDING) & ~_PRECISION_MASK | precision
    for entry in range(len(values)):
        pool[places[entry]] = cells[entry]
    pool[SPARE] = 0


@kernel
def _weight(cell: np.int32) -> np.float32:
    return np.int32(cell & ~_PRECISION_MASK).view(np.float32)


@kernel
def _mistakes(scores: np.ndarray, truth: np.ndarray, lesson: int, work: Work) -> int:
    """Put in `work.wanted`, rising, the labels to update, and return how many. `per_label[0]` gets their errors."""
    errors, bar = work.per_label[0, : len(scores)], _TOLERANCE
    for label in range(len(scores)):
        errors[label] = scores[label] - _START if lesson == WHOLE_SET else np.float32(0)
    for label in truth:
        errors[max(label, ~label)] = scores[~label] - _START if label < 0 else np.inf
    count, most = above(errors, bar, work.wanted), _MOST_PUSHED + 2 * len(truth)
    if count > most:
        select_best(errors, work.wanted[: most + 1], work.selection)
        count = above(errors, errors[work.wanted[most]], work.wanted)
    for label in truth:
        if label >= 0:
            errors[label] = _RELEVANT_WEIGHT * (scores[label] - np.float32(1))
    kept = 0
    for label in work.wanted[:count]:
        work.wanted[kept] = label
        kept += errors[label] < -bar or not among(truth, label)
    return kept


@kernel
def _hits(scores: np.ndarray, truth: np.ndarray) -> float:
    """The share of the relevant labels that are among as many best scores."""
    hits = 0
    for label in truth:
        rivals, score = np.int32(0), scores[label]
        for other in range(len(scores)):
            rivals = np.int32(rivals + (scores[other] >= score))
        hits += rivals <= len(truth)
    return hits / len(truth)


@kernel
def _learn(store: Store, work: Work, length: int, scores: np.ndarray, truth: np.ndarray, lesson: int) -> None:
    count, errors, values = _mistakes(scores, truth, lesson, work), work.per_label[0], work.values[:length]
    dither = np.float32((work.keys[0] >> 8 ^ length * 97) & 255) / np.float32(256)  # gains are often under one unit
    for entry in range(length if count else 0):
        gain = min(_PRECISION_GAIN / _PRECISION_UNIT * values[entry] * values[entry], np.float32(_PRECISION_MASK))
        work.spare[0, entry] = np.int32(gain + dither)
    for done in range(0, count, GROUP):
        group, required = work.wanted[done : min(done + GROUP, count)], 0
        for index in range(len(group)):
            required |= np.int64(errors[group[index]] < 0 or errors[group[index]] > _GRAVE) << index
        locate(store, work, length, group, required, len(scores))
        for index in range(len(group)):
            _update(store.pool, work.places[index], values, errors[group[index]], work.spare)


@direct
@kernel
def _rank(store: Store, work: Work, contest: np.ndarray, chunk: Chunk, scores: np.ndarray) -> None:
    for row in range(len(chunk.lessons)):
        lesson, known = chunk.lessons[row], chunk.known[row + 1]
        truth = chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]]
        salts, judged = trial.salts(contest), lesson == WHOLE_SET and len(truth) > 0
        answering_hits = hits = 0.0
        for turn in range(2 if lesson != NOTHING and salts[0] != salts[1] else 1):
            totals = work.per_label[1] if turn else scores[0, row]
            for label in range(known):
                totals[label] = _START
            length = load(chunk, row, _BIAS, salts[turn], work)
            add_up(store, work, length, totals)
            if judged:
                hits = _hits(totals[:known], truth)
                answering_hits = answering_hits if turn else hits
            if lesson != NOTHING:
                _learn(store, work, length, totals[:known], truth, lesson)
        if judged:
            trial.judge(contest, answering_hits, hits)
