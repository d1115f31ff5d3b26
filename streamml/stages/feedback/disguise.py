"""A CUSUM test for additions that are sent as whole sets. Its state is float64[SIZE], all zero at first.

Such sets keep the served tags, even those that are probably wrong, and so are larger than usual. An honest set keeps a
tag only as often as its probability says.
"""

import math

import numpy as np

from streamml.kernels.jit import kernel
from streamml.kernels.top_k import among
from streamml.stages.feedback import tuning

# The usual size of a set, and the usual number of known labels, are means over the SIZED sets above suspicion.
RECOGNISED, USUAL_SIZE, SIZED, _USUAL_KNOWN, _RECENT_SIZE, _SUSPICION, SIZE = range(7)


@kernel
def above_suspicion(state: np.ndarray) -> bool:
    return bool(state[_SUSPICION] < tuning.DISGUISE / 2 and not state[RECOGNISED])


@kernel
def is_young(state: np.ndarray) -> bool:
    """Whether too few sets have been above suspicion to show their usual size."""
    return bool(state[SIZED] <= tuning.FEWEST_SIZED)


@kernel
def weigh(state: np.ndarray, truth: np.ndarray, served: np.ndarray, probabilities: np.ndarray, known: int) -> None:
    """Take a set that has labels, with the tags that were served for its row out of so many known labels."""
    size = len(truth)
    state[_RECENT_SIZE] += (size - state[_RECENT_SIZE]) / min(state[SIZED] + 1, tuning.SIZE_MEMORY)
    recent, usual = state[_RECENT_SIZE], state[USUAL_SIZE]
    shortfall = 0.0 if is_young(state) else max(tuning.LEAST_SWELLING - recent / usual, 0.0)
    ratio = _ratio(state, truth, served, probabilities, known) if state[SIZED] else 1.0
    evidence, honest = math.log(ratio) - tuning.SHORTFALL_WEIGHT * shortfall, ratio == tuning.STALE_DROPS
    state[_SUSPICION] = min(max(state[_SUSPICION] + evidence, 0.0), tuning.MOST_DISGUISE)
    if not state[RECOGNISED] and state[_SUSPICION] > tuning.DISGUISE and not shortfall:
        state[RECOGNISED] = 1
        state[_SUSPICION] += tuning.HEAD_START
    elif state[RECOGNISED] and not state[_SUSPICION]:
        state[RECOGNISED] = 0
        state[USUAL_SIZE] = (usual + recent) / 2  # the sets have probably grown
    elif above_suspicion(state) and (honest or is_young(state) or recent < tuning.SUSPECT_SIZE * usual):
        state[SIZED] = min(state[SIZED] + 1, tuning.USUAL_MEMORY)
        memory = min(state[SIZED], tuning.HONEST_MEMORY) if honest else state[SIZED]
        state[USUAL_SIZE] += (size - usual) / memory
        state[_USUAL_KNOWN] += (known - state[_USUAL_KNOWN]) / state[SIZED]


@kernel
def _ratio(state: np.ndarray, truth: np.ndarray, served: np.ndarray, probabilities: np.ndarray, known: int) -> float:
    """What one set multiplies the odds of additions by."""
    size, usual, recognised, young = len(truth), state[USUAL_SIZE], state[RECOGNISED] > 0, is_young(state)
    kept, new, all_right = 0, 0, 1.0
    for place, label in enumerate(served):
        kept, all_right = kept + among(truth, label), all_right * probabilities[place]
    for label in truth:
        new += label > state[_USUAL_KNOWN]
    if not young:  # tags are often right together
        all_right = math.pow(all_right, 1 / math.sqrt(max(len(served), 1)))
    if size - len(served) > tuning.MOST_ADDED * usual and not young:
        return tuning.OVERGROWN
    if kept < len(served):
        if recognised:
            return tuning.LATE_DROPS if size > 1 else tuning.LATE_DROPS / 2  # which has no room for an old tag
        return tuning.LATE_DROPS if len(served) > tuning.MANY_TAGS * (len(served) - kept) else tuning.STALE_DROPS
    # A young model's probabilities are guesses. But such sets soon make it serve many labels, and then all.
    if young and (kept < max(usual, tuning.YOUNG_TAGS) or size == kept < known):
        return 1.0
    # An accurate model's honest sets also keep every tag. But its tags are sure, and the sets no larger on the whole.
    swollen = min(max(state[_RECENT_SIZE] / usual - tuning.LEAST_SWELLING, 0.0) / tuning.FULL_DOUBT, 1.0)
    if size == kept and not young:  # it may only confirm the tags
        weight = tuning.CONFIRMING_LATER if recognised else tuning.CONFIRMING * swollen
        return math.pow(max(all_right, tuning.STALE_DROPS), -weight)
    ratio = (1 - tuning.STALE_DROPS * (1 - all_right)) / max(all_right, tuning.STALE_DROPS) if size > kept else 1.0
    if 2 * new >= size > 1 and not young:
        ratio *= tuning.MOSTLY_NEW
    if kept and (young or size == kept + 1) and not recognised:  # size must not keep it so: sets may grow for good
        doubt = 1.0 if young else min(max((1 - all_right) / tuning.FULL_DOUBT, swollen), 1.0)
        ratio *= math.pow(min(size / usual, tuning.MOST_SWOLLEN), doubt)
    return ratio
