"""Leaves: sparse label counts, and the first few rows, which are handed down at a split."""

import numpy as np

from streamml.kernels.jit import kernel, prefetch, signed
from streamml.stages.rankers.forest.heap import allocate
from streamml.stages.rankers.forest.rows import LABELS, label_addresses

MOST_ROWS = 4
EXAMPLES, DEPTH, CAPACITY, SIZE, ROWS = range(5)  # then its rows, then SIZE (label, count) pairs
COUNTS = ROWS + MOST_ROWS


@kernel
def vote(heap: np.ndarray, links: np.ndarray, scores: np.ndarray) -> None:
    """Add each label's share of a leaf's examples, averaged over the linked leaves."""
    voters = 0
    for link in links:
        voters += heap[link] != 0
        prefetch(heap, 2 * COUNTS - heap[link])
    for link in links:
        leaf = -heap[link]
        if leaf:
            share = 1.0 / (voters * heap[leaf + EXAMPLES])
            for pair in range(leaf + COUNTS, leaf + COUNTS + 2 * heap[leaf + SIZE], 2):
                scores[heap[pair]] += share * heap[pair + 1]


@kernel
def new_leaf(heap: np.ndarray, progress: np.ndarray, depth: int, capacity: int) -> int:
    leaf = allocate(progress, COUNTS + 2 * capacity)
    heap[leaf + EXAMPLES], heap[leaf + DEPTH], heap[leaf + CAPACITY], heap[leaf + SIZE] = 0, depth, capacity, 0
    return leaf


@kernel
def add(heap: np.ndarray, progress: np.ndarray, link: int, row: int) -> None:
    """Count a row in the linked leaf, which moves to a larger place if its labels outgrow it."""
    leaf = -signed(heap[link])
    if heap[leaf + EXAMPLES] < MOST_ROWS:
        heap[leaf + ROWS + heap[leaf + EXAMPLES]] = row
    heap[leaf + EXAMPLES] += 1
    for address in label_addresses(heap, row):
        size, offset = heap[leaf + SIZE], _find(heap, leaf, heap[address])
        if offset == COUNTS + 2 * size:
            if size == heap[leaf + CAPACITY]:
                capacity = size + max(size, heap[row + LABELS])
                moved = allocate(progress, COUNTS + 2 * capacity)
                for word in range(offset):
                    heap[moved + word] = heap[leaf + word]
                leaf, heap[link], heap[moved + CAPACITY] = moved, -moved, capacity
            heap[leaf + offset], heap[leaf + offset + 1], heap[leaf + SIZE] = heap[address], 0, size + 1
        heap[leaf + offset + 1] += 1


@kernel
def remove(heap: np.ndarray, leaf: int, row: int) -> None:
    heap[leaf + EXAMPLES] -= 1
    for address in label_addresses(heap, row):
        pair = leaf + _find(heap, leaf, heap[address])
        heap[pair + 1] -= 1
        if not heap[pair + 1]:
            heap[leaf + SIZE] -= 1
            last = leaf + COUNTS + 2 * heap[leaf + SIZE]
            heap[pair], heap[pair + 1] = heap[last], heap[last + 1]


@kernel
def _find(heap: np.ndarray, leaf: int, label: int) -> int:
    """The offset of a label's pair in a leaf, or else the offset just past its pairs."""
    offset, end = COUNTS, COUNTS + 2 * heap[leaf + SIZE]
    while offset < end and heap[leaf + offset] != label:
        offset += 2
    return offset
