"""Sends rows down the trees, and grows them."""

import numpy as np

from streamml.kernels.jit import direct, kernel, prefetch, signed
from streamml.stages.contract import WHOLE_SET, Chunk
from streamml.stages.rankers.forest import leaves
from streamml.stages.rankers.forest.heap import CURSOR, ROWS_MET, allocate, make_room, mix
from streamml.stages.rankers.forest.leaves import COUNTS, DEPTH, EXAMPLES, MOST_ROWS, ROWS, SIZE
from streamml.stages.rankers.forest.rows import LABELS, ROW_HEADER, SLOTS, are_dense, observe, store
from streamml.stages.rankers.forest.splits import draw_test

DEEPEST = 64
_SLOT, _THRESHOLD, _LOW, _HIGH, _FORK_WORDS = range(5)


@direct
@kernel
def rank(
    chunk: Chunk,
    scores: np.ndarray,
    heap: np.ndarray,
    progress: np.ndarray,
    births: np.ndarray,
    seen: np.ndarray,
    features: np.ndarray,
    present: np.ndarray,
    paths: np.ndarray,
    seed: int,
    dense_only: bool,
) -> None:
    """Score each row, then learn it if its whole label set is known. `features` and `present` are left zeroed."""
    links = paths[0]
    for row in range(len(chunk.label_kinds)):
        if dense_only and chunk.has_text[row]:
            continue
        start, end, wanted = chunk.starts[row], chunk.starts[row + 1], not dense_only or are_dense(progress)
        if chunk.label_kinds[row] == WHOLE_SET:
            observe(progress, seen, chunk.keys[start:end], chunk.raw[start:end])
        if not wanted:
            continue
        entries = range(start, end)
        for entry in entries:
            slot, value = chunk.keys[entry] % SLOTS, chunk.raw[entry]
            if value and (not features[slot] or value > features[slot]):
                features[slot] = value
                present[slot // 64] |= np.uint64(1) << np.uint64(slot % 64)

        _descend(heap, features, links, paths[1])
        leaves.vote(heap, links, scores[0, row])

        # The most that learning can allocate, given that a leaf's capacity at most doubles.
        labels = chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]]
        words = ROW_HEADER + 2 * min(len(entries), SLOTS) + len(labels) + len(links) * (10 * COUNTS + 12 * len(labels))
        if chunk.label_kinds[row] == WHOLE_SET and words < len(heap) // 4:
            for link in links:
                words += 12 * heap[SIZE - heap[link]] if heap[link] else 0
            make_room(heap, progress, births, links, words)
            _grow(heap, progress, seen, links, store(heap, progress, features, present, labels), seed)

        for entry in entries:
            slot = chunk.keys[entry] % SLOTS
            features[slot] = 0.0
            present[slot // 64] = 0


@kernel
def _descend(heap: np.ndarray, features: np.ndarray, links: np.ndarray, moving: np.ndarray) -> None:
    """Find the link to each tree's leaf. All trees go down a level together, so that their cache misses overlap."""
    floats = heap.view(np.float32)
    count = 0
    for tree in range(len(links)):
        links[tree] = moving[count] = tree
        count += heap[tree] > 0
    while count:
        level, count = count, 0
        for turn in range(level):
            tree = moving[turn]
            fork = np.uint32(heap[links[tree]])  # unsigned indices spare a check each
            high = features[np.uint32(heap[fork + _SLOT])] > floats[fork + _THRESHOLD]
            links[tree] = link = np.uint32(fork + _LOW + high)
            prefetch(heap, abs(heap[link]))
            moving[np.uint32(count)] = tree
            count += heap[link] > 0


@kernel
def _grow(heap: np.ndarray, progress: np.ndarray, seen: np.ndarray, links: np.ndarray, row: int, seed: int) -> None:
    # One row's forks lie side by side, since similar rows will pass through them together.
    splitting = 0
    for link in links:
        leaf = -heap[link]
        if _is_full(heap, leaf):
            splitting += 1
            for index in range(MOST_ROWS):
                prefetch(heap, heap[leaf + ROWS + index])
    allocate(progress, -progress[CURSOR] % _FORK_WORDS)
    fork = allocate(progress, splitting * _FORK_WORDS)

    luck = mix(mix(seed) + progress[ROWS_MET] - 1)
    for tree in range(len(links)):
        link = signed(links[tree])
        if not heap[link]:
            heap[link] = -leaves.new_leaf(heap, progress, signed(0), heap[row + LABELS])
        elif _is_full(heap, -heap[link]):
            link = _split(heap, progress, seen, link, row, fork, luck + tree)
            fork += _FORK_WORDS
        leaves.add(heap, progress, link, row)


@kernel
def _is_full(heap: np.ndarray, leaf: int) -> bool:
    return leaf != 0 and heap[leaf + EXAMPLES] >= MOST_ROWS and heap[leaf + DEPTH] < DEEPEST


@kernel
def _split(heap: np.ndarray, progress: np.ndarray, seen: np.ndarray, link: int, row: int, fork: int, luck: int) -> int:
    """Put a fork in place of a full leaf, unless its rows all equal `row`. Returns the link that `row` now reaches."""
    leaf = -signed(heap[link])
    held = heap[leaf + ROWS : leaf + COUNTS]
    rows = signed(held[0]), signed(held[1]), signed(held[2]), signed(held[3]), row
    slot, threshold, sides = draw_test(heap, seen, rows, luck)
    if not sides:
        return link

    # The old leaf follows its first row: any examples that it counted beyond its rows are copies of that one.
    old_side = sides & 1
    old_link, new_link = fork + _LOW + old_side, fork + _HIGH - old_side
    heap[link], heap[fork + _SLOT], heap[fork + _THRESHOLD] = fork, slot, np.float32(threshold).view(np.int32)
    heap[leaf + DEPTH] = depth = heap[leaf + DEPTH] + 1
    heap[old_link], heap[new_link] = -leaf, -leaves.new_leaf(heap, progress, depth, heap[leaf + SIZE])
    kept = 0
    for index in range(MOST_ROWS):
        if sides >> index & 1 == old_side:
            held[kept] = rows[index]
            kept += 1
        else:
            leaves.remove(heap, leaf, rows[index])
            leaves.add(heap, progress, new_link, rows[index])
    return fork + _LOW + (sides >> MOST_ROWS)
