"""One binary perceptron for each label, against the rest."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from streamml.compiled import allocating_kernel
from streamml.rankers.weights import LinearState, Store, add_up, step, workspace
from streamml.stage import NOTHING, WHOLE_SET, Chunk, Context, Ranker

_BIAS_KEY = np.uint32(0x9E3779B9)  # a feature that is 1 in every row


@dataclass(frozen=True)
class Perceptron(Ranker):
    """Adds a row to the weights of each relevant label that it scores at or below zero, and likewise subtracts it."""

    name: ClassVar[str] = "perceptron"

    def start(self, context: Context) -> LinearState:
        return _Perceptrons(context.budget, planes=1)


class _Perceptrons(LinearState):
    def rank(self, chunk: Chunk, scores: np.ndarray) -> None:
        _rank(self.store(len(chunk.keys) + 1), chunk, scores)


@allocating_kernel
def _rank(store: Store, chunk: Chunk, scores: np.ndarray) -> None:
    width = scores.shape[2]
    steps = np.empty(width, np.float32)
    scratch, wanted, places = workspace(chunk.starts)
    all_keys, all_values = np.empty(len(places), np.uint32), np.empty(len(places), np.float32)
    for row in range(len(chunk.lessons)):
        start, length = chunk.starts[row], chunk.starts[row + 1] - chunk.starts[row]
        keys, values = all_keys[: length + 1], all_values[: length + 1]
        for entry in range(length):
            keys[entry], values[entry] = chunk.keys[start + entry], chunk.values[start + entry]
        keys[length], values[length] = _BIAS_KEY, 1.0
        add_up(store, keys, values, scores[0, row], scratch)
        if chunk.lessons[row] == NOTHING:
            continue
        known, totals = chunk.known[row + 1], scores[0, row]
        for label in range(known):
            steps[label] = -1 if chunk.lessons[row] == WHOLE_SET and totals[label] >= 0 else 0
        for label in chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]]:
            if label >= 0:
                steps[label] = totals[label] <= 0
            else:
                steps[~label] = -1 if totals[~label] >= 0 else 0
        step(store, keys, values, steps[:known], scratch, wanted, places)
