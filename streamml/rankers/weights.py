"""The weight store of the linear rankers: fast on common features, small on rare ones, and bounded.

Each feature owns one block of a pool. A block lists only the labels that the feature has been updated for, until
that is a good share of them, when it becomes a dense row. A weight has one or more planes (its value, its step size).

Blocks are appended to the pool. When it is full a sweep starts from the front, a little ahead of new blocks: it slides
down the blocks that were learned from lately and drops the rest. The index from key to block is not state, since it
follows from the pool.
"""

from typing import NamedTuple

import numpy as np

from streamml.compiled import allocating_kernel, kernel, prefetch
from streamml.errors import CapacityError
from streamml.stage import Arrays, RankerState
from streamml.vectors import LANES, add_scaled, equal_bits, lowest_bit

# A block: this header, then its labels unless it is dense, then each plane. All three are `capacity` long.
_KEY, _CAPACITY, _LISTED, _USES = range(4)
_HEADER = 4
_DENSE = -1  # in place of the number of labels listed
_DEAD = -1  # in place of the uses
_MOST_USES = 3  # sweeps that a block outlives once it is no longer learned from
_SMALLEST = 4
_ALIGNMENT = 2  # the index holds positions shifted by this
_DENSE_SHARE = 8  # a dense row is added up about this many times faster than a list
_ROW_SHARE = 4  # one row may take up the pool divided by this
_INDEX_BYTES = 16  # for each block, at a load of one half

# The marks: blocks fill pool[:_HEAD] and, during a sweep, pool[_TAIL:_END].
_HEAD, _TAIL, _END, _BLOCKS, _PLANES = range(5)
_NO_BIT = 64
GROUP = 16  # labels that are updated together
_LOW = np.uint64(0xFFFFFFFF)
_HALF = np.uint64(32)


class Store(NamedTuple):
    pool: np.ndarray  # int32
    cells: np.ndarray  # the same memory as float32
    slots: np.ndarray  # uint64 index with linear probing: a key above its block's position, or 0
    marks: np.ndarray


class LinearState(RankerState):
    """A ranker whose state is a weight store."""

    def __init__(self, budget: int, planes: int) -> None:
        smallest = 4 * (_HEADER + _SMALLEST * (planes + 1))
        self._most_blocks = min(budget // (smallest + _INDEX_BYTES), (1 << 34) // smallest)
        pool = np.zeros(self._most_blocks * smallest // 4 + LANES, np.int32)[:-LANES]  # untouched pages cost nothing
        marks = np.array([0, 0, 0, 0, planes])
        self._store = Store(pool, pool.view(np.float32), np.zeros(1 << 10, np.uint64), marks)
        self._vacancies = 0

    def store(self, new_features: int) -> Store:
        """The store, with room in its index for this many more features."""
        self._vacancies -= new_features
        if self._vacancies < 0:
            blocks = int(self._store.marks[_BLOCKS])
            needed = 2 * min(blocks + new_features, self._most_blocks)
            if needed > len(self._store.slots):
                old = self._store.slots
                self._store = self._store._replace(slots=np.zeros(min(2 * needed, 2 * self._most_blocks), np.uint64))
                _reindex(self._store, old)
            self._vacancies = len(self._store.slots) // 2 - blocks - new_features
        return self._store

    def check_room(self, labels: int) -> None:
        if 16 * _ROW_SHARE * labels * self._store.marks[_PLANES] > len(self._store.pool):
            raise CapacityError(f"the weights of {labels:,} labels do not fit the memory budget: raise --memory-mb")

    def weights(self, keys: np.ndarray, labels: int) -> np.ndarray:
        weights = np.zeros((len(keys), labels + LANES), np.float32)
        one, scratch = np.ones(1, np.float32), np.empty((3, 2), np.int64)
        for entry in range(len(keys)):
            add_up(self._store, keys[entry : entry + 1], one, weights[entry], scratch)
        return weights[:, :labels]

    def arrays(self) -> Arrays:
        pool, _, _, marks = self._store
        return {"swept": pool[: marks[_HEAD]], "unswept": pool[marks[_TAIL] : marks[_END]], "marks": marks}

    def restore(self, arrays: Arrays) -> None:
        self._store.marks[:] = arrays["marks"]
        for name, array in self.arrays().items():
            array[:] = arrays[name]
        _index_pool(self.store(1))


@kernel
def _home(slots: np.ndarray, key: np.uint64) -> np.uint64:
    return key * np.uint64(len(slots)) >> _HALF


@kernel
def _next(slots: np.ndarray, slot: np.uint64) -> np.uint64:
    slot += np.uint64(1)
    return slot if slot < np.uint64(len(slots)) else np.uint64(0)


@kernel
def _slot(slots: np.ndarray, key: np.uint64) -> np.uint64:
    """The slot that holds a key, or the empty one that would."""
    slot = _home(slots, key)
    while slots[slot] != 0 and slots[slot] >> _HALF != key:
        slot = _next(slots, slot)
    return slot


@kernel
def _find(slots: np.ndarray, key: np.uint64) -> int:
    entry = slots[_slot(slots, key)]
    return np.int64(entry & _LOW) << _ALIGNMENT if entry != 0 else -1


@kernel
def _index(store: Store, block: int) -> None:
    key = np.uint64(np.uint32(store.pool[block + _KEY]))
    store.slots[_slot(store.slots, key)] = key << _HALF | np.uint64(block >> _ALIGNMENT)


@kernel
def _unindex(slots: np.ndarray, key: np.uint64) -> None:
    slot = _slot(slots, key)
    slots[slot] = 0
    slot = _next(slots, slot)
    while slots[slot] != 0:  # the entries behind it may have probed past it
        entry, slots[slot] = slots[slot], 0
        slots[_slot(slots, entry >> _HALF)] = entry
        slot = _next(slots, slot)


@kernel
def _reindex(store: Store, old: np.ndarray) -> None:
    for entry in old:
        if entry != 0:
            store.slots[_slot(store.slots, entry >> _HALF)] = entry


@kernel
def _size(store: Store, block: int) -> int:
    return _HEADER + store.pool[block + _CAPACITY] * (store.marks[_PLANES] + (store.pool[block + _LISTED] != _DENSE))


@kernel
def _index_pool(store: Store) -> None:
    for block, end in ((0, store.marks[_HEAD]), (store.marks[_TAIL], store.marks[_END])):
        while block < end:
            if store.pool[block + _USES] != _DEAD:
                _index(store, block)
            block += _size(store, block)


@kernel
def _sweep(store: Store, size: int) -> bool:
    """Free `size` words at the head. Return whether that took any sweeping."""
    pool, marks, swept = store.pool, store.marks, False
    while marks[_HEAD] + size > (marks[_TAIL] if marks[_TAIL] < marks[_END] else len(pool)):
        if marks[_TAIL] == marks[_END]:
            marks[_HEAD], marks[_TAIL], marks[_END] = 0, 0, marks[_HEAD]
        block, head = marks[_TAIL], marks[_HEAD]
        words = _size(store, block)
        marks[_TAIL] += words
        swept = True
        if pool[block + _USES] > 0:
            pool[block + _USES] -= 1
            if head < block:
                for word in range(words):
                    pool[head + word] = pool[block + word]
                _index(store, head)
            marks[_HEAD] += words
        elif pool[block + _USES] == 0:
            _unindex(store.slots, np.uint64(np.uint32(pool[block + _KEY])))
            marks[_BLOCKS] -= 1
    return swept


@kernel
def _dense_capacity(labels: int) -> int:
    return (labels + labels // 16 + LANES - 1) // LANES * LANES


@kernel
def _move(store: Store, key: np.uint64, old: int, listed: int, labels: int) -> int:
    """Give a feature a new block with room for `listed` of the labels, or for all of them."""
    pool, planes = store.pool, store.marks[_PLANES]
    capacity = _SMALLEST
    while capacity < listed:
        capacity *= 2
    dense = capacity * _DENSE_SHARE > labels and (capacity > 2 * _SMALLEST or labels <= LANES)
    if dense:
        capacity = _dense_capacity(labels)
    first = _HEADER if dense else _HEADER + capacity
    new, size = store.marks[_HEAD], first + capacity * planes
    store.marks[_HEAD] += size
    block = pool[new : new + size]
    if store.marks[_END] > 0:  # until the first sweep, the pool is still zero
        for word in range(size):
            block[word] = 0
    block[_KEY], block[_CAPACITY], block[_LISTED] = key, capacity, _DENSE if dense else 0
    if old < 0:
        store.marks[_BLOCKS] += 1
    else:
        old_capacity, was_dense = pool[old + _CAPACITY], pool[old + _LISTED] == _DENSE
        old_first = old + _HEADER + (0 if was_dense else old_capacity)
        for place in range(old_capacity if was_dense else pool[old + _LISTED]):
            label = place if was_dense else pool[old + _HEADER + place]
            if not dense:
                block[_HEADER + place] = label
                block[_LISTED] += 1
            for plane in range(planes):
                weight = pool[old_first + plane * old_capacity + place]
                block[first + plane * capacity + (label if dense else place)] = weight
        block[_USES], pool[old + _USES] = pool[old + _USES], _DEAD
    _index(store, new)
    return new


@kernel
def add_up(store: Store, keys: np.ndarray, values: np.ndarray, totals: np.ndarray, scratch: np.ndarray) -> None:
    """Add a row's features, times their weights, to `totals`, which has whole lanes for all labels.

    `scratch` is int64[3, more than the keys]. `locate` takes it as this leaves it.
    """
    pool, cells, slots, _ = store
    blocks, rows, lists = scratch[0], scratch[1], scratch[2]
    for key in keys:
        prefetch(slots, np.int64(_home(slots, np.uint64(key))))
    for entry in range(len(keys)):
        blocks[entry] = _find(slots, np.uint64(keys[entry]))
        prefetch(pool, blocks[entry])
        prefetch(pool, blocks[entry] + 16)
    row_count = list_count = np.uint64(0)
    for entry in range(len(keys)):  # sorted by kind without a branch, since the kinds come in no order
        found, dense = blocks[entry] >= 0, pool[np.uint64(max(blocks[entry], 0) + _LISTED)] == _DENSE
        rows[row_count] = lists[list_count] = entry
        row_count += np.uint64(found & dense)
        list_count += np.uint64(found & ~dense)
    for entry in lists[:list_count]:
        block, value = pool[blocks[entry] :], values[entry]
        weights = cells[blocks[entry] + _HEADER + block[_CAPACITY] :]
        for place in range(block[_LISTED]):
            totals[np.uint32(block[_HEADER + place])] += value * weights[place]
    for entry in rows[:row_count]:
        start, value = blocks[entry] + _HEADER, values[entry]
        for label in range(0, min(pool[blocks[entry] + _CAPACITY], len(totals) // LANES * LANES), LANES):
            add_scaled(totals, label, cells, start + label, value)


@kernel
def _find_places(pool: np.ndarray, start: int, wanted: np.ndarray, places: np.ndarray) -> int:
    """Find the wanted labels' cells in a block, listing those that are new. Return the room needed if it has less."""
    block = pool[start:]
    capacity, listed = block[_CAPACITY], np.int64(block[_LISTED])
    if listed == _DENSE:
        for index in range(len(wanted)):
            places[index] = start + _HEADER + wanted[index]
        return 0 if wanted[len(wanted) - 1] < capacity else wanted[len(wanted) - 1] + 1
    needed = listed
    for index in range(len(wanted)):
        place = lowest_bit(equal_bits(block, _HEADER, wanted[index]))
        for passed in range(LANES, listed, LANES):
            if place < _NO_BIT + passed - LANES:
                break
            place = passed + lowest_bit(equal_bits(block, _HEADER + passed, wanted[index]))
        new = place >= listed
        places[index] = start + _HEADER + capacity + (needed if new else place)
        needed += new
    if needed > capacity:
        return needed
    for index in range(len(wanted)):
        pool[np.uint64(places[index] - capacity)] = wanted[index]
    block[_LISTED] = needed
    return 0


@kernel
def locate(
    store: Store, keys: np.ndarray, wanted: np.ndarray, labels: int, scratch: np.ndarray, places: np.ndarray
) -> int:
    """Put in `places[entry, i]` the cell of each feature's weight for label `wanted[i]`, making those that are missing.

    `wanted` rises, and `scratch` comes from `add_up`. Afterwards `scratch[1, entry]` is the distance between a weight's
    planes. Returns how many features have places: all, unless this row alone would crowd out the others.
    """
    pool, marks, blocks = store.pool, store.marks, scratch[0]
    largest = _HEADER + max(_dense_capacity(labels), LANES) * (marks[_PLANES] + 1)
    room = min(len(keys) * largest, len(pool) // _ROW_SHARE)
    if _sweep(store, room):
        for entry in range(len(keys)):
            blocks[entry] = _find(store.slots, np.uint64(keys[entry]))
    limit = marks[_HEAD] + room - largest
    for entry in range(len(keys)):
        block = blocks[entry]
        needed = _find_places(pool, block, wanted, places[entry]) if block >= 0 else len(wanted)
        if needed:
            if marks[_HEAD] > limit:
                return entry
            blocks[entry] = _move(store, np.uint64(keys[entry]), block, needed, labels)
            _find_places(pool, blocks[entry], wanted, places[entry])
        if block >= 0:
            pool[blocks[entry] + _USES] = min(pool[blocks[entry] + _USES] + 1, _MOST_USES)
        scratch[1, entry] = pool[blocks[entry] + _CAPACITY]
    return len(keys)


@kernel
def step(
    store: Store,
    keys: np.ndarray,
    values: np.ndarray,
    steps: np.ndarray,
    scratch: np.ndarray,
    wanted: np.ndarray,
    places: np.ndarray,
) -> None:
    """Add a row, times each label's step, to the labels' weights. `wanted` and `places` are as wide as a group."""
    label = 0
    while label < len(steps):
        count = 0
        while label < len(steps) and count < len(wanted):
            wanted[count] = label
            count += steps[label] != 0
            label += 1
        for entry in range(locate(store, keys, wanted[:count], len(steps), scratch, places) if count else 0):
            for index in range(count):
                store.cells[np.uint64(places[entry, index])] += steps[np.uint32(wanted[index])] * values[entry]


@allocating_kernel
def workspace(starts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `scratch`, and a group's `wanted` and `places`, for the longest row of a chunk and one more feature."""
    longest = 0
    for row in range(len(starts) - 1):
        longest = max(longest, starts[row + 1] - starts[row])
    return np.empty((3, longest + 2), np.int64), np.empty(GROUP, np.int32), np.empty((longest + 1, GROUP), np.int64)
