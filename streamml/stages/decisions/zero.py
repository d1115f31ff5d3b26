"""The constant threshold."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from streamml.stages.contract import Arrays, Chunk, Context, Decision, DecisionState


@dataclass(frozen=True)
class Zero(Decision):
    """Chooses the labels that the first ranker scores above zero."""

    name: ClassVar[str] = "zero"

    def start(self, context: Context) -> DecisionState:
        return _ZeroState()


class FixedRule(DecisionState):
    """A decision that learns nothing."""

    def arrays(self) -> Arrays:
        return {}


class _ZeroState(FixedRule):
    def decide(self, chunk: Chunk, scores: np.ndarray, margins: np.ndarray) -> None:
        margins[:] = scores[0]
