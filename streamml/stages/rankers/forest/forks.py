"""Forks, and the way down through them.

On sparse rows nearly every test says "low", so a fork holds up to five tests that follow one another on the low side,
in one cache line. A row leaves by the high link of the first test that it passes, or else by the fork's low link.
"""

import numpy as np

from streamml.kernels.jit import kernel, prefetch, signed
from streamml.kernels.simd import lowest_bit
from streamml.stages.rankers.forest.rows import SLOTS

FORK_WORDS = 16  # a new fork's address is a multiple of this
MOST_TESTS = 5
# The first word also counts the tests, above its slot. With a count of 0 a fork ends after its first test.
SLOT_WORDS, LOW, HIGH_WORDS = (0, 4, 7, 10, 13), 2, (3, 6, 9, 12, 15)  # each slot is followed by its threshold
_EXITS = np.array([*HIGH_WORDS, LOW], np.uint32)


@kernel
def descend(heap: np.ndarray, features: np.ndarray, links: np.ndarray, moving: np.ndarray, forks: np.ndarray) -> None:
    """Find the link to each tree's leaf. All trees go down a level together, so that their cache misses overlap."""
    count = len(links)
    for tree in range(count):
        links[tree], moving[tree], forks[tree] = tree, tree, heap[tree]
    while count:
        level, count = count, 0
        for turn in range(level):
            fork = forks[turn]
            moving[np.uint32(count)], forks[np.uint32(count)] = moving[turn], fork  # unsigned indices spare a check
            count += fork > 0
        for turn in range(count):
            link = np.uint32(forks[turn] + _exit(heap[np.uint32(forks[turn]) :], features))
            links[np.uint32(moving[turn])], forks[turn] = link, heap[link]
            prefetch(heap, abs(heap[link]))


@kernel
def _exit(fork: np.ndarray, features: np.ndarray) -> int:
    thresholds, passed = fork.view(np.float32), 0
    for test in range(MOST_TESTS):
        word = SLOT_WORDS[test]
        passed |= (features[np.uint16(fork[word])] > thresholds[word + 1]) << test
    used = (1 << signed(np.uint32(fork[0])) // SLOTS) - 1 | 1
    return _EXITS[np.uint64(lowest_bit(passed & used | 1 << MOST_TESTS))]


@kernel
def has_room(heap: np.ndarray, link: int, trees: int) -> bool:
    """Whether this is the low link of a fork that can take another test."""
    return (link >= trees) & (link % FORK_WORDS == LOW) & (SLOTS <= heap[link - LOW] < MOST_TESTS * SLOTS)


@kernel
def add_test(heap: np.ndarray, fork: int, slot: int, threshold: np.float32) -> int:
    """Return the test's high link."""
    test = heap[fork] // SLOTS
    heap[fork + SLOT_WORDS[test]], heap[fork + SLOT_WORDS[test] + 1] = slot, np.float32(threshold).view(np.int32)
    heap[fork] += SLOTS
    return fork + HIGH_WORDS[test]
