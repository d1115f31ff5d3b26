"""Learned rows, each kept once in the heap for all trees."""

import numpy as np

from streamml.kernels.jit import kernel, signed
from streamml.kernels.simd import LANES, lowest_bit
from streamml.stages.rankers.forest.heap import FEATURES_MET, ROWS_MET, SLOTS_MET, allocate, find_pair, mix

_SLOT_BITS, _WINDOW = 16, LANES // 2
SLOTS = 1 << _SLOT_BITS  # features are folded into these, so that a fork reads its feature with one load
FEATURES, LABELS, DIGEST, ROW_HEADER = range(4)  # then the labels, then (slot, value) pairs in order of slot


@kernel
def observe(progress: np.ndarray, seen: np.ndarray, keys: np.ndarray, raw: np.ndarray) -> None:
    """Count a row's features."""
    progress[ROWS_MET] += 1
    for entry in range(len(keys)):
        if raw[entry]:
            progress[FEATURES_MET] += 1
            progress[SLOTS_MET] += seen[keys[entry] % SLOTS] == 0
            seen[keys[entry] % SLOTS] += 1


@kernel
def are_dense(progress: np.ndarray) -> bool:
    """Whether the average row so far held at least a third of all the features met."""
    return 3 * progress[FEATURES_MET] >= progress[ROWS_MET] * progress[SLOTS_MET]


@kernel
def store(heap: np.ndarray, progress: np.ndarray, features: np.ndarray, present: np.ndarray, labels: np.ndarray) -> int:
    """Add a row, given as a value and a bit for each slot."""
    bits_of = features.view(np.int32)
    row = allocate(progress, ROW_HEADER + len(labels))
    first = end = row + ROW_HEADER + len(labels)
    digest = signed(0)
    for word in range(len(present)):
        bits = present[word]
        while bits:
            slot = 64 * word + lowest_bit(signed(bits))
            bits &= bits - np.uint64(1)
            heap[end], heap[end + 1] = slot, bits_of[slot]
            digest += mix((slot << 32) + signed(bits_of[slot]))
            end += 2
    for index in range(len(labels)):
        heap[row + ROW_HEADER + index] = labels[index]
    heap[row + FEATURES], heap[row + LABELS], heap[row + DIGEST] = (end - first) // 2, len(labels), np.int32(digest)
    allocate(progress, end - first)
    return row


@kernel
def value(heap: np.ndarray, row: int, slot: int) -> np.float32:
    """A row's feature. Two guesses nearly always find the few entries that must hold it, so branches are foreseen."""
    pairs, count = heap[np.uint32(first_entry(heap, row)) :], signed(heap[np.uint32(row + FEATURES)])
    guess = slot * count >> _SLOT_BITS
    guess += (slot - signed(pairs[np.uint32(2 * guess)])) * count >> _SLOT_BITS
    first = max(min(guess - _WINDOW // 2, count - _WINDOW), 0)
    while (first > 0) & (pairs[np.uint32(2 * first)] > slot):
        first = max(first - _WINDOW, 0)
    while (first + _WINDOW < count) & (pairs[np.uint32(2 * (first + _WINDOW))] <= slot):
        first += _WINDOW
    lane = find_pair(pairs, 2 * first, slot)
    found = lane < min(LANES, 2 * (count - first))
    return np.int32(pairs[np.uint32(2 * first + lane % LANES + 1)] * found).view(np.float32)


@kernel
def label_addresses(heap: np.ndarray, row: int) -> range:
    return range(row + ROW_HEADER, first_entry(heap, row))


@kernel
def first_entry(heap: np.ndarray, row: int) -> int:
    return row + ROW_HEADER + heap[np.uint32(row + LABELS)]


@kernel
def likely_entry(heap: np.ndarray, row: int, slot: int) -> int:
    """Slots are spread evenly, so a search may start close to its goal."""
    return first_entry(heap, row) + 2 * (slot * signed(heap[np.uint32(row + FEATURES)]) >> _SLOT_BITS)
