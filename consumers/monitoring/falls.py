"""Notices that accuracy has fallen, and says when the fall began: Page's CUSUM test on each document's F1."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamml.kernels.jit import kernel

_SETTLING = 200  # documents before there is an accuracy to fall from
_MEMORY = 2000  # documents that the usual accuracy is a mean of
# The next two are in standard deviations of a document's F1. Falls of less than the allowance never add up.
_ALLOWANCE = 0.2
_THRESHOLD = 50.0
_LEAST_DEVIATION = 0.2  # so that a few misses after a faultless run raise no alarm

STATE_SIZE = 8
_COUNT, _MEAN, _SQUARE, _EVIDENCE, _BEGAN, _BEFORE, _ROWS_SINCE, _SUM_SINCE = range(STATE_SIZE)


class Fall(NamedTuple):
    row: int  # among the given rows, the one at which it was noticed
    began: int  # a timestamp
    before: float
    since: float


def find_falls(state: np.ndarray, f1: np.ndarray, timestamps: np.ndarray) -> Iterator[Fall]:
    """`state` begins as zeros. After a fall, the new accuracy is the usual one."""
    row = -1
    while (row := _first_alarm(state, f1, timestamps, row + 1)) < len(f1):
        yield Fall(row, int(state[_BEGAN]), state.item(_BEFORE), state.item(_SUM_SINCE) / state.item(_ROWS_SINCE))
        state[:] = 0


@kernel
def _first_alarm(state: np.ndarray, f1: np.ndarray, timestamps: np.ndarray, start: int) -> int:
    for row in range(start, len(f1)):
        if state[_EVIDENCE] == 0:
            state[_BEGAN], state[_BEFORE], state[_ROWS_SINCE], state[_SUM_SINCE] = timestamps[row], state[_MEAN], 0, 0
        if state[_COUNT] >= _SETTLING:
            deviation = math.sqrt(max(state[_SQUARE] - state[_MEAN] ** 2, _LEAST_DEVIATION**2))
            state[_EVIDENCE] = max(state[_EVIDENCE] + (state[_MEAN] - f1[row]) / deviation - _ALLOWANCE, 0.0)
            state[_BEGAN] = min(state[_BEGAN], timestamps[row])  # partitions are not read in the order of time
            state[_ROWS_SINCE] += 1
            state[_SUM_SINCE] += f1[row]
            if state[_EVIDENCE] > _THRESHOLD:
                return row
        state[_COUNT] = min(state[_COUNT] + 1, _MEMORY)
        state[_MEAN] += (f1[row] - state[_MEAN]) / state[_COUNT]
        state[_SQUARE] += (f1[row] ** 2 - state[_SQUARE]) / state[_COUNT]
    return len(f1)
