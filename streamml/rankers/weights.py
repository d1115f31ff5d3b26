"""The weight store of the linear rankers: fast on common features, small on rare ones, and bounded.

Each feature owns one block of a pool. A block lists only the labels that the feature has been updated for, until
that is a good share of them, when it becomes a dense row. A weight has one or more planes (its value, its step size).

Blocks are appended to the pool. When it is full a sweep starts from the front, a little ahead of new blocks: it slides
down the blocks that were learned from lately and drops the rest. The index from key to block is not state, since it
follows from the pool.
"""

from typing import NamedTuple

import numpy as np

from streamml.compiled import kernel, prefetch
from streamml.errors import CapacityError
from streamml.stage import Arrays, RankerState

# A block: this header, then its labels unless it is dense, then each plane. All three are `capacity` long.
_KEY, _CAPACITY, _LISTED, _USES = range(4)
_HEADER = 4
_DENSE = -1  # in place of the number of labels listed
_DEAD = -1  # in place of the uses
_MOST_USES = 3  # sweeps that a block outlives once it is no longer learned from
_SMALLEST = 4
_ALIGNMENT = 2  # the index holds positions shifted by this
_DENSE_SHARE = 8  # a dense row is added up about this many times faster than a list
_INDEX_BYTES = 16  # for each block, at a load of one half

# The marks: blocks fill pool[:_HEAD] and, during a sweep, pool[_TAIL:_END].
_HEAD, _TAIL, _END, _BLOCKS, _PLANES = range(5)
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
        pool = np.zeros(self._most_blocks * smallest // 4, np.int32)  # untouched pages cost nothing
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
        if 64 * labels * self._store.marks[_PLANES] > len(self._store.pool):
            raise CapacityError(f"the weights of {labels:,} labels do not fit the memory budget: raise --memory-mb")

    def weights(self, keys: np.ndarray, labels: int) -> np.ndarray:
        weights = np.zeros((len(keys), 1, labels), np.float32)
        one, blocks = np.ones(1, np.float32), np.empty(1, np.int64)
        for entry in range(len(keys)):
            add_up(self._store, keys[entry : entry + 1], one, blocks, weights[entry : entry + 1], 0)
        return weights[:, 0]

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
def _sweep(store: Store, size: int) -> None:
    """Free `size` words at the head."""
    pool, marks = store.pool, store.marks
    while marks[_HEAD] + size > (marks[_TAIL] if marks[_TAIL] < marks[_END] else len(pool)):
        if marks[_TAIL] == marks[_END]:
            marks[_HEAD], marks[_TAIL], marks[_END] = 0, 0, marks[_HEAD]
        block, head = marks[_TAIL], marks[_HEAD]
        words = _size(store, block)
        marks[_TAIL] += words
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


@kernel
def _grow(store: Store, key: np.uint64, listed: int, labels: int, dense: bool) -> int:
    """Move a feature to a new block that holds `listed` of the labels, or all of them."""
    pool, planes = store.pool, store.marks[_PLANES]
    capacity = _SMALLEST
    while capacity < listed:
        capacity *= 2
    if dense or (capacity > _SMALLEST and capacity * _DENSE_SHARE > labels):
        dense, capacity = True, (labels + labels // 8 + 15) // 16 * 16
    first = _HEADER if dense else _HEADER + capacity
    size = first + capacity * planes
    _sweep(store, size)
    old, new = _find(store.slots, key), store.marks[_HEAD]
    store.marks[_HEAD] += size
    block = pool[new : new + size]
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
def add_up(
    store: Store, keys: np.ndarray, values: np.ndarray, blocks: np.ndarray, scores: np.ndarray, row: int
) -> None:
    """Add a row's features, times each of the first planes of their weights, to `scores[plane, row]`."""
    pool, cells, slots, _ = store
    for key in keys:
        prefetch(slots, np.int64(_home(slots, np.uint64(key))))
    for entry in range(len(keys)):
        blocks[entry] = _find(slots, np.uint64(keys[entry]))
        prefetch(pool, blocks[entry])
        prefetch(pool, blocks[entry] + 16)
    for entry in range(len(keys)):
        block, value = blocks[entry], values[entry]
        if block < 0:
            continue
        capacity, listed = pool[block + _CAPACITY], pool[block + _LISTED]
        for plane in range(len(scores)):
            totals = scores[plane, row]
            if listed == _DENSE:
                weights = cells[block + _HEADER + plane * capacity :]
                for label in range(min(capacity, len(totals))):
                    totals[label] += value * weights[label]
            else:
                labels, weights = pool[block + _HEADER :], cells[block + _HEADER + (plane + 1) * capacity :]
                for place in range(listed):
                    totals[np.uint32(labels[place])] += value * weights[place]


@kernel
def locate(store: Store, key: np.uint32, wanted: np.ndarray, labels: int, places: np.ndarray) -> int:
    """Put in `places` the cells of a feature's weights for the wanted labels, making any that are missing.

    Returns the distance between a weight's planes. The places hold until the next call.
    """
    pool = store.pool
    block = _find(store.slots, np.uint64(key))
    if block < 0:
        block = _grow(store, np.uint64(key), len(wanted), labels, False)
    else:
        pool[block + _USES] = min(pool[block + _USES] + 1, _MOST_USES)
    done = 0
    while done < len(wanted):
        label, capacity, listed = wanted[done], pool[block + _CAPACITY], pool[block + _LISTED]
        place = label
        if listed != _DENSE:
            place = 0
            while place < listed and pool[block + _HEADER + place] != label:
                place += 1
        if place >= capacity:
            block, done = _grow(store, np.uint64(key), listed + 1, labels, listed == _DENSE), 0
            continue
        if place == listed:
            pool[block + _HEADER + place] = label
            pool[block + _LISTED] += 1
        places[done] = block + _HEADER + place + (0 if listed == _DENSE else capacity)
        done += 1
    return pool[block + _CAPACITY]


@kernel
def step(
    store: Store, keys: np.ndarray, values: np.ndarray, steps: np.ndarray, wanted: np.ndarray, places: np.ndarray
) -> None:
    """Add a row, times each label's step, to the labels' weights. `wanted` and `places` are scratch."""
    moved = 0
    for label in range(len(steps)):
        if steps[label] != 0:
            wanted[moved] = label
            moved += 1
    for entry in range(len(keys) if moved else 0):
        locate(store, keys[entry], wanted[:moved], len(steps), places)
        for place in range(moved):
            store.cells[np.uint64(places[place])] += steps[np.uint32(wanted[place])] * values[entry]
