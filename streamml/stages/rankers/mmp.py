"""The multiclass multi-label perceptron of Crammer and Singer (2003)."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from streamml.errors import UserError
from streamml.kernels.jit import direct, kernel
from streamml.stages.contract import NOTHING, WHOLE_SET, Chunk, Context, Ranker
from streamml.stages.rankers.blocks import WeightStore
from streamml.stages.rankers.weights import LinearState, Work, score_row, step

_LOSSES = ("is-error", "error-set-size", "average-precision")
_IS_ERROR, _ERROR_SET_SIZE, _AVERAGE_PRECISION = range(3)


@dataclass(frozen=True)
class MMP(Ranker):
    """Keeps a prototype for each label, and moves those of every pair of labels that a row ranks wrongly.

    Parameters
    ----------
    loss
        The size of a row's whole update: 1 (`is-error`), the number of wrong pairs (`error-set-size`), or one minus
        the `average-precision`. It is shared equally among the wrong pairs.
    """

    name: ClassVar[str] = "mmp"
    loss: Literal["is-error", "error-set-size", "average-precision"] = "is-error"

    def __post_init__(self) -> None:
        if self.loss not in _LOSSES:
            raise UserError(f"unknown MMP loss {self.loss!r}: choose from {', '.join(_LOSSES)}")

    def start(self, context: Context) -> LinearState:
        return _Prototypes(context.budget, _LOSSES.index(self.loss))


class _Prototypes(LinearState):
    def __init__(self, budget: int, loss: int) -> None:
        super().__init__(budget)
        self._loss = loss

    def reserve(self, features: int, labels: int) -> None:
        self._signs = np.empty(labels, np.float32)

    def rank(self, chunk: Chunk, scores: np.ndarray) -> None:
        _rank(*self.prepare(chunk, scores), self._signs, self._loss, chunk, scores)


@kernel
def _steps(loss: int, scores: np.ndarray, relevant: np.ndarray, signs: np.ndarray, steps: np.ndarray) -> None:
    """Each label's share of the update. `signs` is 1 for relevant labels, -1 for irrelevant ones and else 0."""
    wrong_pairs, precision, positives = 0, 0.0, 0
    for label in relevant:
        if label < 0:
            continue
        wrong, right = 0, 0
        for other in range(len(steps)):
            above = scores[other] >= scores[label]
            steps[other] -= np.float32(above & (signs[other] < 0))
            wrong += above & (signs[other] < 0)
            right += above & (signs[other] > 0)
        steps[label] = wrong
        wrong_pairs += wrong
        precision += right / (right + wrong)
        positives += 1
    if wrong_pairs and loss != _ERROR_SET_SIZE:
        share = np.float32((1.0 if loss == _IS_ERROR else 1 - precision / positives) / wrong_pairs)
        for label in range(len(steps)):
            steps[label] *= share


@direct
@kernel
def _rank(store: WeightStore, work: Work, signs: np.ndarray, loss: int, chunk: Chunk, scores: np.ndarray) -> None:
    steps = work.steps
    for row in range(len(chunk.label_kinds)):
        length = score_row(store, work, chunk, row, 0.0, scores[0, row])
        if chunk.label_kinds[row] == NOTHING:
            continue
        labels, known = chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]], chunk.known[row + 1]
        for label in range(known):
            signs[label], steps[label] = -1 if chunk.label_kinds[row] == WHOLE_SET else 0, 0
        for label in labels:
            signs[max(label, ~label)] = 1 if label >= 0 else -1
        _steps(loss, scores[0, row], labels, signs, steps[:known])
        step(store, work, length, steps[:known])
