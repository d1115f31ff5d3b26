"""The default decision: LORM with its weights shared between labels.

Only a row's best few labels are candidates. One small RLS, the same for all labels, turns a candidate's scores, its
standing among the others and its label's history into log odds. A table adds what each likely label says about each
other one. The cut is placed where it serves the objective.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from streamml import drift
from streamml.compiled import direct, kernel
from streamml.decisions import rls
from streamml.errors import CapacityError
from streamml.selection import among, select_best, selection_scratch
from streamml.stage import WHOLE_SET, Arrays, Chunk, Context, Decision, DecisionState

_SPARE_CANDIDATES = 2  # beyond twice the usual number of labels
_NEIGHBOURS = 6  # best candidates whose presence bears on the others
_COMMON_INPUTS = 10
_RIDGE = 1.0
_MEMORY = 1000.0  # examples
_FOREGONE = 0.01  # a smaller residual is not worth an update
_PAIR_STEP = 0.25
_MOST_PAIR_EVIDENCE = 1000.0
_RECENT = 100.0
_YOUTH_GAP, _YOUTH_BOOST = 200.0, 8.0
_RARITY_BONUS = 0.3  # log odds; for F1, a rare label is worth a little more risk
_COLLAPSE = 16.0  # log odds of a change of meaning, at which what was learned about each label is dropped

_EXAMPLES, _LABELS, _SET_SIZE, _HITS, _CLAIMS, _RELEVANT, _IRRELEVANT, _ALARM = range(8)  # totals
_FIRST_TOTALS = np.array([0, 0, 1, 1, 4, 1, 1, *[0] * drift.SIZE], np.float64)
_HIGH, _LOW, _SPREAD = range(3)  # a channel's mean on relevant and irrelevant candidates, and its deviation
_FIRST_CHANNEL = np.array([0.3, -0.7, 0.5])
_COUNT, _FIRST, _LAST, _LATELY = range(4)  # a label's history
_WEIGHT, _EVIDENCE = range(2)  # a pair of labels


@dataclass(frozen=True)
class SharedLORM(Decision):
    """LORM at a cost that does not grow with the labels, and that serves rare labels as well as common ones."""

    name: ClassVar[str] = "shared"
    reranks: ClassVar[bool] = True
    share: ClassVar[float] = 0.125

    def start(self, context: Context) -> DecisionState:
        return _Operator(context)


class _Learned(NamedTuple):
    covariance: np.ndarray
    weights: np.ndarray
    totals: np.ndarray
    channels: np.ndarray
    histories: np.ndarray
    pairs: np.ndarray  # hashed


class _Work(NamedTuple):
    best: np.ndarray
    table: np.ndarray  # a row for each candidate
    gain: np.ndarray
    selection: np.ndarray


class _Operator(DecisionState):
    def __init__(self, context: Context) -> None:
        self._aims_at_f1 = context.objective == "f1"
        self._width = 0
        self._learned = _Learned(
            *rls.start(_COMMON_INPUTS + 2 * context.channels, 1, _RIDGE),
            totals=_FIRST_TOTALS.copy(),
            channels=np.tile(_FIRST_CHANNEL, (context.channels, 1)),
            histories=np.zeros((min(context.budget // 64, 1 << 20), 4)),
            pairs=np.zeros((1 << min(18, (context.budget // 16).bit_length() - 1), 2), np.float32),
        )

    def check_room(self, labels: int) -> None:
        if labels > len(self._learned.histories):
            raise CapacityError(f"{labels:,} labels are more than the {len(self._learned.histories):,} that fit")

    def decide(self, chunk: Chunk, scores: np.ndarray, margins: np.ndarray) -> None:
        if scores.shape[2] != self._width:
            self._width, inputs = scores.shape[2], len(self._learned.covariance)
            best, table = np.empty(self._width, np.int32), np.empty((self._width, inputs - _PRESENCE))
            self._work = _Work(best, table, np.empty(inputs + 1), selection_scratch(self._width))
        _decide(self._learned, self._work, self._aims_at_f1, chunk, scores, margins)

    def arrays(self) -> Arrays:
        return self._learned._asdict() | {"histories": self._learned.histories[: int(self._learned.totals[_LABELS])]}

    def restore(self, arrays: Arrays) -> None:
        self._learned.totals[:] = arrays["totals"]
        for name, array in self.arrays().items():
            array[...] = arrays[name]


# What is worked out for a candidate, after its inputs.
_PRESENCE, _OFFSET, _ODDS, _MARGIN, _TRUTH = range(-5, 0)


@direct
@kernel
def _decide(
    learned: _Learned, work: _Work, aims_at_f1: bool, chunk: Chunk, scores: np.ndarray, margins: np.ndarray
) -> None:
    for row in range(len(chunk.lessons)):
        ranked = scores[0, row, : chunk.known[row]]
        count = min(int(_SPARE_CANDIDATES + 2 * learned.totals[_SET_SIZE]), len(ranked))
        while count:
            select_best(ranked, work.best[:count], work.selection)
            _standardise(learned.channels, scores, row, work.best[:count], work.table)
            _assess(learned, aims_at_f1, work.best[:count], work.table)
            if count == len(ranked) or work.table[count - 1, _MARGIN] <= 0:
                _fill_margins(ranked, work.best[:count], work.table, _scale(learned.channels, 0), margins[row])
                break
            count = min(2 * count, len(ranked))  # the list must never cap the set
        if chunk.lessons[row] == WHOLE_SET:  # people correct what looks wrong, so partial feedback is a biased sample
            candidates, hits = work.best[:count], 0.0
            truth = chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]]
            for place in range(count):
                work.table[place, _TRUTH] = among(truth, candidates[place])
                hits += work.table[place, _TRUTH] * (place < len(truth))
            _fit(learned, candidates, work.table, work.gain)
            _track_channels(learned, scores, row, candidates, work.table)
            _track_labels(learned, truth, work.table[:count])
            if len(truth) and drift.evidence(learned.totals[_ALARM:], hits / len(truth), _COLLAPSE) == _COLLAPSE:
                _start_over(learned)


@kernel
def _sigmoid(odds: float) -> float:
    return 1 / (1 + math.exp(np.float32(-odds)))


@kernel
def _pair(pairs: np.ndarray, cause: int, label: int) -> np.uint64:
    return np.uint64((cause * 523 + label) & (len(pairs) - 1))


@kernel
def _scale(channels: np.ndarray, channel: int) -> float:
    """Roughly, the log odds that one unit of a channel's score is worth."""
    return 2.5 / max(channels[channel, _SPREAD], 1e-6)


@kernel
def _standardise(channels: np.ndarray, scores: np.ndarray, row: int, candidates: np.ndarray, table: np.ndarray) -> None:
    """Give each candidate two inputs for each channel: its own score and its best rival's, as rough log odds."""
    count = len(candidates)
    for channel in range(len(scores)):
        middle, factor = (channels[channel, _HIGH] + channels[channel, _LOW]) / 2, _scale(channels, channel)
        column = _COMMON_INPUTS + 2 * channel
        for place in range(count):
            table[place, column] = min(max((scores[channel, row, candidates[place]] - middle) * factor, -9.0), 7.0)
        for place in range(count):
            table[place, column + 1] = table[0 if place else min(1, count - 1), column]


@kernel
def _assess(learned: _Learned, aims_at_f1: bool, candidates: np.ndarray, table: np.ndarray) -> None:
    """Fill the rest of each candidate's row of the table, but for the truth."""
    count, examples, pairs = len(candidates), learned.totals[_EXAMPLES], learned.pairs
    crowd, floor = 0.0, table[count - 1, _COMMON_INPUTS]
    for place in range(count):
        table[place, _PRESENCE] = _sigmoid(table[place, _COMMON_INPUTS] + 1)
        crowd += table[place, _PRESENCE]
    log_crowd, cut = math.log(np.float32(crowd)), _f1_cut(learned.totals) if aims_at_f1 else 0.0
    for place in range(count):
        label, x, history = candidates[place], table[place], learned.histories[candidates[place]]
        score, seen, gap = x[_COMMON_INPUTS], history[_COUNT], examples - history[_LAST]
        novelty, share = 1 / math.sqrt(seen + 1), (seen + 1) / (examples + 10)
        lately = history[_LATELY] * math.exp(np.float32(-gap / _RECENT))
        x[0], x[1], x[2], x[3] = 1, x[_PRESENCE], x[_PRESENCE] / crowd, log_crowd
        x[4], x[5], x[6] = 0.3 * math.log(np.float32(share)), novelty, novelty * (score + 1)
        x[7] = math.log(np.float32((lately + 0.3) / (share * min(_RECENT, examples) + 0.3)))
        x[8] = 1 / ((1 + gap) * (1 + 6 * share)) if seen else 0
        x[9] = max(score - 2, 0.0)  # odds level off, since even the surest answers are sometimes wrong

        # A label that came late and keeps coming has a weak score so far. Too few do that to learn the remedy from.
        usual_gap = (examples - history[_FIRST]) / (seen + 1)
        youth = novelty * history[_FIRST] * _YOUTH_GAP / ((examples + _MEMORY) * (_YOUTH_GAP + usual_gap))
        offset = score + _YOUTH_BOOST * youth * (score - floor)
        offset += pairs[_pair(pairs, label, label), _WEIGHT] * x[_PRESENCE]
        for other in range(min(_NEIGHBOURS, count)):
            if other != place:
                offset += pairs[_pair(pairs, candidates[other], label), _WEIGHT] * table[other, _PRESENCE]
        x[_OFFSET], x[_ODDS] = offset, offset + rls.predict(learned.weights, 0, x[:_PRESENCE])
        x[_MARGIN] = x[_ODDS] - cut + aims_at_f1 * _RARITY_BONUS * novelty


@kernel
def _f1_cut(totals: np.ndarray) -> float:
    """F1 is highest when a label is chosen from a probability of half the F1 itself. Return its log odds."""
    probability = min(max(totals[_HITS] / max(totals[_CLAIMS], 1e-9), 0.1), 0.5)
    return math.log(np.float32(probability / (1 - probability)))


@kernel
def _fill_margins(
    ranked: np.ndarray, candidates: np.ndarray, table: np.ndarray, scale: float, margins: np.ndarray
) -> None:
    """The other labels keep their order, below every candidate."""
    lowest = 0.0
    for place in range(len(candidates)):
        lowest = min(lowest, table[place, _MARGIN])
    ceiling, slope, last = np.float32(lowest - 0.1), np.float32(scale), ranked[candidates[-1]]
    for label in range(len(ranked)):
        margins[label] = ceiling + slope * (ranked[label] - last)
    for place in range(len(candidates)):
        margins[candidates[place]] = table[place, _MARGIN]


@kernel
def _fit(learned: _Learned, candidates: np.ndarray, table: np.ndarray, scratch: np.ndarray) -> None:
    """One Newton step of logistic regression for each candidate, as weighted least squares."""
    error, gain, pairs = scratch[:1], scratch[1:], learned.pairs
    for place in range(len(candidates)):
        label, x = candidates[place], table[place]
        probability = _sigmoid(x[_OFFSET] + rls.predict(learned.weights, 0, x[:_PRESENCE]))
        residual = x[_TRUTH] - probability
        if abs(residual) < _FOREGONE:
            continue
        curvature = max(probability * (1 - probability), 0.2 * abs(residual), 0.01)  # a surprise must not overshoot
        error[0] = residual / curvature
        rls.update(learned.covariance, learned.weights, x[:_PRESENCE], error, curvature, gain)
        _teach_pair(pairs[_pair(pairs, label, label)], residual * x[_PRESENCE])
        for other in range(min(_NEIGHBOURS, len(candidates))):
            if other != place:
                _teach_pair(pairs[_pair(pairs, candidates[other], label)], residual * table[other, _PRESENCE])
    clock = int(learned.totals[_EXAMPLES]) + 1
    rls.forget(learned.covariance, learned.weights, len(learned.covariance), 1, clock, _MEMORY, _RIDGE, gain)


@kernel
def _teach_pair(pair: np.ndarray, gradient: float) -> None:
    pair[_EVIDENCE] = min(pair[_EVIDENCE] + gradient * gradient, _MOST_PAIR_EVIDENCE)
    pair[_WEIGHT] += _PAIR_STEP * gradient / math.sqrt(np.float32(1) + pair[_EVIDENCE])


@kernel
def _track_channels(learned: _Learned, scores: np.ndarray, row: int, candidates: np.ndarray, table: np.ndarray) -> None:
    totals = learned.totals
    for place in range(len(candidates)):
        side, counter, memory = (_HIGH, _RELEVANT, 2000) if table[place, _TRUTH] else (_LOW, _IRRELEVANT, 10_000)
        totals[counter] = min(totals[counter] + 1, memory)
        rate, spread_rate = 1 / totals[counter], 1 / (totals[_RELEVANT] + totals[_IRRELEVANT])
        for channel in range(len(scores)):
            means, score = learned.channels[channel], scores[channel, row, candidates[place]]
            means[side] += rate * (score - means[side])
            means[_SPREAD] += spread_rate * (abs(score - (means[_HIGH] + means[_LOW]) / 2) - means[_SPREAD])


@kernel
def _track_labels(learned: _Learned, truth: np.ndarray, table: np.ndarray) -> None:
    totals = learned.totals
    for place in range(len(table)):
        totals[_HITS] += (table[place, _MARGIN] > 0) * table[place, _TRUTH]
        totals[_CLAIMS] += table[place, _MARGIN] > 0
    totals[_HITS] *= 1 - 1 / _MEMORY
    totals[_CLAIMS] = (totals[_CLAIMS] + len(truth)) * (1 - 1 / _MEMORY)
    totals[_EXAMPLES] += 1
    totals[_SET_SIZE] += (len(truth) - totals[_SET_SIZE]) / min(totals[_EXAMPLES], _MEMORY)
    for label in truth:
        history, now = learned.histories[label], totals[_EXAMPLES]
        history[_LATELY] = 1 + history[_LATELY] * math.exp(np.float32((history[_LAST] - now) / _RECENT))
        history[_FIRST] = history[_FIRST] if history[_COUNT] else now
        history[_COUNT], history[_LAST] = history[_COUNT] + 1, now
        totals[_LABELS] = max(totals[_LABELS], label + 1)


@kernel
def _start_over(learned: _Learned) -> None:
    """Forget all but the shared weights, which hold for any labels, and be unsure of those."""
    covariance, _, totals, channels, histories, pairs = learned
    for i in range(len(covariance)):
        for j in range(len(covariance)):
            covariance[i, j] = (i == j) / _RIDGE
    for channel, column in np.ndindex(channels.shape):
        channels[channel, column] = _FIRST_CHANNEL[column]
    for label, column in np.ndindex((int(totals[_LABELS]), histories.shape[1])):
        histories[label, column] = 0
    for pair in range(len(pairs)):
        pairs[pair, _WEIGHT] = pairs[pair, _EVIDENCE] = 0
    for total in range(len(totals)):
        totals[total] = _FIRST_TOTALS[total]
