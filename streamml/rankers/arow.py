"""The default ranker: MMP's prototypes, kept on either side of a fixed dividing score by second-order steps."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from streamml.compiled import allocating_kernel, kernel
from streamml.rankers import trial
from streamml.rankers.weights import GROUP, LinearState, Store, add_up, locate, workspace
from streamml.selection import select_best
from streamml.stage import NOTHING, PARTIAL, WHOLE_SET, Arrays, Chunk, Context, Ranker

# Irrelevant labels are pushed down to -1, where all start, and relevant ones up to 1.
_START = np.float32(-1)
_TOLERANCE = np.float32(0.1)  # smaller errors are not worth their time and memory
_MOST_PUSHED = 15  # irrelevant labels that one row updates, beyond one for each relevant label
_RELEVANT_WEIGHT = np.float32(1.2)

# A weight's variance is 1 / (1 / (1 + _HEAVY_TAIL * |weight|) + precision).
_HEAVY_TAIL = np.float32(5)
_PRECISION_GAIN = np.float32(0.5)
_MOST_PRECISION = np.float32(8)  # keeps the steps from ever dying out
_DAMPING = np.float32(1.2)

_BIAS_KEY, _BIAS = np.uint32(0x51ED270B), np.float32(0.3)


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
        super().__init__(budget, planes=2)
        self._trial = np.zeros(trial.SIZE)

    def rank(self, chunk: Chunk, scores: np.ndarray) -> None:
        _rank(self.store(2 * (len(chunk.keys) + len(chunk.lessons))), self._trial, chunk, scores)

    def weights(self, keys: np.ndarray, labels: int) -> np.ndarray:
        return super().weights(np.maximum(keys ^ np.uint32(trial.salts(self._trial)[0]), 1), labels)

    def arrays(self) -> Arrays:
        return {**super().arrays(), "trial": self._trial}


@kernel
def _variance(weight: np.float32, precision: np.float32) -> np.float32:
    prior = np.float32(1) + _HEAVY_TAIL * abs(weight)
    return prior / (np.float32(1) + prior * precision)


@kernel
def _update(
    cells: np.ndarray,
    values: np.ndarray,
    places: np.ndarray,
    strides: np.ndarray,
    errors: np.ndarray,
    spread: np.ndarray,
) -> None:
    """Move the weights at `places`, a column for each of the `errors`."""
    for index in range(len(errors)):
        spread[index] = 0
    for entry in range(len(values)):
        square, stride = values[entry] * values[entry], strides[entry]
        for index in range(len(errors)):
            cell = places[entry, index]
            spread[index] += square * _variance(cells[np.uint64(cell)], cells[np.uint64(cell + stride)])
    for index in range(len(errors)):
        errors[index] /= np.float32(1) + _DAMPING * spread[index]
    for entry in range(len(values)):
        value, stride = values[entry], strides[entry]
        for index in range(len(errors)):
            weight, precision = np.uint64(places[entry, index]), np.uint64(places[entry, index] + stride)
            cells[weight] += errors[index] * value * _variance(cells[weight], cells[precision])
            cells[precision] = min(cells[precision] + _PRECISION_GAIN * value * value, _MOST_PRECISION)


@kernel
def _mistakes(scores: np.ndarray, truth: np.ndarray, lesson: int, errors: np.ndarray, wanted: np.ndarray) -> int:
    """Put in `wanted`, rising, the labels to update, and return how many. `errors` gets how far each should fall."""
    zero = np.float32(0)
    for label in range(len(scores)):
        errors[label] = max(scores[label] - _START, zero) if lesson == WHOLE_SET else zero
    for label in truth:
        if label < 0:
            errors[~label] = max(scores[~label] - _START, zero)
        else:
            errors[label] = _RELEVANT_WEIGHT * min(scores[label] - np.float32(1), zero)
    count = _beyond(errors[: len(scores)], _TOLERANCE, wanted)
    most = _MOST_PUSHED + 2 * len(truth)
    if count > most:
        select_best(errors[: len(scores)], wanted[: most - len(truth)])
        count = _beyond(errors[: len(scores)], max(errors[wanted[most - len(truth) - 1]], _TOLERANCE), wanted)
    return count


@kernel
def _beyond(errors: np.ndarray, bar: np.float32, wanted: np.ndarray) -> int:
    count = np.uint64(0)
    for label in range(len(errors)):
        wanted[count] = label
        count += np.uint64((errors[label] >= bar) | (errors[label] <= -_TOLERANCE))
    return np.int64(count)


@kernel
def _hits(scores: np.ndarray, truth: np.ndarray) -> float:
    """The share of the relevant labels that are among as many best scores."""
    hits = 0
    for label in truth:
        rivals = 0
        for other in range(len(scores)):
            rivals += scores[other] >= scores[label]
        hits += rivals <= len(truth)
    return hits / len(truth)


@allocating_kernel
def _rank(store: Store, state: np.ndarray, chunk: Chunk, scores: np.ndarray) -> None:
    scratch, _, places = workspace(chunk.starts)
    width = scores.shape[2]
    all_keys, all_values = np.empty(len(places), np.uint32), np.empty(len(places), np.float32)
    floats, wanted = np.empty((4, width), np.float32), np.empty(width, np.int32)
    for row in range(len(chunk.lessons)):
        _rank_row(store, state, chunk, row, scores[0, row], all_keys, all_values, floats, wanted, scratch, places)


@kernel
def _rank_row(
    store: Store,
    state: np.ndarray,
    chunk: Chunk,
    row: int,
    answer: np.ndarray,
    all_keys: np.ndarray,
    all_values: np.ndarray,
    floats: np.ndarray,
    wanted: np.ndarray,
    scratch: np.ndarray,
    places: np.ndarray,
) -> None:
    first, length = chunk.starts[row], chunk.starts[row + 1] - chunk.starts[row]
    keys, values, given_keys, given_values = (
        all_keys[: length + 1],
        all_values[: length + 1],
        chunk.keys[first:],
        chunk.values[first:],
    )
    lesson, known = chunk.lessons[row], chunk.known[row + 1]
    truth = chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]]
    errors, group_errors, spread = floats[0], floats[1], floats[2]
    salts, leading_hits = trial.salts(state), 0.0
    sets = 2 if lesson != NOTHING and salts[0] != salts[1] else 1
    for turn in range(sets):
        scores, salt = floats[3] if turn else answer, np.uint32(salts[turn])
        for entry in range(length):
            keys[entry], values[entry] = max(np.uint32(given_keys[entry] ^ salt), np.uint32(1)), given_values[entry]
        keys[length], values[length] = _BIAS_KEY ^ salt, _BIAS
        for label in range(known):
            scores[label] = _START
        add_up(store, keys, values, scores, scratch)
        if lesson == NOTHING:
            return
        if lesson != PARTIAL and len(truth):
            hits = _hits(scores[:known], truth)
            leading_hits = leading_hits if turn else hits
            if turn == sets - 1:
                trial.judge(state, leading_hits, hits)
        count = _mistakes(scores[:known], truth, lesson, errors, wanted)
        for done in range(0, count, GROUP):
            group = wanted[done : min(done + GROUP, count)]
            for index in range(len(group)):
                group_errors[index] = -errors[group[index]]
            placed = locate(store, keys, group, known, scratch, places)
            _update(store.cells, values[:placed], places, scratch[1], group_errors[: len(group)], spread)
