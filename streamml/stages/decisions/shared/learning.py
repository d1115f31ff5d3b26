"""What the shared decision learns from a row whose candidates were assessed."""

import math

import numpy as np

from streamml.kernels.jit import kernel
from streamml.kernels.top_k import among
from streamml.stages.decisions import rls
from streamml.stages.decisions.shared import layout as at
from streamml.stages.decisions.shared import tuning
from streamml.stages.decisions.shared.assessment import pair_cell, sigmoid
from streamml.stages.decisions.shared.layout import Learned
from streamml.stages.decisions.shared.names import COVERAGE, Matches


@kernel
def fit(learned: Learned, has_meaning: bool, candidates: np.ndarray, table: np.ndarray, scratch: np.ndarray) -> None:
    """One Newton step of logistic regression for each candidate, as weighted least squares."""
    error, gain, pairs = scratch[:1], scratch[1:], learned.pairs
    covariance = learned.meaning_covariance if has_meaning else learned.covariance
    weights, end = learned.meaning_weights if has_meaning else learned.weights, at.CONSTANT + len(covariance)
    for place in range(len(candidates)):
        label, x = candidates[place], table[place]
        probability = sigmoid(x[at.OFFSET] + rls.predict(weights, 0, x[at.CONSTANT : end]))
        residual = x[at.TRUTH] - probability
        if abs(residual) < tuning.FOREGONE:
            continue
        curvature = max(probability * (1 - probability), tuning.CURVATURE_PER_RESIDUAL * abs(residual))
        curvature = max(curvature, tuning.LEAST_CURVATURE)
        error[0] = residual / curvature
        rls.update(covariance, weights, x[at.CONSTANT : end], error, curvature, gain)
        if x[at.NAMED]:
            rls.update(learned.name_covariance, learned.name_weights, x[: at.YOUNG], error, curvature, gain)
        _teach_pair(pairs[pair_cell(pairs, label, label)], residual * x[at.PRESENCE])
        for other in range(min(tuning.NEIGHBOURS, len(candidates))):
            if other != place:
                _teach_pair(pairs[pair_cell(pairs, candidates[other], label)], residual * table[other, at.PRESENCE])
    clock = int(learned.totals[at.EXAMPLES]) + 1
    rls.forget(covariance, weights, len(covariance), 1, clock, tuning.MEMORY, tuning.RIDGE, gain)
    rls.forget(learned.name_covariance, learned.name_weights, at.YOUNG, 1, clock, tuning.MEMORY, tuning.RIDGE, gain)


@kernel
def _teach_pair(pair: np.ndarray, gradient: float) -> None:
    pair[at.EVIDENCE] = min(pair[at.EVIDENCE] + gradient * gradient, tuning.MOST_PAIR_EVIDENCE)
    pair[at.WEIGHT] += tuning.PAIR_STEP * gradient / math.sqrt(np.float32(1) + pair[at.EVIDENCE])


@kernel
def track_channels(learned: Learned, scores: np.ndarray, row: int, candidates: np.ndarray, table: np.ndarray) -> None:
    totals = learned.totals
    for place in range(len(candidates)):
        if table[place, at.TRUTH]:
            side, counter, memory = at.HIGH, at.RELEVANT, tuning.RELEVANT_MEMORY
        else:
            side, counter, memory = at.LOW, at.IRRELEVANT, tuning.IRRELEVANT_MEMORY
        totals[counter] = min(totals[counter] + 1, memory)
        rate, spread_rate = 1 / totals[counter], 1 / (totals[at.RELEVANT] + totals[at.IRRELEVANT])
        for channel in range(len(learned.channels)):
            means, score = learned.channels[channel], scores[channel, row, candidates[place]]
            means[side] += rate * (score - means[side])
            means[at.SPREAD] += spread_rate * (abs(score - (means[at.HIGH] + means[at.LOW]) / 2) - means[at.SPREAD])


@kernel
def track_sets(totals: np.ndarray, truth: np.ndarray, table: np.ndarray) -> None:
    for place in range(len(table)):
        totals[at.HITS] += (table[place, at.MARGIN] > 0) * table[place, at.TRUTH]
        totals[at.CLAIMS] += table[place, at.MARGIN] > 0
    totals[at.HITS] *= 1 - 1 / tuning.MEMORY
    totals[at.CLAIMS] = (totals[at.CLAIMS] + len(truth)) * (1 - 1 / tuning.MEMORY)
    totals[at.EXAMPLES] += 1
    totals[at.SET_SIZE] += (len(truth) - totals[at.SET_SIZE]) / min(totals[at.EXAMPLES], tuning.MEMORY)


@kernel
def track_histories(learned: Learned, truth: np.ndarray, whole: bool, fair: bool) -> None:
    """Count the relevant labels. Those of a burst only show that they are in use, and not how common they are."""
    totals = learned.totals
    totals[at.PARTIALS] += fair and not whole
    for label in truth:
        if label < 0 or not (whole or fair or learned.histories[label, at.COUNT] < tuning.MOST_UNFAIR):
            continue
        history, now = learned.histories[label], totals[at.EXAMPLES]
        if whole:
            history[at.LATELY] = 1 + history[at.LATELY] * math.exp(np.float32((history[at.LAST] - now) / tuning.RECENT))
            history[at.FIRST], history[at.LAST] = history[at.FIRST] if history[at.COUNT] else now, now
        history[at.COUNT] += 1
        totals[at.LABELS] = max(totals[at.LABELS], label + 1)


@kernel
def track_mentions(learned: Learned, matches: Matches, named: int, truth: np.ndarray) -> None:
    for label in matches.labels[:named]:
        history, mention = learned.histories[label], matches.found[label, COVERAGE] ** 2
        kept = min(tuning.MOST_MENTIONS / (history[at.MENTIONS] + mention), 1.0)
        history[at.MENTIONS] = (history[at.MENTIONS] + mention) * kept
        history[at.TRUE_MENTIONS] = (history[at.TRUE_MENTIONS] + mention * among(truth, label)) * kept
        learned.totals[at.LABELS] = max(learned.totals[at.LABELS], label + 1)


@kernel
def start_over(learned: Learned) -> None:
    """Forget all but the shared weights, which hold for any labels, and be unsure of those."""
    totals, channels, histories, pairs = learned.totals, learned.channels, learned.histories, learned.pairs
    for covariance in (learned.covariance, learned.meaning_covariance, learned.name_covariance):
        for i, j in np.ndindex(covariance.shape):
            covariance[i, j] = (i == j) / tuning.RIDGE
    for channel, column in np.ndindex(channels.shape):
        channels[channel, column] = at.FIRST_CHANNEL[column]
    for label, column in np.ndindex((int(totals[at.LABELS]), histories.shape[1])):
        histories[label, column] = 0
    for pair in range(len(pairs)):
        pairs[pair, at.WEIGHT] = pairs[pair, at.EVIDENCE] = 0
    for total in range(len(totals)):
        totals[total] = at.FIRST_TOTALS[total]
