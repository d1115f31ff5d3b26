"""Leaves. One lists its first few rows, which are handed down at a split. If it gets more, it counts their labels."""

import numpy as np

from streamml.kernels.jit import kernel, prefetch, signed
from streamml.kernels.simd import LANES
from streamml.stages.rankers.forest.heap import allocate, find_pair
from streamml.stages.rankers.forest.rows import LABELS, label_addresses

MOST_ROWS = 4
EXAMPLES, DEPTH, CAPACITY, SIZE, ROWS = range(5)  # then its rows, then SIZE (label, count) pairs
COUNTS = ROWS + MOST_ROWS


@kernel
def vote(heap: np.ndarray, links: np.ndarray, scores: np.ndarray) -> int:
    """Add each label's share of a leaf's examples, averaged over the linked leaves. Return the number of terms."""
    voters = terms = 0
    for link in links:
        leaf = -heap[link]
        voters += leaf != 0
        for row in range(leaf + ROWS, leaf + COUNTS):
            prefetch(heap, heap[np.uint32(row)])
        prefetch(heap, leaf + LANES)
    for link in links:
        if not heap[link]:
            continue
        leaf = heap[np.uint32(-heap[link]) :]
        share = np.float32(1) / np.float32(voters * leaf[EXAMPLES])
        if leaf[EXAMPLES] > MOST_ROWS:
            terms += leaf[SIZE]
            for pair in range(COUNTS, COUNTS + 2 * leaf[SIZE], 2):
                scores[np.uint32(leaf[np.uint32(pair)])] += share * np.float32(leaf[np.uint32(pair + 1)])
        else:
            for row in leaf[ROWS : ROWS + leaf[EXAMPLES]]:
                terms += heap[np.uint32(row + LABELS)]
                for address in label_addresses(heap, row):
                    scores[np.uint32(heap[np.uint32(address)])] += share
    return terms


@kernel
def new_leaf(heap: np.ndarray, progress: np.ndarray, depth: int) -> int:
    leaf = allocate(progress, COUNTS)
    heap[leaf + EXAMPLES], heap[leaf + DEPTH], heap[leaf + CAPACITY] = 0, depth, 0
    return leaf


@kernel
def hold(heap: np.ndarray, leaf: int, row: int) -> None:
    """Put a row in a leaf that has room to list it."""
    heap[leaf + ROWS + heap[leaf + EXAMPLES]] = row
    heap[leaf + EXAMPLES] += 1


@kernel
def add(heap: np.ndarray, progress: np.ndarray, link: int, row: int) -> None:
    leaf = -signed(heap[link])
    if heap[leaf + EXAMPLES] < MOST_ROWS:
        hold(heap, leaf, row)
        return
    if heap[leaf + EXAMPLES] == MOST_ROWS:
        heap[leaf + SIZE] = 0
        for held in heap[leaf + ROWS : leaf + COUNTS]:
            _count(heap, progress, link, signed(held))
    _count(heap, progress, link, row)
    heap[EXAMPLES - heap[link]] += 1


@kernel
def _count(heap: np.ndarray, progress: np.ndarray, link: int, row: int) -> None:
    """Count a row's labels in the linked leaf, which moves to a larger place if they outgrow it."""
    leaf = -signed(heap[link])
    for address in label_addresses(heap, row):
        size, offset = heap[leaf + SIZE], _find(heap, leaf, heap[address])
        if offset == COUNTS + 2 * size:
            if size == heap[leaf + CAPACITY]:
                capacity = size + max(size, heap[row + LABELS], MOST_ROWS)
                moved = allocate(progress, COUNTS + 2 * capacity)
                for word in range(offset):
                    heap[moved + word] = heap[leaf + word]
                leaf, heap[link], heap[moved + CAPACITY] = moved, -moved, capacity
            heap[leaf + offset], heap[leaf + offset + 1], heap[leaf + SIZE] = heap[address], 0, size + 1
        heap[leaf + offset + 1] += 1


@kernel
def _find(heap: np.ndarray, leaf: int, label: int) -> int:
    """The offset of a label's pair in a leaf, or else the offset just past its pairs."""
    end = COUNTS + 2 * heap[leaf + SIZE]
    for offset in range(COUNTS, end, LANES):
        lane = find_pair(heap, leaf + offset, label)
        if lane < LANES:
            return min(offset + lane, end)
    return end
