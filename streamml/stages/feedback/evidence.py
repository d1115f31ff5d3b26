"""What the model's own answers say about the whole sets that it is sent. The state is float64[SIZE], all zero at first.

False empty sets fall on rows that score as well as labelled ones do, and true ones do not. Additions sent as whole
sets keep the served tags, even those that are probably wrong, and so are larger than usual.
"""

import math

import numpy as np

from streamml.kernels.jit import direct, kernel
from streamml.kernels.top_k import among
from streamml.stages import drift
from streamml.stages.calibration import Listing, count_above
from streamml.stages.contract import WHOLE_SET, Chunk
from streamml.stages.feedback import sample as samples
from streamml.stages.feedback import tuning
from streamml.stages.feedback.sample import Sample

TRUSTED, _SERVED, _TRUE, _DISGUISE, _SIZED, _USUAL_SIZE = range(6)
_EMPTY_SHARE, _COMPARED, _LEAD, _RUN, _RUN_RANKS, _ALARM = range(6, 12)
_LABELLED = _ALARM + drift.SIZE  # a ring of such rows' best scores, after its count
_EMPTY = _LABELLED + 1 + tuning.RANKED_ROWS
SIZE = _EMPTY + 1 + tuning.RANKED_ROWS


def additions_in_disguise(state: np.ndarray) -> bool:
    return bool(state[_DISGUISE] > tuning.DISGUISE)


def usual_size(state: np.ndarray) -> float:
    """Of the sets that had labels and were above suspicion."""
    return float(state[_USUAL_SIZE])


def empties_are_false(state: np.ndarray) -> bool:
    alike = state[_COMPARED] >= tuning.FEWEST_COMPARED and state[_LEAD] < tuning.LEAST_LEAD
    return bool(alike and state[_EMPTY_SHARE] > tuning.MOSTLY_EMPTY)


def run_of_empties_is_false(state: np.ndarray) -> bool:
    rank = (state[_RUN_RANKS] + tuning.RUN_PRIOR / 2) / (state[_RUN] + tuning.RUN_PRIOR)
    return bool(state[_RUN] and rank > tuning.FALSE_RUN_RANK)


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
    for row in range(len(chunk.label_kinds)):
        if chunk.label_kinds[row] != WHOLE_SET:
            continue
        truth = chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]]
        listed = listing.labels[listing.starts[row] : listing.starts[row + 1]]
        served, kept = _served_and_kept(margins[row, : chunk.known[row]], listed, listing.chosen[row], truth)
        if len(listed):
            _weigh_emptiness(state, scores[0, row, listed[0]], len(truth) == 0)
        if len(truth):
            probabilities = listing.probabilities[listing.starts[row] : listing.starts[row + 1]]
            _weigh_disguise(state, len(truth), served, kept, probabilities[:served])
        if not trusted:
            continue
        state[TRUSTED] += 1
        state[_SERVED] += served - state[_SERVED] / tuning.RECENT
        state[_TRUE] += len(truth) - state[_TRUE] / tuning.RECENT
        if len(truth):
            hits = _shared(listed[: len(truth)], truth) / min(len(truth), max(len(listed), 1))
            if drift.collapsed(state[_ALARM:_LABELLED], hits):
                samples.clear(sample)
        if state[_DISGUISE] < tuning.DISGUISE / 2:
            samples.offer(sample, chunk, row)
            if len(truth) and not _overgrown(state, len(truth) - served):
                state[_SIZED] = min(state[_SIZED] + 1, tuning.RECENT)
                state[_USUAL_SIZE] += (len(truth) - state[_USUAL_SIZE]) / state[_SIZED]


@kernel
def _served_and_kept(margins: np.ndarray, listed: np.ndarray, chosen: int, truth: np.ndarray) -> tuple[int, int]:
    """How many tags were served, and how many of those a set has.

    Labels that a rule held back count as served: beside only the surest tags, honest sets look like additions.
    """
    if chosen == len(listed) or margins[listed[chosen]] <= 0:
        return chosen, _shared(listed[:chosen], truth)
    served, kept = count_above(margins, 0.0), 0
    for label in truth:
        kept += label < len(margins) and margins[label] > 0
    return served, kept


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


@kernel
def _overgrown(state: np.ndarray, added: int) -> bool:
    """Whether a set adds more labels than the documents have had to add."""
    return bool(state[_SIZED] > tuning.FEWEST_SIZED and added > tuning.MOST_ADDED * state[_USUAL_SIZE])


@kernel
def _weigh_disguise(state: np.ndarray, size: int, served: int, kept: int, probabilities: np.ndarray) -> None:
    """A CUSUM test. An honest set keeps every served tag only as often as their probabilities say.

    Late additions kept the tags of an older model, so they drop some of the present ones. Their size gives them away.
    """
    recognised, sized, ratio = state[_DISGUISE] > tuning.DISGUISE, state[_SIZED] > tuning.FEWEST_SIZED, 1.0
    if _overgrown(state, size - served):
        ratio = tuning.OVERGROWN
    elif kept < served:
        ratio = tuning.LATE_DROPS if recognised and size > 1 else tuning.STALE_DROPS
    elif size > served:
        all_right = 1.0
        for probability in probabilities:
            all_right *= probability
        ratio = (1 - tuning.STALE_DROPS * (1 - all_right)) / max(all_right, tuning.STALE_DROPS)
        adds_one = size - served == 1
        if served and sized and adds_one and not recognised:  # size must not keep it so: sets may grow for good
            ratio *= min(size / state[_USUAL_SIZE], tuning.MOST_SWOLLEN)
    state[_DISGUISE] = min(max(state[_DISGUISE] + math.log(ratio), 0.0), tuning.MOST_DISGUISE)
    if not recognised and state[_DISGUISE] > tuning.DISGUISE:
        state[_DISGUISE] += tuning.HEAD_START
