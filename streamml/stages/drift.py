"""Signs that a stream has changed, for stages to act on inside their kernels. Their states start as zeros.

The alarm is a CUSUM test of the running accuracy against a third of it. Its state is float64[SIZE].
"""

import math

import numpy as np

from streamml.kernels.jit import kernel, signed

_EXAMPLES, _ACCURACY, _EVIDENCE = range(3)
SIZE, RUN_SIZE = 3, 2
_SETTLING = 300  # examples before there is an accuracy to fall from
_MEMORY = 1000
_COLLAPSE = 3.0
_BEST = 0.9  # so that a few misses in a row never look impossible


@kernel
def evidence(state: np.ndarray, hits: float, most: float) -> float:
    """Take one example's share of hits, and return the log odds of a collapse, from 0 up to `most`."""
    state[_EXAMPLES] += 1
    if state[_EXAMPLES] > _SETTLING:
        usual = min(state[_ACCURACY], _BEST)
        ratio = (1 - hits) * math.log((1 - usual / _COLLAPSE) / (1 - usual)) - hits * math.log(_COLLAPSE)
        state[_EVIDENCE] = min(max(state[_EVIDENCE] + ratio, 0.0), most)
    state[_ACCURACY] += (hits - state[_ACCURACY]) / min(state[_EXAMPLES], _MEMORY)
    return state[_EVIDENCE]


@kernel
def run_length(state: np.ndarray, truth: np.ndarray) -> float:
    """Take one example's labels, and return how many examples in a row have had them. `state` is float64[RUN_SIZE]."""
    digest = 0
    for label in truth:
        digest = (digest * 1_000_003 + signed(label) + 1) & 0xFFFFFFFFFFFF
    state[0], state[1] = digest, state[1] + 1 if digest == state[0] else 1
    return state[1]
