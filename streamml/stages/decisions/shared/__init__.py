"""The default decision: LORM with its weights shared between labels.

Only a row's best few labels are candidates. One small RLS, the same for all labels, turns a candidate's scores, its
standing among the others, its name and its label's history into log odds. A table adds what each likely label says
about each other one. The cut is placed where it serves the objective.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from streamml.errors import CapacityError
from streamml.kernels import memory
from streamml.kernels.jit import direct, kernel
from streamml.kernels.simd import dot
from streamml.kernels.top_k import among, select_best, selection_scratch
from streamml.stages import drift
from streamml.stages.contract import NOTHING, WHOLE_SET, Arrays, Chunk, Context, Decision, DecisionState
from streamml.stages.decisions import rls
from streamml.stages.decisions.shared import layout as at
from streamml.stages.decisions.shared import tuning
from streamml.stages.decisions.shared.assessment import (
    assess,
    describe_meaning,
    describe_names,
    fetch_pairs,
    fill_margins,
    propose,
    standardise,
    youth_of_model,
)
from streamml.stages.decisions.shared.layout import Learned
from streamml.stages.decisions.shared.learning import (
    fit,
    start_over,
    track_channels,
    track_histories,
    track_mentions,
    track_sets,
)
from streamml.stages.decisions.shared.names import COVERAGE, STRENGTH, Cues, Matches, add_cues, add_weights, match
from streamml.stages.decisions.shared.priors import prior_weights
from streamml.stages.rankers import meaning

_MOST_LABELS = 200_000  # far past any real scheme: more means ids or free text in the label field


@dataclass(frozen=True)
class SharedLORM(Decision):
    """LORM at a cost that does not grow with the labels, and that serves rare labels as well as common ones."""

    name: ClassVar[str] = "shared"
    share: ClassVar[float] = 0.125

    def start(self, context: Context) -> DecisionState:
        return _Operator(context)


class _Work(NamedTuple):
    best: np.ndarray
    table: np.ndarray  # a row for each candidate
    gain: np.ndarray
    selection: np.ndarray
    matches: Matches


def _add_names_and_priors(arrays: Arrays) -> Arrays:
    """Revision 1 learned its weights from zero, so those are its priors. It learns from now on what names are worth."""
    inputs = len(arrays["covariance"])
    added = {
        "priors": np.zeros((2, at.CONSTANT + inputs + at.PRESENCE - at.ESTIMATE)),
        "totals": np.r_[
            arrays["totals"][: at.PARTIALS], 0, arrays["totals"][-drift.SIZE :]
        ],  # without the watch for runs
        "histories": np.pad(arrays["histories"], ((0, 0), (0, at.HISTORY - at.MENTIONS))),
    }
    for name, size in (("meaning", 0), ("name", at.YOUNG)):
        added[f"{name}_covariance"], added[f"{name}_weights"] = np.eye(size) / tuning.RIDGE, np.zeros((1, size))
    return {**arrays, **added}


class _Operator(DecisionState):
    migrations = (_add_names_and_priors,)

    def __init__(self, context: Context) -> None:
        self._aims_at_f1 = context.objective == "f1"
        self.odds_at_cut = tuning.USUAL_F1_CUT if self._aims_at_f1 else 0.0
        self._width = self._labels = 0
        self._cues = Cues.with_room(0)
        channels = context.channels - context.meaning * meaning.CHANNELS
        self._columns = at.SCORES + 2 * channels - at.ESTIMATE
        self._learned = Learned(
            *rls.start(self._columns + at.ESTIMATE - at.CONSTANT, 1, tuning.RIDGE),
            *rls.start(context.meaning * (self._columns + at.PRESENCE - at.CONSTANT), 1, tuning.RIDGE),
            *rls.start(at.YOUNG, 1, tuning.RIDGE),
            priors=prior_weights(self._columns),
            totals=at.FIRST_TOTALS.copy(),
            channels=np.tile(at.FIRST_CHANNEL, (channels, 1)),
            histories=memory.reserve(min(context.budget // 64, _MOST_LABELS), at.HISTORY, dtype=float),
            pairs=memory.reserve(1 << min(18, (context.budget // 16).bit_length() - 1), 2, dtype=np.float32),
        )

    def check_room(self, labels: int) -> None:
        if labels > len(self._learned.histories):
            most = len(self._learned.histories)
            remedy = "keep strays out with --allowed-labels" if most == _MOST_LABELS else "raise --memory-mb"
            raise CapacityError(f"the model holds at most {most:,} labels: {remedy}")

    def add_labels(self, names: Sequence[str], descriptions: Sequence[str] | None = None) -> None:
        self._cues = add_cues(self._cues, self._labels, names, descriptions)
        self._labels += len(names)

    def decide(self, chunk: Chunk, scores: np.ndarray, margins: np.ndarray) -> None:
        if scores.shape[2] != self._width:
            width = self._width = scores.shape[2]
            best, table, gain = np.empty(width, np.int32), np.zeros((width, self._columns)), np.empty(self._columns)
            self._work = _Work(best, table, gain, selection_scratch(width), Matches.with_room(width))
        _decide(self._learned, self._cues, self._work, self._aims_at_f1, chunk, scores, margins)

    def add_weights(self, chunk: Chunk, labels: np.ndarray, weights: np.ndarray) -> bool:
        add_weights(self._cues, self._learned.histories, chunk, labels, weights)
        return True

    def arrays(self) -> Arrays:
        arrays = self._learned._asdict()
        squares = {name: array[:, : len(array)] for name, array in arrays.items() if name.endswith("covariance")}
        return arrays | squares | {"histories": self._learned.histories[: int(self._learned.totals[at.LABELS])]}

    def restore(self, arrays: Arrays) -> None:
        self._learned.totals[:] = arrays["totals"]
        super().restore(arrays)


@direct
@kernel
def _decide(
    learned: Learned, cues: Cues, work: _Work, aims_at_f1: bool, chunk: Chunk, scores: np.ndarray, margins: np.ndarray
) -> None:
    for row in range(len(chunk.label_kinds)):
        entries, own = slice(chunk.starts[row], chunk.starts[row + 1]), margins[row, : chunk.known[row]]
        named = match(cues, chunk.keys[entries], chunk.values[entries], chunk.known[row + 1], work.matches)
        has_meaning = _has_meaning(learned, scores, row, len(own))
        propose(learned, scores, row, has_meaning, work.matches, named, own)
        spare = tuning.SPARE_CANDIDATES + tuning.YOUNG_CANDIDATES * youth_of_model(learned.totals) ** 2
        count = min(int(spare + 2 * learned.totals[at.SET_SIZE]), len(own))
        while count:
            candidates = work.best[:count]
            select_best(own, candidates, work.selection)
            fetch_pairs(learned.pairs, candidates)
            standardise(learned.channels, scores, row, candidates, work.table)
            describe_names(learned, work.matches, len(own), candidates, work.table)
            if has_meaning:
                describe_meaning(learned, scores, row, candidates, work.table)
            assess(learned, aims_at_f1, has_meaning, candidates, work.table)
            seen_once = learned.histories[candidates[-1], at.COUNT] == 1  # one record can bring a thousand such
            likely = max(work.table[count - 1, at.MARGIN], work.table[count - 1, at.SCORES]) > 0
            if count == len(own) or not likely or seen_once:
                fill_margins(candidates, work.table, own)
                break
            count = min(2 * count, len(own))  # so that the list does not cap the set
        truth = chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]]
        if chunk.label_kinds[row] == WHOLE_SET:  # partial feedback is a biased sample
            track_mentions(learned, work.matches, named, truth)
            hits = _learn(learned, work, has_meaning, scores, row, count, truth)
            if chunk.fair and len(truth) and drift.collapsed(learned.totals[at.ALARM :], hits / len(truth)):
                start_over(learned)
        if chunk.label_kinds[row] != NOTHING:
            track_histories(learned, truth, chunk.label_kinds[row] == WHOLE_SET, chunk.fair)
        for label in work.matches.labels[:named]:
            work.matches.found[label, COVERAGE] = work.matches.found[label, STRENGTH] = 0


@kernel
def _has_meaning(learned: Learned, scores: np.ndarray, row: int, known: int) -> bool:
    """Whether the row has an embedding, and its ranker has anything to say."""
    if not len(learned.meaning_covariance):
        return False
    estimates = scores[len(learned.channels) + meaning.ESTIMATE, row, :known]
    return dot(estimates, estimates) > 0


@kernel
def _learn(
    learned: Learned, work: _Work, has_meaning: bool, scores: np.ndarray, row: int, count: int, truth: np.ndarray
) -> float:
    """Return how many of the relevant labels were among as many best candidates."""
    candidates, hits = work.best[:count], 0.0
    for place in range(count):
        work.table[place, at.TRUTH] = among(truth, candidates[place])
        hits += work.table[place, at.TRUTH] * (place < len(truth))
    fit(learned, has_meaning, candidates, work.table, work.gain)
    track_channels(learned, scores, row, candidates, work.table)
    track_sets(learned.totals, truth, work.table[:count])
    return hits
