"""Whether reported scores are probabilities: of the labels scored 0.8, are 80% true?"""

import numpy as np

from streamml.evaluation.label_sets import LabelSets
from streamml.kernels.jit import kernel

BINS = 10
_COUNT, _SCORE, _HITS = range(3)


class Reliability:
    def __init__(self) -> None:
        self._bins = np.zeros((BINS, 3))

    def add(
        self, starts: np.ndarray, labels: np.ndarray, probabilities: np.ndarray, true: LabelSets, scored: np.ndarray
    ) -> None:
        """Row r reported `labels[starts[r]:starts[r + 1]]`, numbered as in `true`."""
        _add(starts, labels, probabilities, *true, scored, self._bins)

    def error(self) -> float:
        """The expected calibration error: the mean gap between a score's bin and how often that bin is right."""
        return float(np.abs(self._bins[:, _SCORE] - self._bins[:, _HITS]).sum() / max(self._bins[:, _COUNT].sum(), 1))

    def bins(self) -> list[dict[str, float]]:
        """The bins that hold any score."""
        return [
            {"from": place / BINS, "count": int(count), "mean_score": score / count, "share_true": hits / count}
            for place, (count, score, hits) in enumerate(self._bins.tolist())
            if count
        ]


@kernel
def _add(
    starts: np.ndarray,
    labels: np.ndarray,
    probabilities: np.ndarray,
    true_starts: np.ndarray,
    true_ends: np.ndarray,
    true: np.ndarray,
    scored: np.ndarray,
    bins: np.ndarray,
) -> None:
    for row in range(len(scored)):
        if not scored[row]:
            continue
        for entry in range(starts[row], starts[row + 1]):
            place = max(0, min(int(probabilities[entry] * BINS), BINS - 1))
            bins[place, _COUNT] += 1
            bins[place, _SCORE] += probabilities[entry]
            for other in range(true_starts[row], true_ends[row]):
                bins[place, _HITS] += true[other] == labels[entry]
