"""The threshold that TIFS and TCRS learn to predict."""

import numpy as np

from streamml.kernels.jit import kernel
from streamml.kernels.top_k import count_at_least


@kernel
def best_threshold(scores: np.ndarray, relevant: np.ndarray) -> float:
    """The cut through one row's scores that misplaces the fewest labels: the middle of the lowest such gap.

    A cut above or below every score lies at that score. Only the gaps just under relevant labels can be best,
    so nothing is sorted.
    """
    fewest, lowest_taken = len(relevant), np.float32(np.inf)
    for candidate in relevant:
        score = scores[candidate]
        taken, hits = count_at_least(scores, score), 0
        for label in relevant:
            hits += scores[label] >= score
        errors = taken - hits + len(relevant) - hits
        if errors < fewest or (errors == fewest and score < lowest_taken):
            fewest, lowest_taken = errors, score

    highest_left = np.float32(-np.inf)
    for label in range(len(scores)):
        if highest_left < scores[label] < lowest_taken:
            highest_left = scores[label]
    if lowest_taken == np.inf:
        return float(highest_left)
    if highest_left == -np.inf:
        return float(lowest_taken)
    return (float(lowest_taken) + float(highest_left)) / 2
