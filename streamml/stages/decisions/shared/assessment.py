"""From a row's candidates to their margins."""

import math

import numpy as np

from streamml.kernels.jit import kernel, prefetch, signed
from streamml.kernels.simd import rescale
from streamml.stages.decisions import rls
from streamml.stages.decisions.shared import layout as at
from streamml.stages.decisions.shared import tuning
from streamml.stages.decisions.shared.layout import Learned
from streamml.stages.decisions.shared.names import COVERAGE, STRENGTH, Matches
from streamml.stages.rankers import meaning


@kernel
def propose(
    learned: Learned, scores: np.ndarray, row: int, has_meaning: bool, matches: Matches, named: int, rough: np.ndarray
) -> None:
    """Give every label rough log odds, by which the candidates are picked."""
    factor, first = np.float32(scale(learned.channels, 0)), len(learned.channels)
    rescale(scores[0, row], factor, 0, rough)
    for label in matches.labels[:named]:
        if label < len(rough):
            lift = tuning.NAME_LIFT + tuning.NOVEL_NAME_LIFT * novelty_of(learned, label)
            rough[label] += lift * matches.found[label, COVERAGE]
    for label in range(len(rough) if has_meaning else 0):
        novelty = novelty_of(learned, label)
        rough[label] += (
            tuning.ESTIMATE_LIFT * scores[first + meaning.ESTIMATE, row, label]
            + tuning.LIKE_EXAMPLES_LIFT * scores[first + meaning.LIKE_EXAMPLES, row, label] * (1 - novelty)
            + tuning.LIKE_NAME_LIFT * scores[first + meaning.LIKE_NAME, row, label] * novelty
        )


@kernel
def fetch_pairs(pairs: np.ndarray, candidates: np.ndarray) -> None:
    """Start loading the cells that `assess` will read."""
    for label in candidates:
        prefetch(pairs, 2 * signed(pair_cell(pairs, label, label)))
        for other in candidates[: tuning.NEIGHBOURS]:
            prefetch(pairs, 2 * signed(pair_cell(pairs, other, label)))


@kernel
def standardise(channels: np.ndarray, scores: np.ndarray, row: int, candidates: np.ndarray, table: np.ndarray) -> None:
    """Give each candidate two inputs for each channel: its own score and its best rival's, as rough log odds."""
    count = len(candidates)
    for channel in range(len(channels)):
        middle, factor = (channels[channel, at.HIGH] + channels[channel, at.LOW]) / 2, scale(channels, channel)
        column = at.SCORES + 2 * channel
        for place in range(count):
            odds = (scores[channel, row, candidates[place]] - middle) * factor
            table[place, column] = min(max(odds, tuning.LOWEST_ODDS), tuning.HIGHEST_ODDS)
        for place in range(count):
            table[place, column + 1] = table[0 if place else min(1, count - 1), column]


@kernel
def describe_names(learned: Learned, matches: Matches, known: int, candidates: np.ndarray, table: np.ndarray) -> None:
    young, best = youth_of_model(learned.totals), 0.0
    choices = young * math.log(np.float32(known / tuning.USUAL_CHOICES))
    for label in candidates:
        best = max(best, matches.found[label, COVERAGE])
    for place in range(len(candidates)):
        label, x = candidates[place], table[place]
        coverage, novelty = matches.found[label, COVERAGE], novelty_of(learned, label)
        x[at.YOUNG], x[at.YOUNG_CHOICES], x[at.YOUNG_RIVAL_NAME] = (
            young,
            choices * novelty * (1 - coverage),
            young * (best - coverage),
        )
        x[at.NAMED], x[at.NAME_NOVELTY] = coverage * coverage, coverage * novelty
        x[at.NAME_TRUST] = x[at.NAME_STRENGTH] = 0
        if coverage:
            history = learned.histories[label]
            right = history[at.TRUE_MENTIONS] + tuning.PRIOR_MENTIONS * tuning.PRIOR_TRUST
            wrong = history[at.MENTIONS] + tuning.PRIOR_MENTIONS - right
            x[at.NAME_TRUST] = x[at.NAMED] * math.log(np.float32(right / wrong))
            x[at.NAME_STRENGTH] = novelty * math.sqrt(min(matches.found[label, STRENGTH], 1))


@kernel
def describe_meaning(learned: Learned, scores: np.ndarray, row: int, candidates: np.ndarray, table: np.ndarray) -> None:
    first, total = len(learned.channels), 0.0
    like_name = scores[first + meaning.LIKE_NAME, row]
    for label in candidates:
        total += math.exp(np.float32(tuning.NAME_SHARPNESS * like_name[label]))
    for place in range(len(candidates)):
        label, x = candidates[place], table[place]
        estimate, novelty = scores[first + meaning.ESTIMATE, row, label], novelty_of(learned, label)
        x[at.ESTIMATE] = math.log(np.float32(1 + max(estimate, 0) / tuning.ESTIMATE_FLOOR))
        x[at.NOVEL_ESTIMATE] = tuning.ESTIMATE_SCALE * estimate * novelty
        x[at.LIKE_EXAMPLES] = tuning.LIKENESS_SCALE * scores[first + meaning.LIKE_EXAMPLES, row, label]
        x[at.NOVEL_LIKE_EXAMPLES] = x[at.LIKE_EXAMPLES] * novelty
        share = tuning.NAME_SHARPNESS * like_name[label] - math.log(np.float32(total))
        x[at.NAME_SHARE] = tuning.NAME_SHARE_SCALE * share * novelty
        x[at.NOVEL_LIKE_NAME] = tuning.LIKENESS_SCALE * like_name[label] * novelty


@kernel
def assess(learned: Learned, aims_at_f1: bool, has_meaning: bool, candidates: np.ndarray, table: np.ndarray) -> None:
    """Fill the rest of each candidate's row of the table, but for the truth."""
    count, examples, pairs = len(candidates), learned.totals[at.EXAMPLES], learned.pairs
    weights = learned.meaning_weights if has_meaning else learned.weights
    counted = examples + learned.totals[at.PARTIALS]
    crowd, floor = 0.0, table[count - 1, at.SCORES]
    for place in range(count):
        table[place, at.PRESENCE] = sigmoid(table[place, at.SCORES] + tuning.PRESENCE_SHIFT)
        crowd, floor = crowd + table[place, at.PRESENCE], min(floor, table[place, at.SCORES])
    log_crowd, cut = math.log(np.float32(crowd)), _f1_cut(learned.totals) if aims_at_f1 else 0.0
    bonus = _rarity_bonus(examples) if aims_at_f1 else 0.0
    for place in range(count):
        label, x, history = candidates[place], table[place], learned.histories[candidates[place]]
        score, seen, gap = x[at.SCORES], history[at.COUNT], examples - history[at.LAST]
        novelty, share = novelty_of(learned, label), (seen + 1) / (max(counted, seen) + tuning.PRIOR_EXAMPLES)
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
        youth = novelty * history[at.FIRST] * tuning.YOUTH_GAP / span if seen > 1 else 0.0
        lift = tuning.YOUTH_BOOST * youth * (score - floor)
        lift += pairs[pair_cell(pairs, label, label), at.WEIGHT] * x[at.PRESENCE]
        for other in range(min(tuning.NEIGHBOURS, count)):
            if other != place:
                lift += pairs[pair_cell(pairs, candidates[other], label), at.WEIGHT] * table[other, at.PRESENCE]
        x[at.YOUNG_FREQUENCY] = x[at.YOUNG] * x[at.FREQUENCY]
        end = at.CONSTANT + weights.shape[1]
        x[at.OFFSET] = score + lift + rls.predict(learned.priors, int(has_meaning), x[:end])
        if x[at.NAMED]:
            x[at.OFFSET] += rls.predict(learned.name_weights, 0, x[: at.YOUNG])
        x[at.ODDS] = x[at.OFFSET] + rls.predict(weights, 0, x[at.CONSTANT : end])
        x[at.MARGIN] = x[at.ODDS] - cut + bonus * novelty
        if not (seen or x[at.NAMED] or has_meaning):  # nothing at all speaks for it
            x[at.MARGIN] = min(x[at.MARGIN], -tuning.OTHERS_GAP)


@kernel
def fill_margins(candidates: np.ndarray, table: np.ndarray, margins: np.ndarray) -> None:
    """Turn the rough odds into margins. The other labels keep their order, below every candidate."""
    lowest = 0.0
    for place in range(len(candidates)):
        lowest = min(lowest, table[place, at.MARGIN])
    rescale(margins, 1, np.float32(lowest - tuning.OTHERS_GAP) - margins[candidates[-1]], margins)
    for place in range(len(candidates)):
        margins[candidates[place]] = table[place, at.MARGIN]


@kernel
def _f1_cut(totals: np.ndarray) -> float:
    """F1 is highest when a label is chosen from a probability of half the F1 itself. Return its log odds."""
    probability = min(max(totals[at.HITS] / max(totals[at.CLAIMS], 1e-9), tuning.LOWEST_CUT), tuning.HIGHEST_CUT)
    return math.log(np.float32(probability / (1 - probability)))


@kernel
def _rarity_bonus(examples: float) -> float:
    """With few examples every label is rare. With none F1 is low, so a lower cut pays."""
    return tuning.RARITY_BONUS * examples / (examples + tuning.RARITY_EXAMPLES) + tuning.FIRST_BONUS / (1 + examples)


@kernel
def novelty_of(learned: Learned, label: int) -> np.float32:
    """One for a label without examples, falling as they come."""
    return np.float32(1) / np.sqrt(np.float32(learned.histories[label, at.COUNT] + 1))


@kernel
def youth_of_model(totals: np.ndarray) -> float:
    return 1 / math.sqrt(1 + totals[at.EXAMPLES] / tuning.YOUNG_EXAMPLES)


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
