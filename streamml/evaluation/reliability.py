"""Whether reported scores are probabilities: of the labels scored 0.8, are 80% true?"""

import numpy as np

from streamml.evaluation.label_sets import LabelSets, latest_of
from streamml.kernels.jit import kernel

BINS = 10
_COUNT, _SCORE, _HITS = range(3)


class Reliability:
    def __init__(self, window: int = 1000) -> None:
        self._bins = np.zeros((BINS, 3))
        self._latest = np.zeros((window, BINS + 1), np.float32)  # a ring: each bin's gap, then the number of scores
        self._rows = 0

    def add(self, listed: LabelSets, probabilities: np.ndarray, true: LabelSets, scored: np.ndarray) -> None:
        """There is a probability for each of `listed.labels`."""
        self._rows = _add(listed, probabilities, true, scored, self._bins, self._latest, self._rows)

    def error(self) -> float:
        """The expected calibration error: the mean gap between a score's bin and how often that bin is right."""
        return float(np.abs(self._bins[:, _SCORE] - self._bins[:, _HITS]).sum() / max(self._bins[:, _COUNT].sum(), 1))

    def rolling_error(self, rows: int | None = None) -> float:
        """The same over the latest rows."""
        *gaps, scores = latest_of(self._latest, self._rows, rows).sum(axis=0, dtype=float).tolist()
        return sum(map(abs, gaps)) / max(scores, 1)

    def bins(self) -> list[dict[str, float]]:
        """The bins that hold any score."""
        return [
            {"from": place / BINS, "count": int(count), "mean_score": score / count, "share_true": hits / count}
            for place, (count, score, hits) in enumerate(self._bins.tolist())
            if count
        ]


@kernel
def _add(
    listed: LabelSets,
    probabilities: np.ndarray,
    true: LabelSets,
    scored: np.ndarray,
    bins: np.ndarray,
    latest: np.ndarray,
    rows: int,
) -> int:
    for row in range(len(scored)):
        if not scored[row]:
            continue
        gaps = latest[rows % len(latest)]
        for place in range(BINS):
            gaps[place] = 0
        gaps[BINS] = listed.ends[row] - listed.starts[row]
        rows += 1
        for entry in range(listed.starts[row], listed.ends[row]):
            place = max(0, min(int(probabilities[entry] * BINS), BINS - 1))
            hit = 0
            for other in range(true.starts[row], true.ends[row]):
                hit += true.labels[other] == listed.labels[entry]
            bins[place, _COUNT] += 1
            bins[place, _SCORE] += probabilities[entry]
            bins[place, _HITS] += hit
            gaps[place] += probabilities[entry] - hit
    return rows
