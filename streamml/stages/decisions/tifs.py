"""TIFS: a threshold function on the input feature space (Elisseeff and Weston)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from streamml.kernels.jit import direct, kernel
from streamml.stages.contract import WHOLE_SET, Arrays, Chunk, Context, Decision, DecisionState
from streamml.stages.decisions.threshold import best_threshold

_MOST_WEIGHTS = 1 << 20
_BIAS_ENERGY = 0.1  # the square of the constant input: a larger one lets every error jolt all thresholds


@dataclass(frozen=True)
class TIFS(Decision):
    """Cuts the first ranker's scores at a linear function of the features, fitted by normalised least mean squares.

    Parameters
    ----------
    step
        The share of an example's error that learning it removes.
    """

    name: ClassVar[str] = "tifs"
    step: float = 0.1

    def __post_init__(self) -> None:
        self.check_range("step", 1e-6, 1)

    def start(self, context: Context) -> DecisionState:
        return _TIFSState(self.step, min(_MOST_WEIGHTS, context.budget // 4))


class _TIFSState(DecisionState):
    def __init__(self, step: float, size: int) -> None:
        self._step = float(step)
        self._weights = np.zeros(size, np.float32)  # by feature hash; the last is the bias

    def decide(self, chunk: Chunk, scores: np.ndarray, margins: np.ndarray) -> None:
        _decide(chunk, scores, margins, self._weights, self._step)

    def arrays(self) -> Arrays:
        return {"weights": self._weights}


@direct
@kernel
def _decide(chunk: Chunk, scores: np.ndarray, margins: np.ndarray, weights: np.ndarray, step: float) -> None:
    bias = len(weights) - 1
    for row in range(len(chunk.label_kinds)):
        entries = range(chunk.starts[row], chunk.starts[row + 1])
        threshold, energy = np.float64(weights[bias]), _BIAS_ENERGY
        for entry in entries:
            threshold += weights[chunk.keys[entry] % bias] * chunk.values[entry]
            energy += chunk.values[entry] ** 2
        for label in range(chunk.known[row]):
            margins[row, label] = scores[0, row, label] - threshold

        if chunk.label_kinds[row] == WHOLE_SET and chunk.known[row + 1]:
            relevant = chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]]
            change = step * (best_threshold(scores[0, row, : chunk.known[row + 1]], relevant) - threshold) / energy
            weights[bias] += change * _BIAS_ENERGY
            for entry in entries:
                weights[chunk.keys[entry] % bias] += change * chunk.values[entry]
