"""Draws the test that parts a full leaf's rows. It never reads a label."""

import numpy as np

from streamml.kernels.jit import kernel, prefetch, signed
from streamml.stages.rankers.forest.heap import mix
from streamml.stages.rankers.forest.rows import DIGEST, FEATURES, first_entry, likely_entry, value

_DRAWS = 4  # tests drawn before the rows are searched for one
_RIVALS = 4  # features drawn for each, of which the rarest is taken

Five = tuple[int, int, int, int, int]
Test = tuple[int, np.float32, int]  # a slot, a threshold, and a bit for each row that lies above it


@kernel
def draw_test(heap: np.ndarray, seen: np.ndarray, rows: Five, luck: int) -> Test:
    """A random test that parts the rows. It has no bits if they are copies of one another."""
    test = (0, np.float32(0), 0)
    copies = 0
    for row in rows:
        copies += heap[row + DIGEST] == heap[rows[0] + DIGEST]
    if copies == len(rows):
        return test

    for _ in range(_DRAWS):
        luck = mix(luck)
        donor = rows[luck % len(rows)]
        if heap[donor + FEATURES]:
            test = _test(heap, rows, _rare_slot(heap, seen, donor, luck), luck >> 8)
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
def _rare_slot(heap: np.ndarray, seen: np.ndarray, row: int, luck: int) -> int:
    """A row's own features are mostly the common ones, which a draw from all features would seldom hit."""
    rarest = -1
    for _ in range(_RIVALS):
        luck = mix(luck)
        slot = heap[first_entry(heap, row) + 2 * (luck % 2**32 * heap[row + FEATURES] >> 32)]
        if rarest < 0 or 2 * seen[slot] < seen[rarest]:  # a few zeros do not make a dense feature rare
            rarest = slot
    return rarest


@kernel
def _test(heap: np.ndarray, rows: Five, slot: int, luck: int) -> Test:
    for row in rows:
        prefetch(heap, likely_entry(heap, row, slot))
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
