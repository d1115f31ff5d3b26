"""A bounded pool of blocks, each owned by a 32-bit key, that makes room by forgetting the ones least used.

Blocks are appended to the pool. When it is full a sweep starts from the front, a little ahead of new blocks: it slides
down the blocks that were used lately and drops the rest, so there is never a pause to collect garbage. The index from
key to block is not state, since it follows from the pool.
"""

from typing import NamedTuple

import numpy as np

from streamml.kernels import memory
from streamml.kernels.jit import kernel, prefetch, signed
from streamml.kernels.simd import LANES, equal_bits, lowest_bit
from streamml.stages.contract import Arrays

# A block's header. Its payload follows, a multiple of four words long, and starts as zeros, as does FILL.
_KEY, SIZE, FILL, _USES = range(4)
HEADER = 4
SMALLEST = 8  # payload
SPARE = 0  # block 0 stands for none: it has no payload, and its key is a word that anyone may write
_FIRST = 4
_DEAD = -1  # in place of the uses
_MOST_USES = 3  # sweeps that a block outlives once it is no longer used
_ALIGNMENT = 2  # the index holds positions shifted by this
_BUCKET = LANES // 2  # slots of the index that fill a cache line, and are searched at once
_KEY_LANES, _POSITION_LANES = 0xAAAA, 0x5555
_INDEX_BYTES = 24  # for each block: at a load of one half, and half as much again while it grows

# The marks: blocks fill the pool up to _HEAD and, during a sweep, from _TAIL to _END. For each power of two, a chain
# from _FREE links the dead blocks of that size. The first chain links those of all other sizes.
_HEAD, _TAIL, _END, _BLOCKS, _FREE = range(5)
_LOW, _HALF = np.uint64(0xFFFFFFFF), np.uint64(32)


class WeightStore(NamedTuple):
    pool: np.ndarray  # int32
    cells: np.ndarray  # the same memory as float32, and a group of lanes that stay zero
    slots: np.ndarray  # uint64 index, probed from the start of a bucket: a key above its block's position, or 0
    marks: np.ndarray


class Blocks:
    """Owns a `Store`, and does for it what kernels cannot."""

    def __init__(self, budget: int) -> None:
        smallest = 4 * (HEADER + SMALLEST)
        self._most = min(budget // (smallest + _INDEX_BYTES), (1 << 33) // smallest)
        self.words = self._most * smallest // 4
        pool, slots = memory.table(self.words + LANES, dtype=np.int32), np.zeros(_BUCKET, np.uint64)
        self._store = WeightStore(pool[:-LANES], pool.view(np.float32), slots, np.zeros(_FREE + 32, np.int64))
        self._store.marks[_HEAD] = _FIRST
        self._vacancies = 0

    def store(self, new_keys: int) -> WeightStore:
        """The store, with room in its index for this many more keys."""
        self._vacancies -= new_keys
        if self._vacancies < 0:
            blocks, old = int(self._store.marks[_BLOCKS]), self._store.slots
            needed = 2 * min(blocks + new_keys, self._most)
            if needed > len(old):
                size = 2 * self._most if 2 * needed > self._most else 2 * needed
                self._store = self._store._replace(slots=memory.table(size + -size % _BUCKET, dtype=np.uint64))
                _reindex(self._store.slots, old)
            self._vacancies = len(self._store.slots) // 2 - blocks - new_keys
        return self._store

    def arrays(self) -> Arrays:
        pool, _, _, marks = self._store
        return {"swept": pool[: marks[_HEAD]], "unswept": pool[marks[_TAIL] : marks[_END]], "marks": marks}

    def reserve(self, arrays: Arrays) -> None:
        """Take the shape of stored arrays, which are then to be copied into `arrays()` and indexed."""
        self._store.marks[:] = arrays["marks"]

    def index(self) -> None:
        self._vacancies = 0
        _index_pool(self.store(1))


@kernel
def _home(slots: np.ndarray, key: np.uint64) -> np.uint64:
    return key * np.uint64(len(slots)) >> _HALF & ~np.uint64(_BUCKET - 1)


@kernel
def _next(slots: np.ndarray, slot: np.uint64) -> np.uint64:
    slot += np.uint64(1)
    return slot if slot < np.uint64(len(slots)) else np.uint64(0)


@kernel
def _slot(slots: np.ndarray, key: np.uint64) -> np.uint64:
    """The slot that holds a key, or the empty one that would."""
    bucket, halves = _home(slots, key), slots.view(np.uint32)
    while True:
        first = 2 * signed(bucket)
        bits = equal_bits(halves, first, key) & _KEY_LANES | equal_bits(halves, first, 0) & _POSITION_LANES
        if bits:
            return bucket + np.uint64(lowest_bit(bits) >> 1)
        bucket = _next(slots, bucket + np.uint64(_BUCKET - 1))


@kernel
def _index(slots: np.ndarray, pool: np.ndarray, block: int) -> None:
    key = np.uint64(np.uint32(pool[block + _KEY]))
    slots[_slot(slots, key)] = key << _HALF | np.uint64(block >> _ALIGNMENT)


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
def _reindex(slots: np.ndarray, old: np.ndarray) -> None:
    for entry in old:
        if entry != 0:
            slots[_slot(slots, entry >> _HALF)] = entry


@kernel
def _index_pool(store: WeightStore) -> None:
    for block, end in ((_FIRST, store.marks[_HEAD]), (store.marks[_TAIL], store.marks[_END])):
        while block < end:
            if store.pool[block + _USES] != _DEAD:
                _index(store.slots, store.pool, block)
            block += HEADER + store.pool[block + SIZE]


@kernel
def find(store: WeightStore, keys: np.ndarray, blocks: np.ndarray) -> None:
    """Put each key's block in `blocks`, or 0 where it has none."""
    slots = store.slots
    for key in keys:
        prefetch(slots, signed(_home(slots, np.uint64(key))))
    for entry in range(len(keys)):
        blocks[entry] = signed(slots[_slot(slots, np.uint64(keys[entry]))] & _LOW) << _ALIGNMENT
        prefetch(store.pool, blocks[entry])
        prefetch(store.pool, blocks[entry] + 16)


@kernel
def make_room(store: WeightStore, words: int) -> bool:
    """Make sure that blocks of this many words can be added. Return whether any block may have moved or gone."""
    pool, _, slots, marks = store
    swept = False
    while marks[_HEAD] + words > (marks[_TAIL] if marks[_TAIL] < marks[_END] else len(pool)):
        if marks[_TAIL] == marks[_END]:
            marks[_HEAD], marks[_TAIL], marks[_END] = _FIRST, _FIRST, marks[_HEAD]
            for chain in range(_FREE, len(marks)):
                marks[chain] = 0
        block, head, swept = marks[_TAIL], marks[_HEAD], True
        size = HEADER + pool[block + SIZE]
        marks[_TAIL] += size
        if pool[block + _USES] > 0:
            pool[block + _USES] -= 1
            if head < block:
                source, target = pool[block:], pool[head:]
                for word in range(size):
                    target[word] = source[word]
                _index(slots, pool, head)
            marks[_HEAD] += size
        elif pool[block + _USES] == 0:
            _unindex(slots, np.uint64(np.uint32(pool[block + _KEY])))
            marks[_BLOCKS] -= 1
    return swept


@kernel
def _chain(size: int) -> int:
    return _FREE + (lowest_bit(size) if size & (size - 1) == 0 else 0)


@kernel
def _reuse(pool: np.ndarray, marks: np.ndarray, size: int) -> int:
    """A dead block of this size, or the end of a larger one, or 0. Fresh memory is slow to touch for the first time."""
    chain, words = _chain(size), HEADER + size
    if chain != _FREE and marks[chain]:
        block = marks[chain]
        marks[chain] = pool[block + _KEY]
        return signed(block)
    block = marks[_FREE]
    if pool[block + SIZE] < words:
        return 0
    pool[block + SIZE] -= words
    if pool[block + SIZE] < words:
        marks[_FREE] = pool[block + _KEY]
    return signed(block + HEADER + pool[block + SIZE])


@kernel
def add(store: WeightStore, key: np.uint32, size: int, old: int) -> int:
    """Give a key a new block, in room that was made. Its `old` one, if any, stays readable until the next call."""
    pool, _, slots, marks = store
    new = _reuse(pool, marks, size)
    if not new:
        new = marks[_HEAD]
        marks[_HEAD] += HEADER + size
    payload = pool[new + HEADER :]
    for word in range(size):
        payload[word] = 0
    pool[new + _KEY], pool[new + SIZE], pool[new + FILL] = np.int32(key), size, 0
    pool[new + _USES] = pool[old + _USES] if old else 0
    _index(slots, pool, new)
    if not old:
        marks[_BLOCKS] += 1
        return new
    pool[old + _USES], old_size = _DEAD, pool[old + SIZE]
    if old < marks[_HEAD]:  # the sweep will take those ahead of it
        chain = _chain(old_size)
        pool[old + _KEY], marks[chain] = marks[chain], old
    return new


@kernel
def use(pool: np.ndarray, block: int) -> None:
    """Note that a block is worth keeping."""
    pool[np.uint64(block + _USES)] = min(pool[np.uint64(block + _USES)] + 1, _MOST_USES) * (block != 0)
