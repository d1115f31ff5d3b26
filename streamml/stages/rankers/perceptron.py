"""One binary perceptron for each label, against the rest."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from streamml.kernels.jit import direct, kernel
from streamml.stages.contract import NOTHING, WHOLE_SET, Chunk, Context, Ranker
from streamml.stages.rankers.blocks import WeightStore
from streamml.stages.rankers.weights import LinearState, Work, score_row, step


@dataclass(frozen=True)
class Perceptron(Ranker):
    """Keeps weights and a bias for each label, and moves them when the label's score has the wrong sign or is zero."""

    name: ClassVar[str] = "perceptron"

    def start(self, context: Context) -> LinearState:
        return _Perceptrons(context.budget)


class _Perceptrons(LinearState):
    def rank(self, chunk: Chunk, scores: np.ndarray) -> None:
        _rank(*self.prepare(chunk, scores), chunk, scores)


@direct
@kernel
def _rank(store: WeightStore, work: Work, chunk: Chunk, scores: np.ndarray) -> None:
    steps = work.steps
    for row in range(len(chunk.label_kinds)):
        length = score_row(store, work, chunk, row, 1.0, scores[0, row])
        if chunk.label_kinds[row] == NOTHING:
            continue
        known, totals = chunk.known[row + 1], scores[0, row]
        for label in range(known):
            steps[label] = -1 if chunk.label_kinds[row] == WHOLE_SET and totals[label] >= 0 else 0
        for label in chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]]:
            if label >= 0:
                steps[label] = totals[label] <= 0
            else:
                steps[~label] = -1 if totals[~label] >= 0 else 0
        step(store, work, length, steps[:known])
