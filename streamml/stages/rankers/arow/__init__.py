"""The default ranker: a prototype for each label, as in MMP, moved by second-order steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from streamml.kernels.jit import direct, kernel, signed
from streamml.kernels.top_k import among, count_at_least, select_best
from streamml.stages.contract import NOTHING, WHOLE_SET, Arrays, Chunk, Context, Ranker
from streamml.stages.rankers.arow import rehearsal, trial
from streamml.stages.rankers.arow.rehearsal import Sample
from streamml.stages.rankers.arow.trial import CHALLENGER, INCUMBENT
from streamml.stages.rankers.arow.update import BIAS, START, Scratch, learn
from streamml.stages.rankers.blocks import WeightStore
from streamml.stages.rankers.weights import GROUP, LinearState, Work, add_up, load

_HINTS, _HINT_WEIGHT = 6, 0.25


@dataclass(frozen=True)
class AROW(Ranker):
    """Adaptive regularisation of weights (Crammer, Kulesza and Dredze, 2009), diagonal, for each label.

    A weight's variance grows with its size, so that one telling word can outgrow many weak ones. Labels with few
    examples get wider margins. And when accuracy collapses, fresh weights learn beside the old ones.
    """

    name: ClassVar[str] = "arow"

    def start(self, context: Context) -> LinearState:
        return _Weights(context.budget)


class _Record(NamedTuple):
    contest: np.ndarray
    examples: np.ndarray  # [side, label]
    labels: np.ndarray  # how many there are
    hints: np.ndarray  # scratch: labels, and their values
    doubted: np.ndarray  # scratch


class _Weights(LinearState):
    def __init__(self, budget: int) -> None:
        self._sample = Sample.empty()
        super().__init__((budget - sum(array.nbytes for array in self._sample)) * 31 // 32)
        examples = np.zeros((2, self.most_labels), np.float32)
        scratch = np.empty((2, _HINTS)), np.empty(GROUP, np.int32)
        self._record = _Record(np.zeros(trial.SIZE), examples, np.zeros(1, np.int64), *scratch)

    def reserve(self, features: int, labels: int) -> None:
        self._scratch = Scratch.with_room(features, labels)

    def rank(self, chunk: Chunk, scores: np.ndarray) -> None:
        store, work = self.prepare(chunk, scores, extra=1 + _HINTS, copies=2)
        _rank(store, work, self._scratch, self._record, self._sample, chunk, scores)

    def weights(self, keys: np.ndarray, labels: Sequence[int]) -> np.ndarray:
        return super().weights(keys ^ np.uint32(_answering_salt(self._record.contest)), labels)

    def arrays(self) -> Arrays:
        contest, examples, labels, *_ = self._record
        return {**super().arrays(), **self._sample._asdict(), "contest": contest, "examples": examples[:, : labels[0]]}

    def restore(self, arrays: Arrays) -> None:
        self._record.labels[0] = arrays["examples"].shape[1]
        super().restore(arrays)


@kernel
def _answering_salt(contest: np.ndarray) -> int:
    return trial.salt(contest, trial.leader(contest))


@direct
@kernel
def _rank(
    store: WeightStore, work: Work, scratch: Scratch, record: _Record, sample: Sample, chunk: Chunk, scores: np.ndarray
) -> None:
    for row in range(len(chunk.label_kinds)):
        label_kind, known, contested = (
            chunk.label_kinds[row],
            signed(chunk.known[row + 1]),
            trial.under_way(record.contest),
        )
        truth = chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]]
        keys, values = chunk.keys[chunk.starts[row] : chunk.starts[row + 1]], chunk.values[chunk.starts[row] :]
        run = rehearsal.run_length(sample, truth, record.examples[INCUMBENT]) if label_kind != NOTHING else 0.0
        judged, hints, incumbent_hits, hits = label_kind == WHOLE_SET and len(truth) > 0, signed(0), 0.0, 0.0
        for side in range(1 + contested):
            totals = scores[0, row] if side == trial.leader(record.contest) else scratch.unserved
            for label in range(known):
                totals[label] = START
            salt = trial.salt(record.contest, side)
            length = _load_hints(record.hints, hints, salt, work, load(keys, values, BIAS, salt, work))
            add_up(store, work, length, totals)
            if contested and side == INCUMBENT:
                hints = _take_hints(
                    totals[: chunk.known[row]], trial.reliance(record.contest), work, scratch, record.hints
                )
            if judged:
                hits = _hits(totals[:known], truth)
                incumbent_hits = hits if side == INCUMBENT else incumbent_hits
            if label_kind != NOTHING:
                record.labels[0] = known
                learn(store, work, scratch, length, totals[:known], truth, label_kind, record.examples[side])
                doubts = rehearsal.doubted(truth, label_kind, record.examples[side], run, record.doubted)
                if doubts:
                    rehearsal.rehearse(store, work, scratch, sample, keys, record.doubted[:doubts], salt, known)
        if label_kind == WHOLE_SET:
            rehearsal.offer(sample, keys, values, truth)
        if judged:
            _settle(trial.judge(record.contest, incumbent_hits, hits), record.examples, known)


@kernel
def _settle(outcome: int, examples: np.ndarray, known: int) -> None:
    for label in range(known if outcome != trial.GOES_ON else 0):
        if outcome == trial.TAKEN_OVER:
            examples[INCUMBENT, label] = examples[CHALLENGER, label]
        examples[CHALLENGER, label] = 0


@kernel
def _load_hints(hints: np.ndarray, count: int, salt: int, work: Work, length: int) -> int:
    """Add hints to the loaded row, and return its new length."""
    for hint in range(count):
        key = np.uint32((int(hints[0, hint]) + 1) * 0x85EBCA6B ^ salt)
        work.keys[length], work.values[length] = key, hints[1, hint]
        length += not among(work.keys[:length], key)  # a row's keys must be distinct
    return length


@kernel
def _take_hints(scores: np.ndarray, reliance: float, work: Work, scratch: Scratch, hints: np.ndarray) -> int:
    """The incumbent's best labels, as features for the challenger: old meanings say much about new ones."""
    best, count = work.wanted[: min(_HINTS, len(scores)) if reliance else 0], 0
    select_best(scores, best, scratch.selection)
    for label in best:
        strength = min((scores[label] - START) / 2, 1.0)
        hints[0, count], hints[1, count] = label, _HINT_WEIGHT * reliance * strength
        count += strength > 0.15
    return count


@kernel
def _hits(scores: np.ndarray, truth: np.ndarray) -> float:
    """The share of the relevant labels that are among as many best scores."""
    hits = 0
    for label in truth:
        hits += count_at_least(scores, scores[label]) <= len(truth)
    return hits / len(truth)
