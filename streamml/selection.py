"""The best few of many scores."""

import numpy as np

from streamml.compiled import kernel


@kernel
def _worse(scores: np.ndarray, label: int, other: int) -> bool:
    return scores[label] < scores[other] or (scores[label] == scores[other] and label > other)


@kernel
def _sink(scores: np.ndarray, heap: np.ndarray, size: int, place: int, label: int) -> None:
    """Put a label at or below a place in a heap whose root is the worst."""
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and _worse(scores, heap[child + 1], heap[child]):
            child += 1
        if not _worse(scores, heap[child], label):
            break
        heap[place], place = heap[child], child
    heap[place] = label


@kernel
def select_best(scores: np.ndarray, best: np.ndarray) -> None:
    """Fill `best` with the labels of the highest scores, in falling order; of equals, the older label is first."""
    size = len(best)
    if size == 0:
        return
    for place in range(size - 1, -1, -1):
        _sink(scores, best, size, place, place)
    bar = scores[best[0]]
    for label in range(size, len(scores)):
        if scores[label] > bar:
            _sink(scores, best, size, 0, label)
            bar = scores[best[0]]
    for last in range(size - 1, 0, -1):
        label, best[last] = best[last], best[0]
        _sink(scores, best, last, 0, label)
