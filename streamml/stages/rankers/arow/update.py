"""One AROW update of the weights of a row that is loaded and scored."""

from typing import NamedTuple, Self

import numpy as np

from streamml.kernels.jit import kernel, signed
from streamml.kernels.simd import dot, fill
from streamml.kernels.top_k import above, keep_best, selection_scratch
from streamml.stages.contract import WHOLE_SET
from streamml.stages.rankers.arow import tuning
from streamml.stages.rankers.blocks import SPARE, WeightStore
from streamml.stages.rankers.weights import GROUP, Work, affordable, locate

# The precision is kept in the weight's lowest bits, which halves the memory and the cache misses.
_PRECISION_MASK = np.int32(0x7FF)
_PRECISION_UNIT = np.float32(tuning.MOST_PRECISION / 0x800)
_ROUNDING = np.int32(0x400)


class Scratch(NamedTuple):
    """For one row, beside the weights' `Work`."""

    gains: np.ndarray  # by feature: what it adds to the precision
    cells: np.ndarray  # by feature: one label's weights, gathered
    directions: np.ndarray  # by feature: its value times its variance
    errors: np.ndarray  # by label
    mentioned: np.ndarray  # by label: the scores of those in a partial set
    unserved: np.ndarray  # by label: the scores of the side of a trial that does not answer
    selection: np.ndarray

    @classmethod
    def with_room(cls, features: int, labels: int) -> Self:
        by_feature = *np.empty((2, features), np.int32), np.empty(features, np.float32)
        return cls._make((*by_feature, *np.zeros((3, labels), np.float32), selection_scratch(labels)))


@kernel
def learn(
    store: WeightStore,
    work: Work,
    scratch: Scratch,
    length: int,
    scores: np.ndarray,
    truth: np.ndarray,
    label_kind: int,
    examples: np.ndarray,
) -> None:
    """Update the weights from a row's scores. `examples` counts how often each label was relevant."""
    count = _mistakes(scores, truth, label_kind, examples, work.wanted, scratch)
    length = affordable(store, length, count)
    errors, values = scratch.errors, work.values[:length]
    dither = np.float32((work.keys[0] >> 8 ^ length * 97) & 255) / np.float32(256)  # gains are often under one unit
    for entry in range(length if count else 0):
        gain = min(tuning.PRECISION_GAIN / _PRECISION_UNIT * values[entry] * values[entry], np.float32(_PRECISION_MASK))
        scratch.gains[entry] = np.int32(gain + dither)
    for done in range(0, count, GROUP):
        group, required = work.wanted[done : min(done + GROUP, count)], signed(0)
        for index in range(len(group)):
            required |= signed(errors[group[index]] < 0 or errors[group[index]] > tuning.GRAVE) << index
        locate(store, work, length, group, required, len(scores), True)
        for index in range(len(group)):
            _update(store.pool, work.places[index], values, errors[group[index]], scratch)


@kernel
def _mistakes(
    scores: np.ndarray, truth: np.ndarray, label_kind: int, examples: np.ndarray, wanted: np.ndarray, scratch: Scratch
) -> int:
    """Put in `wanted`, rising, the labels to update, and return how many. `scratch.errors` gets their errors."""
    errors, ranked = scratch.errors, scores
    if label_kind != WHOLE_SET:  # the labels that it does not mention are left alone
        ranked = scratch.mentioned[: len(scores)]
        fill(ranked, tuning.START)
        for label in truth:
            ranked[max(label, ~label)] = scores[max(label, ~label)]
    for label in truth:
        if label >= 0:
            errors[label], ranked[label] = scores[label], np.inf  # for a moment: copying very many scores is slow
    count = above(ranked, tuning.START + tuning.TOLERANCE, wanted)
    count = keep_best(ranked, wanted[:count], tuning.MOST_PUSHED + 2 * len(truth), scratch.selection)
    kept = 0
    for label in wanted[:count]:
        if ranked[label] == np.inf:
            scores[label] = errors[label]
            examples[label] += 1
            errors[label] = min(scores[label] - 1 - tuning.MARGIN / np.sqrt(examples[label]), 0)
        else:
            errors[label] = scores[label] - tuning.START
        wanted[kept] = label
        kept += abs(errors[label]) > tuning.TOLERANCE
    return kept


@kernel
def _update(pool: np.ndarray, places: np.ndarray, values: np.ndarray, error: np.float32, scratch: Scratch) -> None:
    """Move one label's weights, given `scratch.gains`."""
    gains, cells, steps = scratch.gains, scratch.cells, scratch.directions
    for entry in range(len(values)):
        cells[entry] = pool[places[entry]]
    for entry in range(len(values)):
        prior = np.float32(1) + tuning.HEAVY_TAIL * abs(_weight(cells[entry]))
        variance = prior / (np.float32(1) + prior * _PRECISION_UNIT * np.float32(cells[entry] & _PRECISION_MASK))
        steps[entry] = values[entry] * variance
    size = -error / (np.float32(1) + tuning.DAMPING * dot(values, steps))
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
