"""Generated streams, for sizes that no public data set has.

Words and labels both have long tails. Labels come in families, which occur together and share words, and most of a
document's words say nothing about its labels.
"""

import numpy as np

from benchmarks.data import Stream

_VOCABULARY = 100_000
_COMMON_WORDS = 500  # never typical of a label
_TYPICAL_WORDS = 40  # of each label; every other one is its family's
_FAMILY = 5
_MOST_LABELS = 4
_TYPICAL_SHARE = 0.2
_WIDTH = 8  # bytes of a word and the spaces after it


class Generator:
    """An endless stream, in which `new_share` of the words have never occurred before."""

    def __init__(self, labels: int, words: int = 60, new_share: float = 0) -> None:
        self._random = random = np.random.default_rng(0)
        self._words, self._new_share = words, new_share
        self._names = [f"label-{label}" for label in range(labels)]
        self._vocabulary = self._spell(random.integers(4, _WIDTH, _VOCABULARY))
        self._families = random.permutation(labels).reshape(-1, _FAMILY)
        self._family_of = np.argsort(self._families.ravel()) // _FAMILY
        self._typical = random.integers(_COMMON_WORDS, _VOCABULARY, (labels, _TYPICAL_WORDS))
        self._typical[:, ::2] = self._typical[self._families[self._family_of, 0], ::2]

    def rows(self, count: int) -> Stream:
        """The next rows. If they outnumber the labels, every label is among them."""
        labels, sizes = self._labels(count), self._random.integers(1, _MOST_LABELS + 1, (count, 1))
        shape = count, self._words
        kinds = self._random.random(shape)
        about = np.take_along_axis(labels, self._random.integers(0, sizes, shape), axis=1)
        typical = self._typical[about, self._zipf(_TYPICAL_WORDS, shape)]
        words = self._vocabulary[np.where(kinds < _TYPICAL_SHARE, typical, self._zipf(_VOCABULARY, shape))]
        new = kinds >= 1 - self._new_share
        words[new] = self._spell(np.full(new.sum(), _WIDTH - 1))
        texts = [text.decode() for text in words.view(f"S{_WIDTH * self._words}").ravel().tolist()]
        sets = (sorted(set(row[:size])) for row, size in zip(labels.tolist(), sizes.ravel().tolist(), strict=True))
        return Stream("generated", texts, [[self._names[label] for label in own] for own in sets])

    def _labels(self, count: int) -> np.ndarray:
        random, total, shape = self._random, len(self._names), (count, _MOST_LABELS)
        labels = self._zipf(total, shape)
        if count > total:
            labels[random.choice(count, total, replace=False), 0] = np.arange(total)
        relatives = self._families[self._family_of[labels[:, :1]], random.integers(0, _FAMILY, shape)]
        related = (random.random(shape) < 0.5) & (np.arange(_MOST_LABELS) > 0)
        return np.where(related, relatives, labels)

    def _zipf(self, size: int, shape: tuple[int, int]) -> np.ndarray:
        """Ranks below `size`, each about as likely as 1 / (rank + 1.5)."""
        return ((size + 1.0) ** self._random.random(shape)).astype(np.int64) - 1

    def _spell(self, lengths: np.ndarray) -> np.ndarray:
        letters = self._random.integers(ord("a"), ord("z") + 1, (len(lengths), _WIDTH), np.uint8)
        letters[np.arange(_WIDTH) >= lengths[:, None]] = ord(" ")
        return letters.view(np.uint64).ravel()
