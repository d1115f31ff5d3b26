"""The default decision: LORM with its weights shared between labels.

Only a row's best few labels are candidates. One small RLS, the same for all labels, turns a candidate's scores, its
standing among the others and its label's history into log odds. A table adds what each likely label says about each
other one. The cut is placed where it serves the objective.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from streamml.compiled import direct, kernel
from streamml.decisions import rls
from streamml.errors import CapacityError
from streamml.selection import among, select_best, selection_scratch
from streamml.stage import WHOLE_SET, Arrays, Chunk, Context, Decision, DecisionState

_SPARE_CANDIDATES = 4  # beyond twice the usual number of labels
_NEIGHBOURS = 4  # best candidates whose presence bears on the others
_COMMON_INPUTS = 9
_RIDGE = 1.0
_MEMORY = 1000.0  # examples
_PAIR_STEP = 0.25
_MOST_PAIR_EVIDENCE = 100.0
_RECENT = 100.0

_EXAMPLES, _LABELS, _SET_SIZE, _HITS, _CLAIMS, _RELEVANT, _IRRELEVANT = range(7)  # totals
_HIGH, _LOW, _SPREAD = range(3)  # a channel's mean on relevant and irrelevant candidates, and its deviation
_COUNT, _LAST, _LATELY = range(3)  # a label's history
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
            totals=np.array([0, 0, 1, 1, 4, 1, 1], np.float64),
            channels=np.tile([0.3, -0.7, 0.5], (context.channels, 1)),
            histories=np.zeros((min(context.budget // 48, 1 << 20), 3)),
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
_PRESENCE, _OFFSET, _ODDS, _TRUTH = range(-4, 0)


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
def _assess(learned: _Learned, scores: np.ndarray, row: int, candidates: np.ndarray, table: np.ndarray) -> None:
    """Fill a row of the table for each candidate."""
    count, examples = len(candidates), learned.totals[_EXAMPLES]
    for channel in range(len(scores)):
        middle = (learned.channels[channel, _HIGH] + learned.channels[channel, _LOW]) / 2
        factor, column = _scale(learned.channels, channel), _COMMON_INPUTS + 2 * channel
        for place in range(count):
            table[place, column] = min(max((scores[channel, row, candidates[place]] - middle) * factor, -9.0), 7.0)
        for place in range(count):  # the best of the others
            table[place, column + 1] = table[0 if place else min(1, count - 1), column]
    crowd = 0.0
    for place in range(count):
        table[place, _PRESENCE] = _sigmoid(table[place, _COMMON_INPUTS] + 1)
        crowd += table[place, _PRESENCE]
    log_crowd = math.log(crowd)
    for place in range(count):
        label, x = candidates[place], table[place]
        seen, gap = learned.histories[label, _COUNT], examples - learned.histories[label, _LAST]
        novelty, share = 1 / math.sqrt(seen + 1), (seen + 1) / (examples + 10)
        lately = learned.histories[label, _LATELY] * math.exp(np.float32(-gap / _RECENT))
        x[0], x[1], x[2], x[3] = 1, x[_PRESENCE], x[_PRESENCE] / crowd, log_crowd
        x[4], x[5], x[6] = 0.3 * math.log(np.float32(share)), novelty, novelty * (x[_COMMON_INPUTS] + 1)
        x[7] = math.log(np.float32((lately + 0.3) / (share * min(_RECENT, examples) + 0.3)))
        x[8] = 1 / ((1 + gap) * (1 + 6 * share)) if seen else 0
        x[_OFFSET] = x[_COMMON_INPUTS] + learned.pairs[_pair(learned.pairs, label, label), _WEIGHT] * x[_PRESENCE]
        for other in range(min(_NEIGHBOURS, count)):
            if other != place:
                x[_OFFSET] += (
                    learned.pairs[_pair(learned.pairs, candidates[other], label), _WEIGHT] * table[other, _PRESENCE]
                )
        x[_ODDS] = x[_OFFSET] + rls.predict(learned.weights, 0, x[:_PRESENCE])


@kernel
def _teach_pair(pair: np.ndarray, gradient: float) -> None:
    pair[_EVIDENCE] = min(pair[_EVIDENCE] + gradient * gradient, _MOST_PAIR_EVIDENCE)
    pair[_WEIGHT] += _PAIR_STEP * gradient / math.sqrt(np.float32(1) + pair[_EVIDENCE])


@kernel
def _fit(learned: _Learned, candidates: np.ndarray, table: np.ndarray, scratch: np.ndarray) -> None:
    """One Newton step of logistic regression for each candidate, as weighted least squares."""
    error, gain = scratch[:1], scratch[1:]
    for place in range(len(candidates)):
        label, x = candidates[place], table[place]
        probability = _sigmoid(x[_OFFSET] + rls.predict(learned.weights, 0, x[:_PRESENCE]))
        residual = x[_TRUTH] - probability
        curvature = max(probability * (1 - probability), 0.2 * abs(residual), 0.01)  # a surprise must not overshoot
        error[0] = residual / curvature
        rls.update(learned.covariance, learned.weights, x[:_PRESENCE], error, curvature, gain)
        _teach_pair(learned.pairs[_pair(learned.pairs, label, label)], residual * x[_PRESENCE])
        for other in range(min(_NEIGHBOURS, len(candidates))):
            if other != place:
                _teach_pair(
                    learned.pairs[_pair(learned.pairs, candidates[other], label)], residual * table[other, _PRESENCE]
                )
    clock = int(learned.totals[_EXAMPLES]) + 1
    rls.forget(learned.covariance, learned.weights, len(learned.covariance), 1, clock, _MEMORY, _RIDGE, gain)


@kernel
def _count(
    learned: _Learned,
    scores: np.ndarray,
    row: int,
    candidates: np.ndarray,
    table: np.ndarray,
    truth: np.ndarray,
    cut: float,
) -> None:
    """Bring the running statistics up to date."""
    totals = learned.totals
    for place in range(len(candidates)):
        relevant, chosen = table[place, _TRUTH], table[place, _ODDS] > cut
        totals[_HITS] += chosen * relevant
        totals[_CLAIMS] += chosen
        side, counter = (_HIGH, _RELEVANT) if relevant else (_LOW, _IRRELEVANT)
        totals[counter] = min(totals[counter] + 1, 2000 if relevant else 10_000)
        for channel in range(len(scores)):
            means, score = learned.channels[channel], scores[channel, row, candidates[place]]
            means[side] += (score - means[side]) / totals[counter]
            deviation = abs(score - (means[_HIGH] + means[_LOW]) / 2)
            means[_SPREAD] += (deviation - means[_SPREAD]) / (totals[_RELEVANT] + totals[_IRRELEVANT])
    totals[_HITS] *= 1 - 1 / _MEMORY
    totals[_CLAIMS] = (totals[_CLAIMS] + len(truth)) * (1 - 1 / _MEMORY)
    totals[_EXAMPLES] += 1
    totals[_SET_SIZE] += (len(truth) - totals[_SET_SIZE]) / min(totals[_EXAMPLES], _MEMORY)
    for label in truth:
        history = learned.histories[label]
        history[_LATELY] = 1 + history[_LATELY] * math.exp((history[_LAST] - totals[_EXAMPLES]) / _RECENT)
        history[_COUNT], history[_LAST] = history[_COUNT] + 1, totals[_EXAMPLES]
        totals[_LABELS] = max(totals[_LABELS], label + 1)


@kernel
def _cut(totals: np.ndarray, aims_at_f1: bool) -> float:
    """The log odds above which a label is chosen. F1 is highest when that probability is half the F1 itself."""
    if not aims_at_f1:
        return 0.0
    probability = min(max(1.04 * totals[_HITS] / max(totals[_CLAIMS], 1e-9), 0.1), 0.5)
    return math.log(probability / (1 - probability))


@kernel
def _choose_candidates(learned: _Learned, work: _Work, scores: np.ndarray, row: int, known: int, cut: float) -> int:
    """Assess the best labels, and return how many. The list grows until it ends in one that is not chosen."""
    count = min(int(_SPARE_CANDIDATES + 2 * learned.totals[_SET_SIZE]), known)
    while count:
        select_best(scores[0, row, :known], work.best[:count], work.selection)
        _assess(learned, scores, row, work.best[:count], work.table)
        if count == known or work.table[count - 1, _ODDS] <= cut:
            break
        count = min(2 * count, known)
    return count


@kernel
def _fill_margins(
    ranked: np.ndarray, candidates: np.ndarray, table: np.ndarray, cut: float, scale: float, margins: np.ndarray
) -> None:
    """The other labels keep their order, below every candidate."""
    lowest = 0.0
    for place in range(len(candidates)):
        lowest = min(lowest, table[place, _ODDS] - cut)
    ceiling, slope, last = np.float32(lowest - 0.1), np.float32(scale), ranked[candidates[-1]]
    for label in range(len(ranked)):
        margins[label] = ceiling + slope * (ranked[label] - last)
    for place in range(len(candidates)):
        margins[candidates[place]] = table[place, _ODDS] - cut


@direct
@kernel
def _decide(
    learned: _Learned, work: _Work, aims_at_f1: bool, chunk: Chunk, scores: np.ndarray, margins: np.ndarray
) -> None:
    for row in range(len(chunk.lessons)):
        cut = _cut(learned.totals, aims_at_f1)
        ranked = scores[0, row, : chunk.known[row]]
        candidates = work.best[: _choose_candidates(learned, work, scores, row, len(ranked), cut)]
        if len(candidates):
            _fill_margins(ranked, candidates, work.table, cut, _scale(learned.channels, 0), margins[row])
        if chunk.lessons[row] == WHOLE_SET:  # people correct what looks wrong, so partial feedback is a biased sample
            truth = chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]]
            for place in range(len(candidates)):
                work.table[place, _TRUTH] = among(truth, candidates[place])
            _fit(learned, candidates, work.table, work.gain)
            _count(learned, scores, row, candidates, work.table, truth, cut)
