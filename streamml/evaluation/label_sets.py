"""Label sets as the metric kernels take them."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from streamml.data.batch import Partial, Truth
from streamml.kernels.jit import kernel


class LabelSets(NamedTuple):
    """Row r's set is `labels[starts[r]:ends[r]]`, without repeats."""

    starts: np.ndarray  # int64
    ends: np.ndarray  # int64
    labels: np.ndarray  # int64

    @property
    def sizes(self) -> np.ndarray:
        return self.ends - self.starts

    def part(self, rows: slice) -> "LabelSets":
        return LabelSets(self.starts[rows], self.ends[rows], self.labels)


class LabelIndex(dict[str, int]):
    """Numbers labels as they are first looked up. Unlike a model, it also meets labels that are never learned."""

    def __missing__(self, name: str) -> int:
        self[name] = len(self)
        return self[name]

    def ids(self, names: Iterable[str]) -> np.ndarray:
        return np.fromiter(map(self.__getitem__, names), np.int64)

    def sets(self, truths: Sequence[Truth]) -> tuple[LabelSets, np.ndarray]:
        """Each row's labels, and whether they are a whole set. Any other row is left empty."""
        rows: Any = truths
        whole = np.ones(len(rows), bool)
        if not {list, tuple}.issuperset(map(type, rows)):
            whole[:] = [truth is not None and type(truth) is not Partial for truth in truths]
            rows = [truth if known else () for truth, known in zip(truths, whole.tolist(), strict=True)]
        sizes = np.fromiter(map(len, rows), np.int64, len(rows))
        ends = sizes.cumsum()
        sets = LabelSets(ends - sizes, ends, self.ids(chain.from_iterable(rows)))
        _drop_repeats(sets, np.full(len(self), -1))
        return sets, whole


@kernel
def _drop_repeats(sets: LabelSets, last_rows: np.ndarray) -> None:
    for row in range(len(sets.starts)):
        end = sets.starts[row]
        for entry in range(end, sets.ends[row]):
            label = sets.labels[end] = sets.labels[entry]
            end += last_rows[label] != row
            last_rows[label] = row
        sets.ends[row] = end


def with_room(array: np.ndarray, length: int, fill: float = 0) -> np.ndarray:
    """The array, or a longer copy with `fill` in its new rows."""
    if length <= len(array):
        return array
    longer = np.full((max(length, 2 * len(array)), *array.shape[1:]), fill, array.dtype)
    longer[: len(array)] = array
    return longer


def latest_of(ring: np.ndarray, written: int, rows: int | None = None) -> np.ndarray:
    """The latest rows of a ring that has been written to so many times: all that it holds, or fewer."""
    if rows is None or rows >= len(ring):
        return ring[:written]
    return ring.take(np.arange(max(written - rows, 0), written), axis=0, mode="wrap")
