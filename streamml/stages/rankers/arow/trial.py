"""Recovery from a change of meaning, without the risk of starting afresh.

When accuracy collapses, a challenger starts from nothing and learns beside the incumbent, and whichever has done
better lately answers. A burst of odd rows ends with the challenger dropped and nothing lost. Only one that stays ahead
for long takes over. Both live in one weight store, under keys with different salts, and the loser's weights age out.

The state is float64[SIZE], all zero at the start.
"""

import numpy as np

from streamml.kernels.jit import kernel
from streamml.stages import drift
from streamml.stages.rankers.arow import tuning

INCUMBENT, CHALLENGER, _STARTED, _AGE, _RECENT_LEAD, _LASTING_LEAD, _ALARM = range(7)
SIZE = _ALARM + drift.SIZE


@kernel
def under_way(state: np.ndarray) -> bool:
    return state[CHALLENGER] != state[INCUMBENT]


@kernel
def leader(state: np.ndarray) -> int:
    """The side that answers."""
    return CHALLENGER if state[_RECENT_LEAD] > tuning.CLEAR_LEAD else INCUMBENT


@kernel
def salt(state: np.ndarray, side: int) -> int:
    return int(state[side]) * 0x9E3779B1 & 0xFFFFFFFF


@kernel
def reliance(state: np.ndarray) -> float:
    """How much the challenger may still lean on the incumbent: from 1 down to 0, well before it could take over."""
    return max(1 - state[_AGE] / tuning.WEANED_AGE, 0.0)


@kernel
def judge(state: np.ndarray, incumbent_hits: float, challenger_hits: float, examples: np.ndarray, known: int) -> None:
    """Take the two sides' shares of hits on one example, and start or end a trial. `examples` is by side and label."""
    hits = challenger_hits if leader(state) == CHALLENGER else incumbent_hits
    suspicion = drift.evidence(state[_ALARM:], hits, 2 * tuning.SUSPICION)
    if not under_way(state):
        if suspicion > tuning.SUSPICION:
            state[_STARTED] += 1
            state[CHALLENGER] = state[_STARTED]
        return
    state[_AGE] += 1
    state[_RECENT_LEAD] += (challenger_hits - incumbent_hits - state[_RECENT_LEAD]) / tuning.RECENT
    state[_LASTING_LEAD] += (challenger_hits - incumbent_hits - state[_LASTING_LEAD]) / tuning.LASTING
    if state[_AGE] < tuning.VERDICT_AGE and (state[_RECENT_LEAD] > tuning.DEFEAT or suspicion > 0):
        return
    won = state[_AGE] >= tuning.VERDICT_AGE and state[_LASTING_LEAD] > tuning.VICTORY
    state[INCUMBENT] = state[CHALLENGER] = state[CHALLENGER if won else INCUMBENT]
    state[_AGE] = state[_RECENT_LEAD] = state[_LASTING_LEAD] = 0
    for label in range(known):
        examples[INCUMBENT, label] = examples[CHALLENGER if won else INCUMBENT, label]
        examples[CHALLENGER, label] = 0
