"""The kernels of the random forest, and the heap that they work on.

The heap is one int32 array: a link to each tree's root, then a ring in which rows, forks and leaves are allocated one
after another. A tree refers only to what was allocated since it was planted, so it is replanted before the ring
comes round to that place, and nothing is ever freed. A link is 0 if empty, a fork's address, or minus a leaf's.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from streamml.compiled import kernel, prefetch
from streamml.stage import WHOLE_SET, Chunk

_SLOTS = 1 << 16  # features are folded into these, so that a fork reads its feature with one load
_LEAF_ROWS = 4  # a leaf splits when it gets more
_DEEPEST = 128
_CANDIDATES = 2

HEAD, _LEARNED, _CURSOR = range(3)  # progress: words allocated ever, rows learned, and the next free address
_SLOT, _THRESHOLD, _LOW, _HIGH, _FORK_WORDS = range(5)  # a fork
_FEATURES, _LABELS, _DIGEST, _ENTRIES = range(4)  # a row; then (slot, value) pairs by slot, then its labels
_EXAMPLES, _DEPTH, _CAPACITY, _SIZE, _ROWS = range(5)  # a leaf; then its first rows, then (label, count) pairs
_COUNTS = _ROWS + _LEAF_ROWS


def plant(trees: int, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An empty forest of `size` bytes: its heap, where in the ring each tree was planted, and its progress."""
    births, progress = np.zeros(trees, np.int64), np.array([0, 0, trees])
    return np.zeros((size - births.nbytes - progress.nbytes) // 4, np.int32), births, progress


def scratch(trees: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Working space for `rank`."""
    return np.zeros(_SLOTS, np.float32), np.zeros(_SLOTS // 64, np.uint64), np.zeros((2, trees), np.uint32)


@kernel
def rank(
    chunk: Chunk,
    scores: np.ndarray,
    heap: np.ndarray,
    births: np.ndarray,
    progress: np.ndarray,
    features: np.ndarray,
    present: np.ndarray,
    paths: np.ndarray,
    seed: int,
    reads_text: bool,
) -> None:
    """Score each row, then learn it if its whole label set is known."""
    links = paths[0]
    for row in range(len(chunk.lessons)):
        if chunk.has_text[row] and not reads_text:
            continue
        entries = range(chunk.starts[row], chunk.starts[row + 1])
        for entry in entries:
            slot, value = chunk.keys[entry] % _SLOTS, chunk.raw[entry]
            if value and (not features[slot] or value > features[slot]):
                features[slot] = value
                present[slot // 64] |= np.uint64(1) << np.uint64(slot % 64)

        _descend(heap, features, links, paths[1])
        _vote(heap, links, scores[0, row])
        labels = chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]]
        if chunk.lessons[row] == WHOLE_SET and _make_room(heap, births, progress, links, len(entries), len(labels)):
            stored = _store(heap, progress, features, present, labels)
            luck = _mix(_mix(seed) + progress[_LEARNED])
            for tree in range(len(links)):
                _learn(heap, progress, np.int64(links[tree]), stored, luck + tree)
            progress[_LEARNED] += 1

        for entry in entries:
            slot = chunk.keys[entry] % _SLOTS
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
            fork = np.uint32(heap[links[tree]])
            high = features[np.uint32(heap[fork + _SLOT])] > floats[fork + _THRESHOLD]
            links[tree] = link = np.uint32(fork + _LOW + high)
            prefetch(heap, abs(heap[link]))
            moving[np.uint32(count)] = tree
            count += heap[link] > 0


@kernel
def _vote(heap: np.ndarray, links: np.ndarray, scores: np.ndarray) -> None:
    voters = 0
    for link in links:
        voters += heap[link] != 0
        prefetch(heap, _COUNTS + 8 - heap[link])
    for link in links:
        leaf = -heap[link]
        if leaf:
            share = 1.0 / (voters * heap[leaf + _EXAMPLES])
            for pair in range(leaf + _COUNTS, leaf + _COUNTS + 2 * heap[leaf + _SIZE], 2):
                scores[heap[pair]] += share * heap[pair + 1]


@kernel
def _make_room(
    heap: np.ndarray, births: np.ndarray, progress: np.ndarray, links: np.ndarray, features: int, labels: int
) -> bool:
    """Clear enough of the ring for the most that learning a row can allocate; False if it would crowd out the rest."""
    trees = len(links)
    ring = len(heap) - trees
    need = _ENTRIES + 2 * min(features, _SLOTS) + labels + trees * (10 * _COUNTS + 12 * labels)
    if need > ring // 4:
        return False
    for link in links:
        if heap[link]:
            need += 12 * heap[_SIZE - heap[link]]  # capacities at most double, in the old leaf and in a new one
    if progress[_CURSOR] + need > len(heap):
        progress[HEAD] += len(heap) - progress[_CURSOR]
        progress[_CURSOR] = trees
    for tree in range(trees):
        life = ring - ring * tree // (2 * trees)  # lives differ, so that the trees are replanted at different times
        if births[tree] + life < progress[HEAD] + need:
            births[tree], heap[tree], links[tree] = progress[HEAD], 0, tree
    return True


@kernel
def _allocate(progress: np.ndarray, words: int) -> int:
    progress[HEAD] += words
    progress[_CURSOR] += words
    return progress[_CURSOR] - words


@kernel
def _store(
    heap: np.ndarray, progress: np.ndarray, features: np.ndarray, present: np.ndarray, labels: np.ndarray
) -> int:
    """Keep one copy of the current row for all trees. Reading its slots off a bitmap sorts them."""
    bits_of = features.view(np.int32)
    row = _allocate(progress, _ENTRIES)
    end, digest = row + _ENTRIES, 0
    for word in range(len(present)):
        bits = present[word]
        while bits:
            slot = 64 * word + np.int64(trailing_zeros(bits))
            bits &= bits - np.uint64(1)
            heap[end], heap[end + 1] = slot, bits_of[slot]
            digest += _mix((slot << 32) + bits_of[slot])
            end += 2
    for index in range(len(labels)):
        heap[end + index] = labels[index]
    heap[row + _FEATURES], heap[row + _LABELS], heap[row + _DIGEST] = (end - row - _ENTRIES) // 2, len(labels), digest
    _allocate(progress, end - row - _ENTRIES + len(labels))
    return row


@kernel
def _value(heap: np.ndarray, row: int, slot: int) -> float:
    """A stored row's feature. Slots are spread evenly, so the search starts close to it."""
    count = heap[row + _FEATURES]
    first = row + _ENTRIES
    last = first + 2 * (count - 1)
    entry = first + 2 * (slot * count // _SLOTS)
    if not count:
        return 0.0
    while entry < last and heap[entry] < slot:
        entry += 2
    while entry > first and heap[entry] > slot:
        entry -= 2
    return np.float64(np.int32(heap[entry + 1]).view(np.float32)) if heap[entry] == slot else 0.0


@kernel
def _learn(heap: np.ndarray, progress: np.ndarray, link: int, row: int, luck: int) -> None:
    leaf = -heap[link]
    if not leaf:
        heap[link] = -_new_leaf(heap, progress, 0, heap[row + _LABELS])
    elif heap[leaf + _EXAMPLES] >= _LEAF_ROWS and heap[leaf + _DEPTH] < _DEEPEST:
        link = _split(heap, progress, link, row, luck)
    _add(heap, progress, link, row)


@kernel
def _split(heap: np.ndarray, progress: np.ndarray, link: int, row: int, luck: int) -> int:
    """Put a fork in place of a full leaf, unless its rows all equal `row`. Returns the link that `row` now reaches."""
    leaf = -heap[link]
    rows = (
        np.int64(heap[leaf + _ROWS]),
        np.int64(heap[leaf + _ROWS + 1]),
        np.int64(heap[leaf + _ROWS + 2]),
        np.int64(heap[leaf + _ROWS + 3]),
        row,
    )
    slot, threshold, sides = _draw_test(heap, rows, luck)
    if not sides:
        return link

    # The old leaf follows its first row: any examples that it counted beyond its rows are copies of that one.
    fork = _allocate(progress, _FORK_WORDS)
    old_side = sides & 1
    old_link, new_link = fork + _LOW + old_side, fork + _HIGH - old_side
    heap[link], heap[fork + _SLOT], heap[fork + _THRESHOLD] = fork, slot, np.float32(threshold).view(np.int32)
    heap[leaf + _DEPTH] += 1
    heap[old_link], heap[new_link] = -leaf, -_new_leaf(heap, progress, heap[leaf + _DEPTH], heap[leaf + _SIZE])
    kept = 0
    for index in range(_LEAF_ROWS):
        if sides >> index & 1 == old_side:
            heap[leaf + _ROWS + kept] = rows[index]
            kept += 1
        else:
            _remove(heap, leaf, rows[index])
            _add(heap, progress, new_link, rows[index])
    return fork + _LOW + (sides >> _LEAF_ROWS)


@kernel
def _draw_test(heap: np.ndarray, rows: tuple[int, ...], luck: int) -> tuple[int, float, int]:
    """A random slot and threshold that part five rows, and a bit for each row that lies above; no bits if none can."""
    best, evenest, found = (0, 0.0, 0), 0, 0
    copies = 0
    for row in rows:
        copies += heap[row + _DIGEST] == heap[rows[0] + _DIGEST]
    if copies == len(rows):
        return best
    luck = _mix(luck)
    start = luck
    for turn in range(len(rows)):
        donor = rows[(start + turn) % len(rows)]
        count = heap[donor + _FEATURES]
        for step in range(count):
            slot = np.int64(heap[donor + _ENTRIES + 2 * (((start >> 8) + step) % count)])
            values = (
                _value(heap, rows[0], slot),
                _value(heap, rows[1], slot),
                _value(heap, rows[2], slot),
                _value(heap, rows[3], slot),
                _value(heap, rows[4], slot),
            )
            low, high = min(values), max(values)
            if low == high:
                continue
            luck = _mix(luck)
            threshold = np.float64(np.float32(low + (high - low) * (luck % 2**24) / 2**24))
            if not low <= threshold < high:
                threshold = low
            sides = above = 0
            for index in range(len(rows)):
                sides |= (values[index] > threshold) << index
                above += values[index] > threshold
            evenness = min(above, len(rows) - above)
            if evenness > evenest:
                best, evenest = (slot, threshold, sides), evenness
            found += 1
            if found == _CANDIDATES or evenest == len(rows) // 2:
                return best
    return best


@kernel
def _new_leaf(heap: np.ndarray, progress: np.ndarray, depth: int, capacity: int) -> int:
    leaf = _allocate(progress, _COUNTS + 2 * capacity)
    heap[leaf + _EXAMPLES], heap[leaf + _DEPTH], heap[leaf + _CAPACITY], heap[leaf + _SIZE] = 0, depth, capacity, 0
    return leaf


@kernel
def _add(heap: np.ndarray, progress: np.ndarray, link: int, row: int) -> None:
    """Count a row in a leaf, which moves to a larger place if its labels outgrow it."""
    leaf = -heap[link]
    if heap[leaf + _EXAMPLES] < _LEAF_ROWS:
        heap[leaf + _ROWS + heap[leaf + _EXAMPLES]] = row
    heap[leaf + _EXAMPLES] += 1
    for address in _labels(heap, row):
        label = heap[address]
        size, offset = heap[leaf + _SIZE], _find(heap, leaf, label)
        if offset == _COUNTS + 2 * size:
            if size == heap[leaf + _CAPACITY]:
                capacity = size + max(size, heap[row + _LABELS])
                moved = _allocate(progress, _COUNTS + 2 * capacity)
                for word in range(offset):
                    heap[moved + word] = heap[leaf + word]
                leaf, heap[link], heap[moved + _CAPACITY] = moved, -moved, capacity
            heap[leaf + offset], heap[leaf + offset + 1], heap[leaf + _SIZE] = label, 0, size + 1
        heap[leaf + offset + 1] += 1


@kernel
def _remove(heap: np.ndarray, leaf: int, row: int) -> None:
    heap[leaf + _EXAMPLES] -= 1
    for address in _labels(heap, row):
        pair = leaf + _find(heap, leaf, heap[address])
        heap[pair + 1] -= 1
        if not heap[pair + 1]:
            heap[leaf + _SIZE] -= 1
            last = leaf + _COUNTS + 2 * heap[leaf + _SIZE]
            heap[pair], heap[pair + 1] = heap[last], heap[last + 1]


@kernel
def _find(heap: np.ndarray, leaf: int, label: int) -> int:
    """The offset of a label's pair in a leaf, or else the offset just past its pairs."""
    offset, end = _COUNTS, _COUNTS + 2 * heap[leaf + _SIZE]
    while offset < end and heap[leaf + offset] != label:
        offset += 2
    return offset


@kernel
def _labels(heap: np.ndarray, row: int) -> range:
    """The addresses of a stored row's labels."""
    start = row + _ENTRIES + 2 * heap[row + _FEATURES]
    return range(start, start + heap[row + _LABELS])


@kernel
def _mix(number: int) -> int:
    """SplitMix64, as a non-negative integer."""
    bits = np.uint64(number) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ bits >> np.uint64(31)) >> np.uint64(2))
