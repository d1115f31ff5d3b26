"""What a model must beat: ignore the document, and answer with the labels that have been commonest so far."""

from typing import Any

import numpy as np

from streamml.evaluation.accuracy import Accuracy
from streamml.evaluation.label_sets import LabelIndex, LabelSets, with_room
from streamml.evaluation.ranking import RankingQuality, Sums, add_ranking
from streamml.kernels.jit import kernel

_ROWS, _LABELS, _MET = range(3)
_COUNT, _PLACE, _ORDER = range(3)  # the last lists the labels that have been met, commonest first


class FrequentLabels:
    """Chooses as many labels as the learned rows had on average. Of equals, the first to reach that count leads."""

    def __init__(self, window: int, index: LabelIndex) -> None:
        self._accuracy, self._ranking = Accuracy(window, index), RankingQuality()
        self._table, self._scores = np.zeros((0, 3), np.int64), np.zeros(0, np.float32)
        self._totals = np.zeros(3, np.int64)

    def run(self, true: LabelSets, scored: np.ndarray, learned: np.ndarray) -> None:
        """Row by row, answer and be scored where `scored`, and then learn where `learned`."""
        labels, sums = len(self._accuracy.index), self._ranking.sums_for(true)
        self._table, self._scores = with_room(self._table, labels), with_room(self._scores, labels, -np.inf)
        mean = self._totals[_LABELS] // max(self._totals[_ROWS], 1) + 1
        most = max(mean, true.sizes.max(initial=0)) if scored.any() else 0
        starts = np.arange(len(scored)) * most
        chosen = LabelSets(starts, starts.copy(), np.empty(len(scored) * most, np.int64))
        _run(true, scored, learned, self._table, self._scores[:labels], self._totals, chosen, sums)
        self._accuracy.add_sets(chosen, true, scored)

    def results(self, recent: int) -> dict[str, Any]:
        accuracy = self._accuracy
        return {
            **accuracy.cumulative(),
            **self._ranking.figures(len(accuracy.index)),
            "rolling": accuracy.rolling(),
            "recent": accuracy.rolling(recent) | {"history": accuracy.history(recent)},
            "history": accuracy.history(),
        }


@kernel
def _run(
    true: LabelSets,
    scored: np.ndarray,
    learned: np.ndarray,
    table: np.ndarray,
    scores: np.ndarray,
    totals: np.ndarray,
    chosen: LabelSets,
    sums: Sums,
) -> None:
    counts, places, order = table[:, _COUNT], table[:, _PLACE], table[:, _ORDER]
    for row in range(len(scored)):
        labels = true.labels[true.starts[row] : true.ends[row]]
        if scored[row]:
            for place in range((2 * totals[_LABELS] + totals[_ROWS]) // max(2 * totals[_ROWS], 1)):
                chosen.labels[chosen.ends[row]] = order[place]
                chosen.ends[row] += 1
            add_ranking(scores, labels, sums)
        if not learned[row]:
            continue
        totals[_ROWS] += 1
        totals[_LABELS] += len(labels)
        for label in labels:
            place = places[label] if counts[label] else totals[_MET]
            totals[_MET] += counts[label] == 0
            counts[label] += 1
            while place and counts[order[place - 1]] < counts[label]:
                order[place] = order[place - 1]
                places[order[place]] = place
                place -= 1
            order[place], places[label], scores[label] = label, place, counts[label]
