"""The incumbent's best labels, as features for the challenger: old meanings say much about new ones."""

import numpy as np

from streamml.kernels.jit import kernel, signed
from streamml.kernels.top_k import among, select_best
from streamml.stages.rankers.arow import tuning
from streamml.stages.rankers.arow.update import Scratch
from streamml.stages.rankers.weights import Work


@kernel
def add(scores: np.ndarray, reliance: float, salt: int, work: Work, scratch: Scratch, length: int) -> int:
    """Add hints from the incumbent's scores to the loaded row, and return its new length."""
    best = work.wanted[: min(tuning.HINTS, len(scores)) if reliance else 0]
    select_best(scores, best, scratch.selection)
    for label in best:
        strength = min((scores[label] - tuning.START) / 2, 1.0)
        key = np.uint32((signed(label) + 1) * 0x85EBCA6B ^ salt)
        if strength > tuning.WEAKEST_HINT and not among(work.keys[:length], key):  # a row's keys must be distinct
            work.keys[length], work.values[length] = key, tuning.HINT_WEIGHT * reliance * strength
            length += 1
    return length
