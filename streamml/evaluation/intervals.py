"""How far a micro-F1, or the difference between two, may lie from the value that endless rows would give.

Micro-F1 is a ratio of two sums over rows: twice the hits, and the size, which is the number of chosen and true labels.
Its error is taken from the ratio's linear part (the delta method).
"""

import math

import numpy as np

CONFIDENCE = 0.95
_Z = 1.96  # the normal quantile for that confidence
_STRETCHES = 1024
_BATCHES = 16  # few and long, so that a run of like rows stays inside one
_LEAST_BATCH = 10  # rows


def f1_interval(hits: np.ndarray, sizes: np.ndarray) -> tuple[float, float] | None:
    """For independent rows. It is Wilson's interval, so that a few faultless rows do not look like certainty."""
    if not (size := sizes.sum()):
        return None
    f1 = float(2 * hits.sum() / size)
    variance = float(np.square(2 * hits - f1 * sizes).sum() / size**2)
    rows = int(np.count_nonzero(sizes))
    trials = min(f1 * (1 - f1) / variance, rows**2) if variance > 1e-12 else rows
    quantile = _Z + 3 / rows  # near Student's, since the variance is itself an estimate
    pull = quantile**2 / trials
    centre, reach = f1 + pull / 2, quantile * math.sqrt(f1 * (1 - f1) / trials + pull / (4 * trials))
    return max((centre - reach) / (1 + pull), 0.0), min((centre + reach) / (1 + pull), 1.0)


class Stretches:
    """Sums over consecutive stretches of a stream's rows. When there are too many, neighbours merge."""

    def __init__(self) -> None:
        self.rows = 0
        self.sums = np.zeros((3, _STRETCHES))  # scored rows, twice the hits, and sizes
        self._length = 1

    def add(self, scored: np.ndarray, f1: np.ndarray, sizes: np.ndarray) -> None:
        """Take the next rows: whether each was scored, and the F1 and size of those that were."""
        first, self.rows = self.rows, self.rows + len(scored)
        while self.rows > self._length * _STRETCHES:
            merged = self.sums[:, ::2] + self.sums[:, 1::2]
            self.sums, self._length = np.hstack((merged, np.zeros_like(merged))), 2 * self._length
        places = (first + np.flatnonzero(scored)) // self._length
        for sums, weights in zip(self.sums, (None, np.rint(f1 * sizes), sizes), strict=True):
            sums += np.bincount(places, weights, _STRETCHES)


def f1_difference(first: Stretches, second: Stretches, confidence: float = CONFIDENCE) -> tuple[float, float]:
    """An interval for the second's micro-F1 less the first's, on the same rows, by the method of batch means.

    Neighbouring rows are alike, and a model's lucky and unlucky spells last. So the unit of evidence is not the row
    but a long batch of rows, in which both models met the same documents.
    """
    from scipy.special import stdtrit  # slow to import

    if first.rows != second.rows:
        raise ValueError("a paired interval needs the same rows on both sides")
    scored = np.maximum(first.sums[0], second.sums[0])
    wanted = min(_BATCHES, int(scored.sum()) // _LEAST_BATCH)
    if wanted < 2 or not (first.sums[2].any() and second.sums[2].any()):
        return -1.0, 1.0
    used = scored > 0
    batches = np.unique(((scored.cumsum() - scored) * wanted // scored.sum())[used], return_inverse=True)[1]
    if (count := int(batches.max()) + 1) < 2:
        return -1.0, 1.0
    (f1, errors), (other_f1, other_errors) = (_errors(each.sums[:, used], batches) for each in (first, second))
    spread = math.sqrt(np.square(other_errors - errors).sum() * count / (count - 1))
    reach = float(stdtrit(count - 1, (1 + confidence) / 2)) * spread
    return max(other_f1 - f1 - reach, -1.0), min(other_f1 - f1 + reach, 1.0)


def _errors(sums: np.ndarray, batches: np.ndarray) -> tuple[float, np.ndarray]:
    """Micro-F1, and how far each batch pulls it."""
    _, agreed, sizes = sums
    f1 = float(agreed.sum() / sizes.sum())
    return f1, np.bincount(batches, agreed - f1 * sizes) / sizes.sum()
