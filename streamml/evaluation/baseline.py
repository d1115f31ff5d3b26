"""What a model must beat: ignore the document, and answer with the labels that have been commonest so far."""

import numpy as np

from streamml.evaluation.label_sets import LabelSets, with_room
from streamml.kernels.jit import kernel

_ROWS, _LABELS, _MET = range(3)


class FrequentLabels:
    """Chooses as many labels as the learned rows had on average. Of equals, the first to reach that count leads."""

    def __init__(self) -> None:
        self._counts = np.zeros(0, np.int64)
        self._order = np.zeros(0, np.int64)  # the labels that it has met, commonest first
        self._places = np.zeros(0, np.int64)
        self._scores = np.zeros(0, np.float32)
        self._totals = np.zeros(3, np.int64)

    def run(
        self, true: LabelSets, labels: int, scored: np.ndarray, learned: np.ndarray
    ) -> tuple[LabelSets, np.ndarray]:
        """Row by row, answer where `scored` and then learn where `learned`. Gives the sets and all labels' scores."""
        self._counts, self._order = with_room(self._counts, labels), with_room(self._order, labels)
        self._places, self._scores = with_room(self._places, labels), with_room(self._scores, labels, -np.inf)
        mean = self._totals[_LABELS] // max(self._totals[_ROWS], 1) + 1
        most = max(mean, (true.ends - true.starts).max(initial=0)) if scored.any() else 0
        starts = np.arange(len(scored)) * most
        chosen = LabelSets(starts, starts.copy(), np.empty(len(scored) * most, np.int64))
        scores = np.empty((len(scored), labels if most else 0), np.float32)
        state = self._counts, self._order, self._places, self._scores, self._totals
        _run(*true, scored, learned, *state, chosen.ends, chosen.labels, scores)
        return chosen, scores


@kernel
def _run(
    starts: np.ndarray,
    ends: np.ndarray,
    true: np.ndarray,
    scored: np.ndarray,
    learned: np.ndarray,
    counts: np.ndarray,
    order: np.ndarray,
    places: np.ndarray,
    scores: np.ndarray,
    totals: np.ndarray,
    chosen_ends: np.ndarray,
    chosen: np.ndarray,
    row_scores: np.ndarray,
) -> None:
    for row in range(len(scored)):
        if scored[row]:
            for place in range((2 * totals[_LABELS] + totals[_ROWS]) // max(2 * totals[_ROWS], 1)):
                chosen[chosen_ends[row]] = order[place]
                chosen_ends[row] += 1
            for label in range(row_scores.shape[1]):
                row_scores[row, label] = scores[label]
        if not learned[row]:
            continue
        totals[_ROWS] += 1
        totals[_LABELS] += ends[row] - starts[row]
        for entry in range(starts[row], ends[row]):
            label = true[entry]
            place = places[label] if counts[label] else totals[_MET]
            totals[_MET] += counts[label] == 0
            counts[label] += 1
            while place and counts[order[place - 1]] < counts[label]:
                order[place] = order[place - 1]
                places[order[place]] = place
                place -= 1
            order[place], places[label], scores[label] = label, place, counts[label]
