"""Draws the test that parts a full leaf's rows. It never reads a label."""

import numpy as np

from streamml.kernels.jit import kernel, prefetch, signed
from streamml.kernels.simd import LANES
from streamml.stages.rankers.forest.heap import mix
from streamml.stages.rankers.forest.rows import DIGEST, FEATURES, first_entry, likely_entry, value

_DRAWS = 4  # tests drawn before the rows are searched for one
_RIVALS = 4  # features drawn for each, of which the rarest is taken

Five = tuple[int, int, int, int, int]
Test = tuple[int, np.float32, int]  # a slot, a threshold, and a bit for each row that lies above it


@kernel
def draw_test(heap: np.ndarray, seen: np.ndarray, rows: Five, slot: int, luck: int) -> Test:
    """A random test that parts the rows, on this slot if it will do. It has no bits if the rows are all copies."""
    test = (0, np.float32(0), 0)
    copies = 0
    for row in rows:
        copies += heap[row + DIGEST] == heap[rows[0] + DIGEST]
    if copies == len(rows):
        return test

    for draw in range(_DRAWS):
        if draw:
            luck = mix(luck)
            slot = draw_slot(heap, seen, rows, luck)
        test = _test(heap, rows, slot, luck >> 8)
        if test[2]:
            return test
    for donor in rows:
        count = heap[donor + FEATURES]
        for step in range(count):
            test = _test(heap, rows, signed(heap[first_entry(heap, donor) + 2 * ((luck + step) % count)]), luck >> 8)
            if test[2]:
                return test
    return test


@kernel
def draw_slot(heap: np.ndarray, seen: np.ndarray, rows: Five, luck: int) -> int:
    """A rare slot of one row. Its own are mostly the common ones, which a draw from all features would seldom hit."""
    donor = rows[np.uint64(luck) % np.uint64(len(rows))]
    pairs, count = heap[np.uint32(first_entry(heap, donor)) :], signed(heap[np.uint32(donor + FEATURES)])
    rarest, fewest = 0, np.float32(np.inf)
    for _ in range(_RIVALS if count else 0):
        luck = mix(luck)
        slot = np.uint32(pairs[np.uint32(2 * (luck % 2**32 * count >> 32))])
        rarer = 2 * seen[slot] < fewest  # a few zeros do not make a dense feature rare
        rarest, fewest = signed(slot) if rarer else rarest, seen[slot] if rarer else fewest
    for row in rows:
        entry = likely_entry(heap, row, rarest)
        prefetch(heap, entry - LANES // 2)
        prefetch(heap, entry + LANES // 2)
        prefetch(heap, entry + 3 * LANES // 2)
    return rarest


@kernel
def _test(heap: np.ndarray, rows: Five, slot: int, luck: int) -> Test:
    values = (
        value(heap, rows[0], slot),
        value(heap, rows[1], slot),
        value(heap, rows[2], slot),
        value(heap, rows[3], slot),
        value(heap, rows[4], slot),
    )
    low, high = min(values), max(values)
    share = luck % 2**24 / 2**24
    threshold = np.float32((1 - share) * low + share * high)
    if not low <= threshold < high:
        threshold = low
    sides = 0
    for index in range(len(rows)):
        sides |= int(values[index] > threshold) << index
    return slot, threshold, sides
