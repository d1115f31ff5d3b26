"""The default ranker: a prototype for each label, as in MMP, moved by second-order steps."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from streamml.kernels import memory
from streamml.kernels.jit import direct, kernel, signed
from streamml.kernels.simd import fill
from streamml.kernels.top_k import share_among_best
from streamml.stages.contract import NOTHING, WHOLE_SET, Arrays, Chunk, Context, Ranker
from streamml.stages.rankers.arow import hints, trial, tuning
from streamml.stages.rankers.arow.trial import CHALLENGER, INCUMBENT
from streamml.stages.rankers.arow.update import Scratch, learn
from streamml.stages.rankers.blocks import WeightStore
from streamml.stages.rankers.weights import LinearState, Work, add_up, load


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
    trial: np.ndarray
    examples: np.ndarray  # [side, label]
    labels: np.ndarray  # how many there are


def _without_sample(arrays: Arrays) -> Arrays:
    """Revision 1 kept a sample of past rows, which is now the feedback stage's."""
    return {name: arrays[name] for name in ("swept", "unswept", "marks", "examples")} | {"trial": arrays["contest"]}


class _Weights(LinearState):
    migrations = (_without_sample,)
    needs_zeros = False

    def __init__(self, budget: int) -> None:
        super().__init__(budget * 31 // 32)  # the rest is for the counts of examples
        examples = memory.reserve(2, self.most_labels, dtype=np.float32)
        self._record = _Record(np.zeros(trial.SIZE), examples, np.zeros(1, np.int64))

    def reserve(self, features: int, labels: int) -> None:
        self._scratch = Scratch.with_room(features, labels)

    def rank(self, chunk: Chunk, scores: np.ndarray) -> None:
        store, work = self.prepare(chunk, scores, extra=1 + tuning.HINTS, copies=2)
        _rank(store, work, self._scratch, self._record, chunk, scores)

    def add_weights(self, chunk: Chunk, labels: np.ndarray, weights: np.ndarray, salt: int = 0) -> bool:
        return super().add_weights(chunk, labels, weights, _served_salt(self._record.trial))

    def arrays(self) -> Arrays:
        state, examples, labels = self._record
        return {**super().arrays(), "trial": state, "examples": examples[:, : labels[0]]}

    def restore(self, arrays: Arrays) -> None:
        self._record.labels[0] = arrays["examples"].shape[1]
        super().restore(arrays)


@direct
@kernel
def _rank(store: WeightStore, work: Work, scratch: Scratch, record: _Record, chunk: Chunk, scores: np.ndarray) -> None:
    for row in range(len(chunk.label_kinds)):
        served, state, known = scores[0, row], record.trial, signed(chunk.known[row + 1])
        old, new = (served, scratch.unserved) if trial.leader(state) == INCUMBENT else (scratch.unserved, served)
        length = _load(chunk, row, trial.salt(state, INCUMBENT), work)
        _score_and_learn(store, work, scratch, length, chunk, row, record.examples[INCUMBENT], old)
        if trial.under_way(state):
            salt = trial.salt(state, CHALLENGER)
            length = _load(chunk, row, salt, work)
            length = hints.add(old[: chunk.known[row]], trial.reliance(state), salt, work, scratch, length)
            _score_and_learn(store, work, scratch, length, chunk, row, record.examples[CHALLENGER], new)

        truth = chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]]
        if chunk.label_kinds[row] != NOTHING:
            record.labels[0] = known
        if chunk.fair and chunk.label_kinds[row] == WHOLE_SET and len(truth):
            new_hits = share_among_best(new[:known], truth) if trial.under_way(state) else 0.0
            trial.judge(state, share_among_best(old[:known], truth), new_hits, record.examples, known)


@direct
@kernel
def _served_salt(state: np.ndarray) -> int:
    return trial.salt(state, trial.leader(state))


@kernel
def _load(chunk: Chunk, row: int, salt: int, work: Work) -> int:
    start, end = chunk.starts[row], chunk.starts[row + 1]
    return load(chunk.keys[start:end], chunk.values[start:end], tuning.BIAS, salt, work)


@kernel
def _score_and_learn(
    store: WeightStore,
    work: Work,
    scratch: Scratch,
    length: int,
    chunk: Chunk,
    row: int,
    examples: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Fill `totals` with one side's scores for the loaded row, and then teach that side."""
    known = chunk.known[row + 1]
    fill(totals[:known], tuning.START)
    add_up(store, work, length, totals)
    if chunk.label_kinds[row] != NOTHING:
        truth = chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]]
        learn(store, work, scratch, length, totals[:known], truth, chunk.label_kinds[row], examples)
