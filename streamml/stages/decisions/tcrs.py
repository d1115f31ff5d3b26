"""TCRS: a threshold function on the class relevance space (Glazkova and Petrovskiy)."""

from dataclasses import dataclass
from typing import ClassVar

from streamml.stages.contract import Context, DecisionState
from streamml.stages.decisions.relevance_space import RelevanceSpaceDecision, RelevanceSpaceState


@dataclass(frozen=True)
class TCRS(RelevanceSpaceDecision):
    """Cuts the first ranker's scores at a linear function of all the scores, fitted by recursive least squares.

    Parameters
    ----------
    memory
        An example fades by 1/e over this many later ones. With None nothing fades, and the fit is the batch solution.
    ridge
        The penalty on squared weights.
    """

    name: ClassVar[str] = "tcrs"
    ridge: float = 10.0

    def start(self, context: Context) -> DecisionState:
        return RelevanceSpaceState(self, context, per_label=False)
