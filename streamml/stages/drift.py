"""An alarm for a change of meaning, for stages to act on inside their kernels.

It is a CUSUM test of the running accuracy against a third of it. Its state is float64[SIZE], all zero at the start.
"""

import math

import numpy as np

from streamml.kernels.jit import kernel

_EXAMPLES, ACCURACY, _EVIDENCE = range(3)
SIZE = 3
_SETTLING = 300  # examples before there is an accuracy to fall from
_MEMORY = 1000  # examples
_COLLAPSE = 3.0  # the factor by which accuracy is taken to fall
_CERTAIN = 16.0  # log odds
_BEST = 0.9  # so that a few misses in a row never look impossible


@kernel
def evidence(state: np.ndarray, hits: float, most: float) -> float:
    """Take one example's share of hits, and return the log odds of a collapse, from 0 up to `most`."""
    state[_EXAMPLES] += 1
    if state[_EXAMPLES] > _SETTLING:
        usual = min(state[ACCURACY], _BEST)
        ratio = (1 - hits) * math.log((1 - usual / _COLLAPSE) / (1 - usual)) - hits * math.log(_COLLAPSE)
        state[_EVIDENCE] = min(max(state[_EVIDENCE] + ratio, 0.0), most)
    state[ACCURACY] += (hits - state[ACCURACY]) / min(state[_EXAMPLES], _MEMORY)
    return state[_EVIDENCE]


@kernel
def collapsed(state: np.ndarray, hits: float) -> bool:
    """Take one example's share of hits, and say whether the labels have surely changed meaning. If so, start again."""
    if evidence(state, hits, _CERTAIN) < _CERTAIN:
        return False
    for place in range(SIZE):
        state[place] = 0
    return True
