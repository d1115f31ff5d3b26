"""LORM with its weights shared between labels."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from streamml.compiled import allocating_kernel
from streamml.decisions import rls
from streamml.selection import select_best
from streamml.stage import WHOLE_SET, Arrays, Chunk, Context, Decision, DecisionState


@dataclass(frozen=True)
class SharedLORM(Decision):
    name: ClassVar[str] = "shared"
    reranks: ClassVar[bool] = True
    share: ClassVar[float] = 0.05

    def start(self, context: Context) -> DecisionState:
        return _Operator()


class _Operator(DecisionState):
    def __init__(self) -> None:
        self._covariance, self._weights = rls.start(5, 1, 1.0)

    def decide(self, chunk: Chunk, scores: np.ndarray, margins: np.ndarray) -> None:
        _decide(self._covariance, self._weights, chunk, scores, margins)

    def arrays(self) -> Arrays:
        return {"covariance": self._covariance, "weights": self._weights}

    def restore(self, arrays: Arrays) -> None:
        for name, array in self.arrays().items():
            array[...] = arrays[name]


@allocating_kernel
def _decide(covariance: np.ndarray, weights: np.ndarray, chunk: Chunk, scores: np.ndarray, margins: np.ndarray) -> None:
    best, x, gain, error = np.empty(8, np.int32), np.empty((8, 5)), np.empty(5), np.empty(1)
    for row in range(len(chunk.lessons)):
        own = scores[0, row, : chunk.known[row]]
        top = best[: min(8, len(own))]
        select_best(own, top)
        for label in range(len(own)):
            margins[row, label] = own[label] - own[top[-1]] - 2
        for place, label in enumerate(top):
            x[place, 0], x[place, 1], x[place, 2] = 1, own[label], own[label] / max(own[top[0]], 0.01)
            x[place, 3], x[place, 4] = own[label] - own[top[min(place + 1, len(top) - 1)]], 1 / (place + 1)
            margins[row, label] = rls.predict(weights, 0, x[place]) - 0.4
        if chunk.lessons[row] == WHOLE_SET:
            for place, label in enumerate(top):
                error[0] = -rls.predict(weights, 0, x[place])
                for relevant in chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]]:
                    error[0] += relevant == label
                rls.update(covariance, weights, x[place], error, 1.0, gain)
