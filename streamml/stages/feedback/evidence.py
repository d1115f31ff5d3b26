"""What the model's own answers say about the whole sets that it is sent. The state is float64[SIZE], all zero at first.

False empty sets fall on rows that score as well as labelled ones do, and true ones do not.
"""

import numpy as np

from streamml.kernels.jit import direct, kernel
from streamml.kernels.top_k import among, count_above
from streamml.stages import drift
from streamml.stages.calibration import Listing
from streamml.stages.contract import WHOLE_SET, Chunk
from streamml.stages.feedback import disguise, tuning
from streamml.stages.feedback import sample as samples
from streamml.stages.feedback.sample import Sample

TRUSTED, _SERVED, _TRUE, _EMPTY_SHARE, _COMPARED, _LEAD, _RUN, _RUN_RANKS, _DISGUISE = range(9)
_ALARM = _DISGUISE + disguise.SIZE
_LABELLED = _ALARM + drift.SIZE  # a ring of such rows' best scores, after its count
_EMPTY = _LABELLED + 1 + tuning.RANKED_ROWS
SIZE = _EMPTY + 1 + tuning.RANKED_ROWS


def additions_in_disguise(state: np.ndarray) -> bool:
    return bool(state[_DISGUISE + disguise.RECOGNISED])


def disguised_from_the_start(state: np.ndarray) -> bool:
    return additions_in_disguise(state) and bool(state[_DISGUISE + disguise.SIZED] <= tuning.FEWEST_SIZED)


def usual_size(state: np.ndarray) -> float:
    """Of the sets that had labels and were above suspicion."""
    return float(state[_DISGUISE + disguise.USUAL_SIZE])


def empties_are_false(state: np.ndarray) -> bool:
    least = tuning.LEAST_LEAD if accuracy(state) > tuning.LEAST_SKILL else tuning.UNSKILLED_LEAD
    alike = state[_COMPARED] >= tuning.FEWEST_COMPARED and state[_LEAD] < least
    return bool(alike and state[_EMPTY_SHARE] > tuning.MOSTLY_EMPTY)


def run_of_empties_is_false(state: np.ndarray) -> bool:
    rank = (state[_RUN_RANKS] + tuning.RUN_PRIOR / 2) / (state[_RUN] + tuning.RUN_PRIOR)
    return bool(state[_RUN] and rank > tuning.FALSE_RUN_RANK)


def accuracy(state: np.ndarray) -> float:
    """The share of a new row's labels that have been among as many best ones."""
    return float(state[_ALARM + drift.ACCURACY])


def tags_per_label(state: np.ndarray) -> float:
    """How many tags the model has lately served for each true label."""
    return float((state[_SERVED] + 1) / (state[_TRUE] + 1))


@direct
@kernel
def weigh_rows(
    state: np.ndarray,
    sample: Sample,
    chunk: Chunk,
    scores: np.ndarray,
    margins: np.ndarray,
    listing: Listing,
    trusted: bool,
) -> None:
    """Compare each whole set with its row's answer. `trusted` rows are also offered to the sample."""
    test = state[_DISGUISE:_ALARM]
    for row in range(len(chunk.label_kinds)):
        if chunk.label_kinds[row] != WHOLE_SET:
            continue
        truth = chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]]
        listed = listing.labels[listing.starts[row] : listing.starts[row + 1]]
        served = listing.chosen[row]
        held_back = served < len(listed) and margins[row, listed[served]] > 0  # by a rule, which spoils the test
        if len(listed):
            _weigh_emptiness(state, scores[0, row, listed[0]], len(truth) == 0)
        if len(truth):
            probabilities = listing.probabilities[listing.starts[row] : listing.starts[row + 1]]
            # Among many empty sets, tags are right more often in the others than their probabilities say.
            comparable = not held_back and state[_EMPTY_SHARE] < tuning.MOSTLY_EMPTY / 2
            disguise.weigh(test, truth, listed[: served * comparable], probabilities, chunk.known[row])
        if not trusted:
            continue
        state[TRUSTED] += 1
        state[_SERVED] += count_above(margins[row, : chunk.known[row]], 0.0) if held_back else served
        state[_SERVED] *= 1 - 1 / tuning.RECENT
        state[_TRUE] = (state[_TRUE] + len(truth)) * (1 - 1 / tuning.RECENT)
        if len(truth):
            hits = _shared(listed[: len(truth)], truth) / min(len(truth), max(len(listed), 1))
            if drift.collapsed(state[_ALARM:_LABELLED], hits):
                samples.clear(sample)
        if disguise.above_suspicion(test):
            samples.offer(sample, chunk, row)


@kernel
def _shared(labels: np.ndarray, truth: np.ndarray) -> int:
    count = 0
    for label in labels:
        count += among(truth, label)
    return count


@kernel
def _weigh_emptiness(state: np.ndarray, best: float, empty: bool) -> None:
    state[_EMPTY_SHARE] += (empty - state[_EMPTY_SHARE]) / tuning.RECENT
    labelled, empties = state[_LABELLED:_EMPTY], state[_EMPTY:]
    own, others = (empties, labelled) if empty else (labelled, empties)
    own[1 + int(own[0]) % tuning.RANKED_ROWS] = best
    own[0] += 1
    if not empty:
        state[_RUN] = state[_RUN_RANKS] = 0
    if others[0] < tuning.FEWEST_RANKED:
        return
    if empty:
        state[_RUN] += 1
        state[_RUN_RANKS] += _rank(best, others)
    elif state[_EMPTY_SHARE] > tuning.MOSTLY_EMPTY / 2:  # or else the ring is too old to compare with
        state[_COMPARED] = min(state[_COMPARED] + 1, tuning.LEAD_MEMORY)
        state[_LEAD] += (_rank(best, others) - state[_LEAD]) / state[_COMPARED]


@kernel
def _rank(score: float, ring: np.ndarray) -> float:
    """The share of a ring's scores that are below this one. A tie counts half."""
    scores, below = ring[1 : 1 + int(ring[0])], 0.0
    for other in scores:
        below += (other < score) + 0.5 * (other == score)
    return below / len(scores)
