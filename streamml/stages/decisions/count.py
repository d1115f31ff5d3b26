"""The decision that suits averaged probabilities, such as a forest's."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from streamml.kernels.jit import kernel
from streamml.kernels.top_k import select_best, selection_scratch
from streamml.stages.contract import Chunk, Context, Decision, DecisionState
from streamml.stages.decisions.zero import FixedRule

_LEAST_MARGIN = 1e-6  # for a label that is taken though it ties with one that is left


@dataclass(frozen=True)
class Count(Decision):
    """Reads the first ranker's scores as probabilities, and takes as many of the best labels as they add up to."""

    name: ClassVar[str] = "count"

    def start(self, context: Context) -> DecisionState:
        return _CountState()


class _CountState(FixedRule):
    def decide(self, chunk: Chunk, scores: np.ndarray, margins: np.ndarray) -> None:
        _decide(chunk.known, scores, margins, np.empty(margins.shape[1], np.int32), selection_scratch(margins.shape[1]))


@kernel
def _decide(known: np.ndarray, scores: np.ndarray, margins: np.ndarray, best: np.ndarray, scratch: np.ndarray) -> None:
    for row in range(len(known) - 1):
        ranked = scores[0, row, : known[row]]
        expected = 0.0
        for label in range(len(ranked)):
            expected += min(max(ranked[label], 0.0), 1.0)
        count = int(expected + 0.5)
        select_best(ranked, best[: min(count + 1, len(ranked))], scratch)
        last_taken = ranked[best[count - 1]] if count else 1.0
        first_left = ranked[best[count]] if count < len(ranked) else 0.0
        cut = (last_taken + first_left) / 2
        for label in range(len(ranked)):
            margins[row, label] = min(ranked[label] - cut, 0.0)
        for label in best[:count]:
            margins[row, label] = max(ranked[label] - cut, _LEAST_MARGIN)
