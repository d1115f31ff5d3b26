"""ML-RDT (Zhang et al.): random decision trees, grown on a stream without looking at the labels."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from streamml.kernels import memory
from streamml.stages.contract import Arrays, Chunk, Context, Ranker, RankerState
from streamml.stages.rankers.forest.heap import HEAD, ROWS_MET
from streamml.stages.rankers.forest.rows import SLOTS
from streamml.stages.rankers.forest.trees import rank


@dataclass(frozen=True)
class RandomDecisionTrees(Ranker):
    """Scores a label by its share of the examples in the leaf that a row reaches, averaged over random trees.

    Parameters
    ----------
    trees
        How many trees vote.
    memory_mb
        The most that the forest holds, if the model's budget allows. It stays within that by replanting its trees
        in turn, so this also sets how far back it remembers.
    """

    name: ClassVar[str] = "rdt"
    dense_only: ClassVar[bool] = False
    trees: int = 100
    memory_mb: int = 256

    def __post_init__(self) -> None:
        self.check_range("trees", 1, 1000)
        self.check_range("memory_mb", 1, 8000)

    def start(self, context: Context) -> RankerState:
        return _ForestState(self, context)


@dataclass(frozen=True)
class DenseTrees(RandomDecisionTrees):
    """A smaller forest for dense feature vectors. Text and sparse streams get zero scores and grow nothing."""

    name: ClassVar[str] = "dense-rdt"
    dense_only: ClassVar[bool] = True
    share: ClassVar[float] = 0.125
    trees: int = 64
    memory_mb: int = 64


class _ForestState(RankerState):
    needs_replays = needs_zeros = False
    migrations = (dict,)  # revision 1's forks each had one test, and all its leaves counted labels

    def __init__(self, settings: RandomDecisionTrees, context: Context) -> None:
        self._dense_only, self._seed = settings.dense_only, context.seed
        self._progress = np.array([0, settings.trees, 0, 0, 0])
        self._births = np.zeros(settings.trees, np.int64)  # the heap's head when each tree was planted
        self._seen, features = memory.table(2, SLOTS, dtype=np.float32)  # `seen` counts the learned rows with each slot
        size = min(settings.memory_mb << 20, context.budget)
        size -= self._progress.nbytes + self._births.nbytes + self._seen.nbytes
        self._heap = memory.table(max(size // 4, settings.trees), dtype=np.int32)
        paths = np.zeros((3, settings.trees), np.int32)
        self._scratch = features, np.zeros(SLOTS // 64, np.uint64), paths
        self._blank: np.ndarray | None = None  # planes that still hold zeros, as they do all through a stream of text

    def rank(self, chunk: Chunk, scores: np.ndarray) -> None:
        if scores is not self._blank:
            scores.fill(0)
            self._blank = scores
        if not self._dense_only or False in chunk.has_text.tobytes():  # sooner than all(), on one row
            self._blank = None
            state = self._heap, self._progress, self._births, self._seen
            rank(chunk, scores, *state, *self._scratch, self._seed, self._dense_only)

    def arrays(self) -> Arrays:
        return {
            "heap": self._heap[: len(self._births) + self._progress[HEAD]],
            "progress": self._progress,
            "births": self._births,
            "seen": self._seen[: SLOTS if self._progress[ROWS_MET] else 0],
        }

    def restore(self, arrays: Arrays) -> None:
        self._progress[:] = arrays["progress"]
        super().restore(arrays)
