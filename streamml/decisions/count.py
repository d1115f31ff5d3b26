"""The decision that suits averaged probabilities, such as a forest's."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from streamml.compiled import kernel
from streamml.decisions.zero import FixedRule
from streamml.stage import Chunk, Context, Decision, DecisionState

_LEAST_MARGIN = 1e-6


@dataclass(frozen=True)
class Count(Decision):
    """Reads the first ranker's scores as probabilities, and takes as many of the best labels as they add up to."""

    name: ClassVar[str] = "count"

    def start(self, context: Context) -> DecisionState:
        return _CountState()


class _CountState(FixedRule):
    def decide(self, chunk: Chunk, scores: np.ndarray, margins: np.ndarray) -> None:
        _decide(chunk.known, scores, margins)


@kernel
def _decide(known: np.ndarray, scores: np.ndarray, margins: np.ndarray) -> None:
    for row in range(len(known) - 1):
        ranked, margin = scores[0, row, : known[row]], margins[row]
        expected = 0.0
        for label in range(len(ranked)):
            expected += min(max(ranked[label], 0.0), 1.0)
            margin[label] = 0.0

        # A margin of 1 marks the labels taken so far. Of equal scores, the older label goes first.
        last_taken = 1.0
        for _ in range(int(expected + 0.5)):
            best = _best_left(ranked, margin)
            margin[best], last_taken = 1.0, ranked[best]
        first_left = _best_left(ranked, margin)
        cut = (last_taken + (ranked[first_left] if first_left >= 0 else 0.0)) / 2
        for label in range(len(ranked)):
            distance = ranked[label] - cut
            margin[label] = max(distance, _LEAST_MARGIN) if margin[label] else min(distance, 0.0)


@kernel
def _best_left(ranked: np.ndarray, taken: np.ndarray) -> int:
    best, top = -1, -np.inf
    for label in range(len(ranked)):
        if ranked[label] > top and not taken[label]:
            best, top = label, ranked[label]
    return best
