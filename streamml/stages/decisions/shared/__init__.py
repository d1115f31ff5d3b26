"""The default decision: LORM with its weights shared between labels.

Only a row's best few labels are candidates. One small RLS, the same for all labels, turns a candidate's scores, its
standing among the others and its label's history into log odds. A table adds what each likely label says about each
other one. The cut is placed where it serves the objective.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from streamml.errors import CapacityError
from streamml.kernels.jit import direct, kernel
from streamml.kernels.top_k import among, select_best, selection_scratch
from streamml.stages import drift
from streamml.stages.contract import NOTHING, WHOLE_SET, Arrays, Chunk, Context, Decision, DecisionState
from streamml.stages.decisions import rls
from streamml.stages.decisions.shared import layout as at
from streamml.stages.decisions.shared import tuning
from streamml.stages.decisions.shared.assessment import assess, fill_margins, scale, standardise, trust_in_past
from streamml.stages.decisions.shared.layout import Learned
from streamml.stages.decisions.shared.learning import (
    fit,
    start_over,
    track_channels,
    track_histories,
    track_runs,
    track_sets,
)

_MOST_LABELS = 200_000  # far past any real scheme: more means ids or free text in the label field


@dataclass(frozen=True)
class SharedLORM(Decision):
    """LORM at a cost that does not grow with the labels, and that serves rare labels as well as common ones."""

    name: ClassVar[str] = "shared"
    reranks: ClassVar[bool] = True
    share: ClassVar[float] = 0.125

    def start(self, context: Context) -> DecisionState:
        return _Operator(context)


class _Work(NamedTuple):
    best: np.ndarray
    table: np.ndarray  # a row for each candidate
    gain: np.ndarray
    selection: np.ndarray


class _Operator(DecisionState):
    def __init__(self, context: Context) -> None:
        self._aims_at_f1 = context.objective == "f1"
        self._width = 0
        self._learned = Learned(
            *rls.start(at.SCORES + 2 * context.channels, 1, tuning.RIDGE),
            totals=at.FIRST_TOTALS.copy(),
            channels=np.tile(at.FIRST_CHANNEL, (context.channels, 1)),
            histories=np.zeros((min(context.budget // 64, _MOST_LABELS), 4)),
            pairs=np.zeros((1 << min(18, (context.budget // 16).bit_length() - 1), 2), np.float32),
        )

    def check_room(self, labels: int) -> None:
        if labels > len(self._learned.histories):
            most = len(self._learned.histories)
            remedy = "keep strays out with --allowed-labels" if most == _MOST_LABELS else "raise --memory-mb"
            raise CapacityError(f"the model holds at most {most:,} labels: {remedy}")

    def decide(self, chunk: Chunk, scores: np.ndarray, margins: np.ndarray) -> None:
        if scores.shape[2] != self._width:
            self._width, inputs = scores.shape[2], len(self._learned.covariance)
            best, table = np.empty(self._width, np.int32), np.empty((self._width, inputs - at.PRESENCE))
            self._work = _Work(best, table, np.empty(inputs + 1), selection_scratch(self._width))
        _decide(self._learned, self._work, self._aims_at_f1, chunk, scores, margins)

    def arrays(self) -> Arrays:
        return self._learned._asdict() | {"histories": self._learned.histories[: int(self._learned.totals[at.LABELS])]}

    def restore(self, arrays: Arrays) -> None:
        self._learned.totals[:] = arrays["totals"]
        super().restore(arrays)


@direct
@kernel
def _decide(
    learned: Learned, work: _Work, aims_at_f1: bool, chunk: Chunk, scores: np.ndarray, margins: np.ndarray
) -> None:
    for row in range(len(chunk.label_kinds)):
        ranked = scores[0, row, : chunk.known[row]]
        count = min(int(tuning.SPARE_CANDIDATES + 2 * learned.totals[at.SET_SIZE]), len(ranked))
        while count:
            select_best(ranked, work.best[:count], work.selection)
            standardise(learned.channels, scores, row, work.best[:count], work.table)
            assess(learned, aims_at_f1, work.best[:count], work.table)
            if count == len(ranked) or work.table[count - 1, at.MARGIN] <= 0:
                fill_margins(ranked, work.best[:count], work.table, scale(learned.channels, 0), margins[row])
                break
            count = min(2 * count, len(ranked))  # the list must never cap the set
        truth = chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]]
        if chunk.label_kinds[row] == WHOLE_SET:  # partial feedback is a biased sample
            candidates, hits = work.best[:count], 0.0
            for place in range(count):
                work.table[place, at.TRUTH] = among(truth, candidates[place])
                hits += work.table[place, at.TRUTH] * (place < len(truth))
            fit(learned, candidates, work.table, work.gain)
            track_channels(learned, scores, row, candidates, work.table)
            track_sets(learned.totals, truth, work.table[:count])
            if len(truth):
                track_runs(learned.totals, truth)
                suspicion = drift.evidence(learned.totals[at.ALARM :], hits / len(truth), tuning.COLLAPSE)
                if suspicion == tuning.COLLAPSE and trust_in_past(learned.totals) > 0:
                    start_over(learned)
        if chunk.label_kinds[row] != NOTHING:
            track_histories(learned, truth)
