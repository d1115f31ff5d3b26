"""Recovery from a change of meaning, without the risk of starting afresh.

When accuracy collapses, a challenger starts from nothing and learns beside the incumbent, and whichever has done
better lately answers. A burst of odd rows ends with the challenger dropped and nothing lost. Only one that stays ahead
for long takes over. Both live in one weight store, under keys with different salts, and the loser's weights age out.

The state is float64[SIZE], all zero at the start.
"""

import numpy as np

from streamml import drift
from streamml.compiled import kernel

_INCUMBENT, _CHALLENGER, _STARTED, _AGE, _RECENT_LEAD, _LASTING_LEAD, _ALARM = range(7)
SIZE = _ALARM + drift.SIZE
_SUSPICION = 7.0  # low, because a false alarm costs only a few rows' time
_RECENT, _LASTING = 200, 2500  # examples that the two leads remember
_DEFEAT = -8 / _RECENT
_VERDICT_AGE = 10_000
_VICTORY = 0.01


@kernel
def salts(state: np.ndarray) -> tuple[int, int]:
    """The salts of the weights that answer and of the others; the same when there is no challenger."""
    incumbent = int(state[_INCUMBENT]) * 0x9E3779B1 & 0xFFFFFFFF
    challenger = int(state[_CHALLENGER]) * 0x9E3779B1 & 0xFFFFFFFF
    return (challenger, incumbent) if state[_RECENT_LEAD] > 0 else (incumbent, challenger)


@kernel
def judge(state: np.ndarray, answering_hits: float, other_hits: float) -> None:
    """Take the two sets' shares of hits on one example, and start or end a trial."""
    suspicion = drift.evidence(state[_ALARM:], answering_hits, 2 * _SUSPICION)
    if state[_CHALLENGER] == state[_INCUMBENT]:
        if suspicion > _SUSPICION:
            state[_STARTED] += 1
            state[_CHALLENGER] = state[_STARTED]
        return
    lead = answering_hits - other_hits if state[_RECENT_LEAD] > 0 else other_hits - answering_hits
    state[_AGE] += 1
    state[_RECENT_LEAD] += (lead - state[_RECENT_LEAD]) / _RECENT
    state[_LASTING_LEAD] += (lead - state[_LASTING_LEAD]) / _LASTING
    if state[_AGE] >= _VERDICT_AGE or (state[_RECENT_LEAD] < _DEFEAT and suspicion == 0):
        won = state[_AGE] >= _VERDICT_AGE and state[_LASTING_LEAD] > _VICTORY
        state[_INCUMBENT] = state[_CHALLENGER] = state[_CHALLENGER if won else _INCUMBENT]
        state[_AGE] = state[_RECENT_LEAD] = state[_LASTING_LEAD] = 0
