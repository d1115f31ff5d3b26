"""What the labels alone say about a stream: which rows belong to a burst, or to a run of empty sets.

The state is a float64 array of the totals, followed by each label's count, latest set and length of run.
"""

import math

import numpy as np

from streamml.kernels.jit import direct, kernel
from streamml.kernels.memory import reserve
from streamml.stages.contract import NOTHING, PARTIAL
from streamml.stages.feedback import tuning

# A row's mark, as bits. A row with REVIEW ends its chunk, and one with any of the others goes alone.
CORRECTION, BURST, DEEP_IN_BURST, NEW_LABEL, EMPTY_RUN, REVIEW = (1 << bit for bit in range(6))

_EXAMPLES, _SETS, _SLOTS, _WAKE, _LAST_NEW, _SWELLING, _EMPTY_RUN, _COUNTED, _LABELS, _EMPTIES, _TOTALS = range(11)
_COUNT, _LAST, _LENGTH, _COLUMNS = range(4)


def start(budget: int) -> np.ndarray:
    """The state before any row. Labels share their places in it if they are too many for the budget."""
    return reserve(budget // 8, dtype=np.float64)


def used(state: np.ndarray) -> np.ndarray:
    return state[: _TOTALS + _COLUMNS * int(state[_SLOTS])]


@direct
@kernel
def mark_rows(
    state: np.ndarray, kinds: np.ndarray, starts: np.ndarray, labels: np.ndarray, known: np.ndarray, marks: np.ndarray
) -> int:
    """Take rows' labels, and fill `marks`. Return the last of them."""
    mark = 0
    for row in range(len(kinds)):
        mark = 0
        if kinds[row] != NOTHING:
            truth = labels[starts[row] : starts[row + 1]]
            state[_EXAMPLES] += 1
            every = tuning.REVIEW_EVERY if state[_EXAMPLES] > tuning.REVIEW_EVERY else tuning.FIRST_REVIEWS_EVERY
            mark = REVIEW * (int(state[_EXAMPLES]) % every == 0) | CORRECTION * (kinds[row] == PARTIAL)
            if len(truth) and truth[0] >= 0:
                mark |= _mark_burst(state, truth, known[row + 1] > known[row]) | _mark_swelling(state, len(truth))
                state[_EMPTY_RUN] = 0
            elif kinds[row] != PARTIAL:
                state[_EMPTIES] += 1
                state[_EMPTY_RUN] += 1
                mark |= EMPTY_RUN * _surprising(state[_EMPTY_RUN], state[_EMPTIES], state[_EMPTIES] + state[_COUNTED])
            if int(state[_EXAMPLES]) % tuning.FADE_EVERY == 0:
                _fade(state)
        marks[row] = mark
    return mark


@kernel
def _mark_burst(state: np.ndarray, truth: np.ndarray, brings_label: bool) -> int:
    state[_SETS] += 1
    state[_COUNTED] += 1
    surprise = len(truth) > tuning.OUTSIZE + tuning.OUTSIZE_FACTOR * _usual_size(state)
    new = brings_label and state[_SETS] - state[_LAST_NEW] > tuning.QUIET
    state[_LAST_NEW] = state[_SETS] if brings_label else state[_LAST_NEW]
    for label in truth:
        if label >= 0:
            slot = label % ((len(state) - _TOTALS) // _COLUMNS)
            own, state[_SLOTS] = state[_TOTALS + _COLUMNS * slot :], max(state[_SLOTS], slot + 1)
            own[_LENGTH] = own[_LENGTH] + 1 if own[_LAST] == state[_SETS] - 1 else 1
            own[_COUNT], own[_LAST] = own[_COUNT] + 1, state[_SETS]
            state[_LABELS] += 1
            surprise |= _surprising(own[_LENGTH], own[_COUNT], state[_COUNTED])
            new |= 1 < own[_LENGTH] == own[_COUNT] and state[_SETS] > own[_LENGTH] + tuning.QUIET  # as yet unopposed
    if not surprise and not state[_WAKE]:
        return NEW_LABEL * new
    # Sorted input is a chain of runs, whose first rows are no surprise. So a burst has a wake, as long as itself.
    state[_WAKE] = min(state[_WAKE] + 1, tuning.LONGEST_WAKE) if surprise else state[_WAKE] - 1
    return BURST | DEEP_IN_BURST * (state[_WAKE] == tuning.LONGEST_WAKE)


@kernel
def _mark_swelling(state: np.ndarray, size: int) -> int:
    """Sets that swell may be additions in disguise, which must not wait for the next regular review."""
    state[_SWELLING] = max(state[_SWELLING] + min(size / _usual_size(state), 2.0) - tuning.SWOLLEN, 0.0)
    if state[_SWELLING] <= tuning.SWELLING:
        return 0
    state[_SWELLING] = 0
    return REVIEW


@kernel
def _usual_size(state: np.ndarray) -> float:
    return (state[_LABELS] + 1) / state[_COUNTED]


@kernel
def _surprising(length: float, count: float, rows: float) -> bool:
    """Whether a run is too long for a label that `count` of so many rows have had."""
    return length > 1 and (length - 1) * math.log((rows + 1) / (count + 1)) > tuning.SURPRISE


@kernel
def _fade(state: np.ndarray) -> None:
    for count in range(_COUNTED, _TOTALS):
        state[count] /= 2
    for slot in range(int(state[_SLOTS])):
        state[_TOTALS + _COLUMNS * slot + _COUNT] /= 2
