"""From a row's candidates to their margins."""

import math

import numpy as np

from streamml.kernels.jit import kernel
from streamml.stages.decisions import rls
from streamml.stages.decisions.shared import layout as at
from streamml.stages.decisions.shared import tuning
from streamml.stages.decisions.shared.layout import Learned


@kernel
def standardise(channels: np.ndarray, scores: np.ndarray, row: int, candidates: np.ndarray, table: np.ndarray) -> None:
    """Give each candidate two inputs for each channel: its own score and its best rival's, as rough log odds."""
    count = len(candidates)
    for channel in range(len(scores)):
        middle, factor = (channels[channel, at.HIGH] + channels[channel, at.LOW]) / 2, scale(channels, channel)
        column = at.SCORES + 2 * channel
        for place in range(count):
            odds = (scores[channel, row, candidates[place]] - middle) * factor
            table[place, column] = min(max(odds, tuning.LOWEST_ODDS), tuning.HIGHEST_ODDS)
        for place in range(count):
            table[place, column + 1] = table[0 if place else min(1, count - 1), column]


@kernel
def assess(learned: Learned, aims_at_f1: bool, candidates: np.ndarray, table: np.ndarray) -> None:
    """Fill the rest of each candidate's row of the table, but for the truth."""
    count, examples, pairs = len(candidates), learned.totals[at.EXAMPLES], learned.pairs
    trust = trust_in_past(learned.totals)
    crowd, floor = 0.0, table[count - 1, at.SCORES]
    for place in range(count):
        table[place, at.PRESENCE] = sigmoid(table[place, at.SCORES] + tuning.PRESENCE_SHIFT)
        crowd += table[place, at.PRESENCE]
    log_crowd, cut = math.log(np.float32(crowd)), _f1_cut(learned.totals) if aims_at_f1 else 0.0
    for place in range(count):
        label, x, history = candidates[place], table[place], learned.histories[candidates[place]]
        score, seen, gap = x[at.SCORES], history[at.COUNT], examples - history[at.LAST]
        novelty, share = 1 / math.sqrt(seen + 1), (seen + 1) / (max(examples, seen) + tuning.PRIOR_EXAMPLES)
        lately = history[at.LATELY] * math.exp(np.float32(-gap / tuning.RECENT))
        x[at.CONSTANT], x[at.CROWD] = 1, log_crowd
        x[at.OWN_PRESENCE], x[at.CROWD_SHARE] = x[at.PRESENCE], x[at.PRESENCE] / crowd
        x[at.FREQUENCY] = tuning.FREQUENCY_SCALE * math.log(np.float32(share))
        x[at.NOVELTY], x[at.NOVEL_SCORE] = novelty, novelty * (score + tuning.PRESENCE_SHIFT)
        expected = share * min(tuning.RECENT, examples)
        x[at.LATELY_SEEN] = math.log(np.float32((lately + tuning.LATELY_PRIOR) / (expected + tuning.LATELY_PRIOR)))
        x[at.JUST_SEEN] = 1 / ((1 + gap) * (1 + tuning.JUST_SEEN_DAMPING * share)) if seen else 0
        x[at.CERTAINTY] = max(score - tuning.CERTAIN_ODDS, 0.0)

        # A label that came late and keeps coming has a weak score so far. Too few do that to learn the remedy from.
        usual_gap = (examples - history[at.FIRST]) / (seen + 1)
        span = (examples + tuning.MEMORY) * (tuning.YOUTH_GAP + usual_gap)
        youth = novelty * history[at.FIRST] * tuning.YOUTH_GAP / span
        lift = tuning.YOUTH_BOOST * youth * (score - floor)
        lift += pairs[pair_cell(pairs, label, label), at.WEIGHT] * x[at.PRESENCE]
        for other in range(min(tuning.NEIGHBOURS, count)):
            if other != place:
                lift += pairs[pair_cell(pairs, candidates[other], label), at.WEIGHT] * table[other, at.PRESENCE]
        for column in range(at.FREQUENCY, at.JUST_SEEN + 1):
            x[column] *= trust
        x[at.OFFSET] = score + trust * lift
        x[at.ODDS] = x[at.OFFSET] + rls.predict(learned.weights, 0, x[: at.PRESENCE])
        x[at.MARGIN] = x[at.ODDS] - cut + aims_at_f1 * tuning.RARITY_BONUS * novelty


@kernel
def fill_margins(
    ranked: np.ndarray, candidates: np.ndarray, table: np.ndarray, scale: float, margins: np.ndarray
) -> None:
    """The other labels keep their order, below every candidate."""
    lowest = 0.0
    for place in range(len(candidates)):
        lowest = min(lowest, table[place, at.MARGIN])
    ceiling, slope, last = np.float32(lowest - tuning.OTHERS_GAP), np.float32(scale), ranked[candidates[-1]]
    for label in range(len(ranked)):
        margins[label] = ceiling + slope * (ranked[label] - last)
    for place in range(len(candidates)):
        margins[candidates[place]] = table[place, at.MARGIN]


@kernel
def _f1_cut(totals: np.ndarray) -> float:
    """F1 is highest when a label is chosen from a probability of half the F1 itself. Return its log odds."""
    probability = min(max(totals[at.HITS] / max(totals[at.CLAIMS], 1e-9), tuning.LOWEST_CUT), tuning.HIGHEST_CUT)
    return math.log(np.float32(probability / (1 - probability)))


@kernel
def trust_in_past(totals: np.ndarray) -> float:
    """How far to go by a label's past. In input that is sorted by label it tells all, and nothing that will last."""
    return 1 - min(2 * totals[at.SORTED], 1.0)


@kernel
def scale(channels: np.ndarray, channel: int) -> float:
    """Roughly, the log odds that one unit of a channel's score is worth."""
    return tuning.ODDS_PER_SPREAD / max(channels[channel, at.SPREAD], 1e-6)


@kernel
def sigmoid(odds: float) -> float:
    return 1 / (1 + math.exp(np.float32(-odds)))


@kernel
def pair_cell(pairs: np.ndarray, cause: int, label: int) -> np.uint64:
    return np.uint64((cause * 523 + label) & (len(pairs) - 1))
