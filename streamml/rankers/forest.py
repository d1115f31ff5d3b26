"""ML-RDT (Zhang et al.): random decision trees, grown on a stream without looking at the labels."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from streamml.ranges import check_range
from streamml.rankers import trees
from streamml.stage import Arrays, Chunk, Context, Ranker, RankerState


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
    reads_text: ClassVar[bool] = True
    trees: int = 100
    memory_mb: int = 256

    def __post_init__(self) -> None:
        check_range(self, "trees", 1, 1000)
        check_range(self, "memory_mb", 1, 8000)

    def start(self, context: Context) -> RankerState:
        return _ForestState(self, context)


@dataclass(frozen=True)
class DenseTrees(RandomDecisionTrees):
    """A smaller forest for feature vectors. Rows with text get zero scores and cost nothing."""

    name: ClassVar[str] = "dense-rdt"
    reads_text: ClassVar[bool] = False
    trees: int = 32
    memory_mb: int = 64


class _ForestState(RankerState):
    def __init__(self, settings: RandomDecisionTrees, context: Context) -> None:
        self._reads_text, self._seed = settings.reads_text, context.seed % 2**31
        size = min(settings.memory_mb << 20, context.budget)
        self._heap, self._births, self._progress = trees.plant(settings.trees, size)
        self._scratch = trees.scratch(settings.trees)

    def rank(self, chunk: Chunk, scores: np.ndarray) -> None:
        if self._reads_text or not chunk.has_text.all():
            state = self._heap, self._births, self._progress
            trees.rank(chunk, scores, *state, *self._scratch, self._seed, self._reads_text)

    def arrays(self) -> Arrays:
        used = len(self._births) + self._progress[trees.HEAD]
        return {"heap": self._heap[:used], "births": self._births, "progress": self._progress}

    def restore(self, arrays: Arrays) -> None:
        self._heap[: len(arrays["heap"])] = arrays["heap"]
        self._births[:] = arrays["births"]
        self._progress[:] = arrays["progress"]
