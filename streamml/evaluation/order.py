"""The order of rows. A model that learns a file sorted by label mostly remembers the last labels."""

import math
import pickle
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from tempfile import TemporaryFile

import numpy as np

from streamml.batch import Batch

_STRIDE = 7  # one pair of neighbours in this many is looked at
_SORTED = 0.4  # the likeness of neighbours; news in order of time has about 0.1
_PIECE_ROWS = 64
_MIXED_BYTES = 2**26


class Watched:
    """Passes batches on, and notes whether neighbouring rows have the same labels."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        self._batches = batches
        self._pairs = self._shared = 0
        self._uses: Counter[str] = Counter()

    def __iter__(self) -> Iterator[Batch]:
        for batch in self._batches:
            neighbours = zip(batch.truths[::_STRIDE], batch.truths[1::_STRIDE], strict=False)
            pairs = [(one, other) for one, other in neighbours if isinstance(one, list) and isinstance(other, list)]
            self._pairs += len(pairs)
            self._shared += sum(len(set(one).intersection(other)) for one, other in pairs)
            self._uses.update(chain.from_iterable(chain.from_iterable(pairs)))
            yield batch

    @property
    def likeness(self) -> float:
        """Cohen's kappa between the labels of neighbours: near 0 in a shuffled file, and near 1 in a sorted one."""
        by_chance = sum((uses / 2) ** 2 for uses in self._uses.values()) / max(self._pairs, 1)
        possible = self._uses.total() / 2 - by_chance
        return (self._shared - by_chance) / possible if possible > 0 else 0.0

    @property
    def is_sorted(self) -> bool:
        return self.likeness > _SORTED + 1.5 / math.sqrt(self._pairs or 1)  # a few pairs can be alike by luck


class Shuffled:
    """The rows in a new random order each time. They wait in a temporary file, so memory stays bounded."""

    def __init__(self, batches: Iterable[Batch], seed: int) -> None:
        self._batches = batches
        self._random = np.random.default_rng(seed)

    def __iter__(self) -> Iterator[Batch]:
        with TemporaryFile() as file:
            places = []
            for batch in self._batches:
                for start in range(0, len(batch), _PIECE_ROWS):
                    places.append(file.tell())
                    pickle.dump(batch.take(range(len(batch))[start : start + _PIECE_ROWS]), file)
            self._random.shuffle(places)
            while places:
                pieces, size = [], 0
                while places and size < _MIXED_BYTES:
                    place = file.seek(places.pop())
                    pieces.append(pickle.load(file))
                    size += file.tell() - place
                yield from self._mix(Batch.join(pieces))

    def _mix(self, batch: Batch) -> Iterator[Batch]:
        for rows in np.array_split(self._random.permutation(len(batch)), len(batch) // 1000 + 1):
            yield batch.take(rows.tolist())
