"""The memory that a forest lives in.

The heap is one int32 array: a link to each tree's root, then a ring in which rows, forks and leaves are allocated one
after another. A tree refers only to what was allocated since it was planted, so it is replanted before the ring comes
round to that place, and nothing is ever freed. A link is 0 if empty, a fork's address, or minus a leaf's.
"""

import numpy as np

from streamml.kernels.jit import kernel, signed
from streamml.kernels.simd import equal_bits, lowest_bit

# Progress: the words ever allocated, the next free address, and the rows, features and distinct slots met in learning.
HEAD, CURSOR, ROWS_MET, FEATURES_MET, SLOTS_MET = range(5)


@kernel
def make_room(heap: np.ndarray, progress: np.ndarray, births: np.ndarray, links: np.ndarray, words: int) -> None:
    """Clear this much of the ring. A tree that is replanted has its entry in `links` set back to its root."""
    trees = len(births)
    ring = len(heap) - trees
    if progress[CURSOR] + words > len(heap):
        progress[HEAD] += len(heap) - progress[CURSOR]
        progress[CURSOR] = trees
    for tree in range(trees):
        life = ring - ring * tree // (2 * trees)  # lives differ, so that the trees are replanted at different times
        if births[tree] + life < progress[HEAD] + words:
            births[tree], heap[tree], links[tree] = progress[HEAD], 0, tree


@kernel
def allocate(progress: np.ndarray, words: int) -> int:
    progress[HEAD] += words
    progress[CURSOR] += words
    return progress[CURSOR] - words


@kernel
def find_pair(words: np.ndarray, start: int, key: int) -> int:
    """The lane of a key among the (key, value) pairs in the lanes from `start` on, or else 64."""
    return lowest_bit(equal_bits(words, start, key) & 0x5555)


@kernel
def mix(number: int) -> int:
    """SplitMix64, cut to 62 bits: the source of random draws and of rows' digests."""
    bits = np.uint64(number) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return signed((bits ^ bits >> np.uint64(31)) >> np.uint64(2))
