"""Sends rows down the trees, and grows them."""

import numpy as np

from streamml.kernels.jit import direct, kernel, signed
from streamml.stages.contract import WHOLE_SET, Chunk
from streamml.stages.rankers.forest import leaves
from streamml.stages.rankers.forest.forks import FORK_WORDS, LOW, add_test, descend, has_room
from streamml.stages.rankers.forest.heap import CURSOR, ROWS_MET, allocate, make_room, mix
from streamml.stages.rankers.forest.leaves import COUNTS, DEPTH, EXAMPLES, MOST_ROWS, ROWS
from streamml.stages.rankers.forest.rows import ROW_HEADER, SLOTS, are_dense, observe, store
from streamml.stages.rankers.forest.splits import Five, draw_slot, draw_test

DEEPEST = 64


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

        descend(heap, features, links, paths[1], paths[2])
        terms = leaves.vote(heap, links, scores[0, row])

        # The most that learning can allocate, given that a leaf's capacity at least doubles when it moves.
        labels = chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]]
        words = ROW_HEADER + 2 * min(len(entries), SLOTS) + len(labels) + len(links) * (10 * COUNTS + 12 * len(labels))
        if chunk.label_kinds[row] == WHOLE_SET and words < len(heap) // 4:
            make_room(heap, progress, births, links, words + 12 * terms)
            _grow(heap, progress, seen, paths, store(heap, progress, features, present, labels), seed)

        for entry in entries:
            slot = chunk.keys[entry] % SLOTS
            features[slot] = 0.0
            present[slot // 64] = 0


@kernel
def _grow(heap: np.ndarray, progress: np.ndarray, seen: np.ndarray, paths: np.ndarray, row: int, seed: int) -> None:
    links, full, slots = paths[0], paths[1], paths[2]
    splitting = new_forks = 0
    for tree in range(len(links)):
        link = signed(links[tree])
        if not heap[link]:
            heap[link] = -leaves.new_leaf(heap, progress, signed(0))
        if heap[EXAMPLES - heap[link]] >= MOST_ROWS and heap[DEPTH - heap[link]] < DEEPEST:
            full[splitting] = tree
            splitting += 1
            new_forks += not has_room(heap, link, len(links))
        else:
            leaves.add(heap, progress, link, row)

    # All the slots are drawn before any is tested, so that the cache misses overlap.
    luck = mix(mix(seed) + progress[ROWS_MET] - 1)
    for tree in full[:splitting]:
        slots[tree] = draw_slot(heap, seen, _rows(heap, signed(links[tree]), row), mix(luck + tree))
    allocate(progress, -progress[CURSOR] % FORK_WORDS)
    spare = allocate(progress, new_forks * FORK_WORDS)
    for tree in full[:splitting]:
        link = signed(links[tree])
        rows = _rows(heap, link, row)
        slot, threshold, sides = draw_test(heap, seen, rows, signed(slots[tree]), mix(luck + tree))
        if not sides:
            leaves.add(heap, progress, link, row)
            continue
        leaf, fork = -signed(heap[link]), link - LOW
        if not has_room(heap, link, len(links)):
            fork, spare = spare, spare + FORK_WORDS
            heap[link], heap[fork] = fork, 0
        _split(heap, progress, leaf, rows, sides, (fork + LOW, add_test(heap, fork, slot, threshold)))


@kernel
def _rows(heap: np.ndarray, link: int, row: int) -> Five:
    held = heap[np.uint32(ROWS - heap[link]) :]
    return signed(held[0]), signed(held[1]), signed(held[2]), signed(held[3]), row


@kernel
def _split(heap: np.ndarray, progress: np.ndarray, leaf: int, rows: Five, sides: int, links: tuple[int, int]) -> None:
    """Share out a full leaf's rows, and the new one, between a low link and a high one."""
    heap[leaf + DEPTH] += 1
    both = leaf, leaves.new_leaf(heap, progress, signed(heap[leaf + DEPTH]))
    first_side = sides & 1  # the old leaf follows its first row
    heap[links[first_side]], heap[links[1 - first_side]] = -both[0], -both[1]
    if heap[leaf + EXAMPLES] > MOST_ROWS:  # then they are all copies of that row
        leaves.hold(heap, both[1], rows[MOST_ROWS])
        return
    heap[leaf + EXAMPLES] = 0
    for index in range(len(rows)):
        leaves.hold(heap, both[sides >> index & 1 ^ first_side], rows[index])
