"""A sample of past rows, to set against a label that is taught by examples alone.

People introduce a label by sending a few examples of it in a row. With nothing to tell them from, its weights would
claim every document that shares their common words. So a label that comes several times running, or a new one in
partial feedback, is also pushed down on sampled rows that did not have it.
"""

from typing import NamedTuple, Self

import numpy as np

from streamml.kernels.jit import kernel
from streamml.kernels.top_k import among
from streamml.stages import drift
from streamml.stages.contract import PARTIAL
from streamml.stages.rankers.arow.update import BIAS, Scratch, push_down
from streamml.stages.rankers.blocks import WeightStore
from streamml.stages.rankers.weights import LEAST_ROOM, Work, load

_LONGEST = LEAST_ROOM - 1  # features kept of a row
_ROWS, _MOST_LABELS = 64, 32
_SPAN = 20_000  # the sample reaches back about this many examples
_YOUNG, _LONG_RUN = 5, 4  # examples
_MOST_ROUNDS, _CLEAR_ROWS = 32, 2
_OFFERED, _CURSOR, _RUN = range(3)


class Sample(NamedTuple):
    keys: np.ndarray
    values: np.ndarray
    labels: np.ndarray
    sizes: np.ndarray  # of each row's features and labels
    counts: np.ndarray

    @classmethod
    def empty(cls) -> Self:
        features = np.zeros((_ROWS, _LONGEST), np.uint32), np.zeros((_ROWS, _LONGEST), np.float32)
        labels, sizes = np.zeros((_ROWS, _MOST_LABELS), np.int32), np.zeros((_ROWS, 2), np.int64)
        return cls(*features, labels, sizes, np.zeros(_RUN + drift.RUN_SIZE))


@kernel
def offer(sample: Sample, keys: np.ndarray, values: np.ndarray, truth: np.ndarray) -> None:
    """Reservoir sampling, of rows whose whole label set is known."""
    offered = int(sample.counts[_OFFERED])
    sample.counts[_OFFERED] += 1
    slot = offered if offered < _ROWS else (offered * 0x9E3779B1 >> 11 & 0xFFFFFF) % min(offered, _SPAN)
    if slot < _ROWS and len(truth) <= _MOST_LABELS:
        sample.sizes[slot, 0], sample.sizes[slot, 1] = min(len(keys), _LONGEST), len(truth)
        for entry in range(sample.sizes[slot, 0]):
            sample.keys[slot, entry], sample.values[slot, entry] = keys[entry], values[entry]
        for place in range(len(truth)):
            sample.labels[slot, place] = truth[place]


@kernel
def run_length(sample: Sample, truth: np.ndarray, examples: np.ndarray) -> float:
    """Take an example's labels, and return how many examples in a row have had the same rarest one."""
    rarest = -1
    for place, label in enumerate(truth):
        if label >= 0 and (rarest < 0 or examples[label] < examples[truth[rarest]]):
            rarest = place
    return drift.run_length(sample.counts[_RUN:], truth[rarest : rarest + 1]) if rarest >= 0 else 0.0


@kernel
def rehearse(
    store: WeightStore,
    work: Work,
    scratch: Scratch,
    sample: Sample,
    taught: np.ndarray,
    labels: np.ndarray,
    salt: int,
    known: int,
) -> None:
    """Push down some labels of the row `taught`, until a few sampled rows in turn have not scored them."""
    rows, clear = min(int(sample.counts[_OFFERED]), _ROWS), 0
    for _ in range(min(rows, _MOST_ROUNDS)):
        slot, count = int(sample.counts[_CURSOR]) % rows, 0
        sample.counts[_CURSOR] = slot + 1
        keys, had = sample.keys[slot, : sample.sizes[slot, 0]], sample.labels[slot, : sample.sizes[slot, 1]]
        for label in labels:
            work.wanted[count] = label
            count += not among(had, label)
        if count and not _alike(keys, taught):
            length = load(keys, sample.values[slot], BIAS, salt, work)
            clear = 0 if push_down(store, work, scratch, length, work.wanted[:count], known) else clear + 1
        if clear == _CLEAR_ROWS:
            return


@kernel
def doubted(truth: np.ndarray, label_kind: int, examples: np.ndarray, run: float, labels: np.ndarray) -> int:
    """Put in `labels` those of a row that need rehearsing, and return how many."""
    count, unopposed = 0, run > 1 or label_kind == PARTIAL  # else the rows in between push a new label down
    for label in truth:
        if label >= 0 and (run >= _LONG_RUN or (unopposed and examples[label] <= _YOUNG)) and count < len(labels):
            labels[count] = label
            count += 1
    return count


@kernel
def _alike(keys: np.ndarray, others: np.ndarray) -> bool:
    """Whether two rows begin alike, as a document and its correction do."""
    alike = True
    for entry in range(min(len(keys), len(others), 16)):
        alike &= keys[entry] == others[entry]
    return alike
