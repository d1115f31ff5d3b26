"""How well scores order the labels, whichever are chosen.

Ties count against the ranker, and a label that it has not met ranks last among all labels in the data. How many those
are is known only at the end, so the sums keep apart every term that depends on it.
"""

import numpy as np

from streamml.evaluation.label_sets import LabelSets, with_room
from streamml.kernels.jit import kernel
from streamml.kernels.top_k import count_at_least

CUTOFFS = (1, 3, 5)

# Sums are kept by the size of the true set. The last columns count true labels within each cut-off.
_ROWS, _MISORDERED, _UNMET, _PRECISION, _DEPTH, _BOTTOMLESS, _WITHIN = range(7)

Sums = tuple[np.ndarray, np.ndarray]  # and room for the scores of a row's true labels


class RankingQuality:
    def __init__(self) -> None:
        self._by_size = np.zeros((0, _WITHIN + len(CUTOFFS)))

    def add(self, scores: np.ndarray, known: np.ndarray, true: LabelSets, scored: np.ndarray) -> None:
        """Row r has met the labels below `known[r]` whose score is above minus infinity; `true` holds columns."""
        _add(np.ascontiguousarray(scores), known, true, scored, self.sums_for(true))

    def sums_for(self, true: LabelSets) -> Sums:
        """What `add_ranking` takes for these rows."""
        largest = int(true.sizes.max(initial=0))
        self._by_size = with_room(self._by_size, largest + 1)
        return self._by_size, np.empty(largest, np.float32)

    def figures(self, labels: int) -> dict[str, float]:
        """Averages over rows, given the number of labels in the data."""
        sums, totals = self._by_size.T, self._by_size.sum(axis=0).tolist()
        rows = totals[_ROWS] or 1
        size = np.arange(len(self._by_size))
        others = np.maximum(labels - size, 0)
        losses = (sums[_MISORDERED] + sums[_UNMET] * others) / np.maximum(size * others, 1)
        at_cutoffs = {f"precision_at_{k}": totals[_WITHIN + place] / (k * rows) for place, k in enumerate(CUTOFFS)}
        return {
            "ranking_loss": float(losses.sum()) / rows,
            "one_error": (totals[_ROWS] - totals[_WITHIN]) / rows,
            "coverage": (totals[_DEPTH] + totals[_BOTTOMLESS] * labels) / rows,
            "average_precision": (totals[_PRECISION] + totals[_UNMET] / max(labels, 1)) / rows,
            **at_cutoffs,
        }


@kernel
def _add(scores: np.ndarray, known: np.ndarray, true: LabelSets, scored: np.ndarray, sums: Sums) -> None:
    for row in range(len(scored)):
        if scored[row]:
            add_ranking(scores[row, : known[row]], true.labels[true.starts[row] : true.ends[row]], sums)


@kernel
def add_ranking(scores: np.ndarray, true: np.ndarray, all_sums: Sums) -> None:
    by_size, true_scores = all_sums
    size, met = len(true), 0
    for column in true:
        if column < len(scores) and scores[column] > -np.inf:
            true_scores[met] = scores[column]
            met += 1

    sums, depth = by_size[size], 0
    for label in range(met):
        score = true_scores[label]
        rank, true_rank = count_at_least(scores, score), count_at_least(true_scores[:met], score)
        sums[_MISORDERED] += rank - true_rank
        sums[_PRECISION] += true_rank / rank / size
        depth = max(depth, rank)
        place = rank  # true labels that tie with each other take consecutive places
        for earlier in range(label):
            place -= true_scores[earlier] == score
        for cutoff in range(len(CUTOFFS)):
            sums[_WITHIN + cutoff] += place <= CUTOFFS[cutoff]
    sums[_ROWS] += 1
    sums[_PRECISION] += size == 0
    sums[_UNMET] += size - met
    sums[_BOTTOMLESS] += met < size
    sums[_DEPTH] += 0 if met < size else depth
