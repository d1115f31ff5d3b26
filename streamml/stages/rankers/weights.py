"""The weights of the linear rankers: fast on common features, small on rare ones, and bounded.

Each feature owns one block. It lists only the labels that the feature has weights for, then those weights, until that
is a good share of all labels, when it becomes a dense row.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from streamml.errors import CapacityError
from streamml.kernels import memory, simd
from streamml.kernels.jit import direct, kernel, prefetch, signed
from streamml.kernels.simd import LANES, count_bits, equal_bits, lowest_bit
from streamml.stages.contract import Arrays, Chunk, RankerState
from streamml.stages.rankers.blocks import (
    FILL,
    HEADER,
    SIZE,
    SMALLEST,
    SPARE,
    Blocks,
    WeightStore,
    add,
    find,
    make_room,
    use,
)

GROUP = 32  # labels that are updated together
_DENSE = -1  # in place of the number of labels listed
_DENSE_SHARE = 4
_TOGETHER, _AHEAD = 4, 8  # dense rows that are added up in one pass, and how far ahead blocks are being loaded
_PRUNE_ABOVE, _LONGEST_PRUNED = 2048, 128  # labels
_MAGNITUDE = 0x7FFFFFFF  # of a float's bits
_GROUP_SHARE = 4  # one group's new weights may take up the pool divided by this
_ROW_SHARE, _MOST_ROW_WORDS = 16, 1 << 22  # and one row's about the pool divided by this, or so many words


class Work(NamedTuple):
    """Scratch for one row. `load`, `add_up` and `locate` each read what the one before left here."""

    keys: np.ndarray
    values: np.ndarray
    blocks: np.ndarray
    kinds: np.ndarray  # the entries whose blocks are lists, and those whose blocks are dense
    sizes: np.ndarray  # of each entry's dense row, or 0
    places: np.ndarray
    wanted: np.ndarray  # labels to update
    steps: np.ndarray  # by label

    @classmethod
    def with_room(cls, features: int, labels: int) -> Self:
        features += _AHEAD + _TOGETHER
        features |= LANES + 1  # a power of two would make the rows of `places` evict each other from the cache
        return cls(
            np.empty(features, np.uint32),
            np.empty(features, np.float32),
            np.empty(features, np.int64),
            np.empty((2, features), np.uint64),
            np.empty(features, np.int32),
            memory.reserve(GROUP, features, dtype=np.uint32),
            np.empty(labels + 1, np.int32),
            np.zeros(labels, np.float32),
        )


class LinearState(RankerState):
    """A ranker whose state is its weights."""

    def __init__(self, budget: int) -> None:
        self._blocks = Blocks(budget)
        self.most_labels = self._blocks.words // (16 * _GROUP_SHARE)
        self._features = self._width = -1

    def prepare(self, chunk: Chunk, scores: np.ndarray, extra: int = 1, copies: int = 1) -> tuple[WeightStore, Work]:
        """Make room for a chunk whose features, with some `extra` for each row, may each get so many blocks."""
        features, width = chunk.starts.item(-1) + extra * len(chunk.label_kinds), scores.shape[2]
        if features > self._features or width > self._width:
            self._features, self._width = max(features + features // 4, self._features), width
            self._work = Work.with_room(self._features, width)
            self.reserve(self._features, width)
        return self._blocks.store(copies * features), self._work

    def reserve(self, features: int, labels: int) -> None:
        """Make the ranker's own scratch anew, for rows with up to so many features and labels."""

    def check_room(self, labels: int) -> None:
        if labels > self.most_labels:
            raise CapacityError(f"the weights of {labels:,} labels do not fit the memory budget: raise --memory-mb")

    def add_weights(self, chunk: Chunk, labels: np.ndarray, weights: np.ndarray, salt: int = 0) -> bool:
        _read(self._blocks.store(0), self._work, chunk, salt, labels, weights)
        return True

    def arrays(self) -> Arrays:
        return self._blocks.arrays()

    def restore(self, arrays: Arrays) -> None:
        self._blocks.reserve(arrays)
        super().restore(arrays)
        self._blocks.index()


@kernel
def load(keys: np.ndarray, values: np.ndarray, bias: float, salt: int, work: Work) -> int:
    """Take up a row, and a constant feature unless `bias` is zero. Each salt has its own weights. Return the length."""
    for entry in range(len(keys)):
        work.keys[entry], work.values[entry] = keys[entry] ^ salt, values[entry]
    work.keys[len(keys)], work.values[len(keys)] = salt, bias  # no feature has the key 0
    return len(keys) + (bias != 0)


@kernel
def _sort_by_kind(pool: np.ndarray, work: Work, length: int) -> tuple[int, int]:
    """Fill `work.kinds` without a branch, since the kinds come in no order. Return how many there are of each."""
    lists = rows = np.uint64(0)
    for entry in range(length):
        dense = np.uint64(pool[np.uint64(work.blocks[entry] + FILL)] == _DENSE)
        work.kinds[0, lists] = work.kinds[1, rows] = entry
        lists, rows = lists + np.uint64(1) - dense, rows + dense
    return signed(lists), signed(rows)


@kernel
def add_up(store: WeightStore, work: Work, length: int, totals: np.ndarray) -> None:
    """Add the loaded features, times their weights, to `totals`, which has whole lanes for all labels."""
    pool, cells, blocks, width = store.pool, store.cells, work.blocks, len(totals) // LANES * LANES
    find(store, work.keys[:length], blocks)
    lists, rows = _sort_by_kind(pool, work, length)
    for index in range(lists):
        block, value = blocks[work.kinds[0, index]], work.values[work.kinds[0, index]]
        later = blocks[work.kinds[0, min(index + _AHEAD, lists - 1)]]
        for word in range(2 * LANES, HEADER + pool[np.uint64(later + SIZE)], LANES):
            prefetch(pool, later + word)
        labels, weights = np.uint64(block + HEADER), np.uint64(block + HEADER + (pool[np.uint64(block + SIZE)] >> 1))
        for place in range(np.uint64(pool[np.uint64(block + FILL)])):
            totals[np.uint32(pool[labels + place])] += value * cells[weights + place]
    blocks[length], work.values[length] = SPARE, 0  # an entry that adds nothing, to fill up the last pass
    for index in range(rows, rows + _AHEAD + _TOGETHER):
        work.kinds[1, index] = length
    for index in range(0, rows, _TOGETHER):
        one, two = _dense_row(pool, work, index), _dense_row(pool, work, index + 1)
        three, four = _dense_row(pool, work, index + 2), _dense_row(pool, work, index + 3)
        for label in range(0, min(max(one[1], two[1], three[1], four[1]), width), LANES):
            for later in range(_TOGETHER):
                prefetch(pool, blocks[work.kinds[1, np.uint64(index + _AHEAD + later)]] + 2 * LANES + label)
            sums = simd.load(totals, label, LANES) + _terms(cells, one, label) + _terms(cells, two, label)
            simd.store(totals, label, LANES, sums + _terms(cells, three, label) + _terms(cells, four, label))


@kernel
def _dense_row(pool: np.ndarray, work: Work, index: int) -> tuple[int, int, np.float32]:
    """Where the weights of one of the dense features start, how many they are, and the feature's value."""
    entry = work.kinds[1, index]
    block, size, _ = _header(pool, work.blocks[entry])
    return block + HEADER, size, work.values[entry]


@kernel
def _terms(cells: np.ndarray, row: tuple[int, int, np.float32], label: int) -> Any:
    """What a dense row adds to sixteen labels. Past its end it reads zeros, since no branch could foresee that."""
    start, size, value = row
    return simd.load(cells, start + label if label < size else len(cells) - LANES, LANES) * value


@kernel
def score_row(store: WeightStore, work: Work, chunk: Chunk, row: int, bias: float, totals: np.ndarray) -> int:
    """Load a chunk's row as it is, and add it up. Return its length."""
    start, end = chunk.starts[row], chunk.starts[row + 1]
    length = load(chunk.keys[start:end], chunk.values[start:end], bias, 0, work)
    add_up(store, work, length, totals)
    return length


@kernel
def _dense_size(labels: int, outgrown: bool) -> int:
    """A row that the labels have outgrown gets more to spare, since each move leaves a dead block behind."""
    return (labels + labels // (6 if outgrown else 16) + LANES - 1) // LANES * LANES


@kernel
def _move(store: WeightStore, key: np.uint32, old: int, listed: int, labels: int, pruned: bool) -> int:
    """Give a feature a new block with room for `listed` of the labels, or for all of them."""
    pool, size = store.pool, SMALLEST
    while size < 2 * (min(listed, _LONGEST_PRUNED) if pruned else listed):
        size *= 2
    dense = not pruned and size * _DENSE_SHARE > labels and (size > SMALLEST or labels <= LANES)
    new = add(store, key, _dense_size(labels, pool[old + FILL] == _DENSE) if dense else size, old)
    source, target, old_size, count = pool[old + HEADER :], pool[new + HEADER :], pool[old + SIZE], pool[old + FILL]
    pool[new + FILL] = _DENSE if dense else max(count, 0)
    for label in range(old_size if count == _DENSE else 0):
        if dense:
            target[label] = source[label]
        elif source[label]:
            _append(pool, new, label, signed(source[label]))
    for place in range(count):
        if dense:
            target[source[place]] = source[old_size // 2 + place]
        else:
            target[place], target[size // 2 + place] = source[place], source[old_size // 2 + place]
    return new


@kernel
def _append(pool: np.ndarray, block: int, label: int, cell: int) -> int:
    """Put a weight in a list, and return where. In a full one it takes the place of the smallest among a few."""
    capacity, place = pool[block + SIZE] >> 1, pool[block + FILL]
    labels, weights = pool[block + HEADER :], pool[block + HEADER + capacity :]
    if place < capacity:
        pool[block + FILL] += 1
    else:
        first, least = label * LANES & capacity - 1, _MAGNITUDE * LANES
        for lane in range(LANES):
            least = min(least, (weights[np.uint64(first + lane)] & _MAGNITUDE) * LANES + lane)
        place = first + least % LANES
    labels[place], weights[place] = label, cell
    return block + HEADER + capacity + place


@kernel
def _header(pool: np.ndarray, block: int) -> tuple[int, int, int]:
    return block, pool[np.uint64(block + SIZE)], pool[np.uint64(block + FILL)]


@kernel
def _listed_cell(pool: np.ndarray, block: int, size: int, listed: int, label: int) -> int:
    """The whole list is searched, since no branch could foresee where the label is."""
    place = lowest_bit(equal_bits(pool, block + HEADER, label))
    place = place if place < LANES else listed
    for passed in range(0, listed if listed > LANES else 0, 4 * LANES):
        bits = 0
        for lane in range(0, 4 * LANES, LANES):  # with its weights, such a list is at least this long
            bits |= equal_bits(pool, block + HEADER + passed + lane, label) << lane
        place = min(place, passed + lowest_bit(bits) if bits else listed)
    return block + HEADER + (size >> 1) + place if place < listed else SPARE


@kernel
def _dense_cell(block: int, size: int, label: int) -> int:
    return block + HEADER + label if label < size else SPARE


@direct
@kernel
def _read(store: WeightStore, work: Work, chunk: Chunk, salt: int, labels: np.ndarray, weights: np.ndarray) -> None:
    for row in range(len(labels)):
        start, end = chunk.starts[row], chunk.starts[row + 1]
        length = load(chunk.keys[start:end], chunk.values[start:end], 0.0, salt, work)
        find(store, work.keys[:length], work.blocks)
        lists, rows = _sort_by_kind(store.pool, work, length)
        for slot in range(labels.shape[1]):
            label, own = labels[row, slot], weights[slot, start:end]
            if label < 0:
                continue
            for entry in work.kinds[0, :lists]:
                block, size, listed = _header(store.pool, work.blocks[entry])
                own[entry] += store.cells[_listed_cell(store.pool, block, size, listed, label)]
            for entry in work.kinds[1, :rows]:
                block, size, _ = _header(store.pool, work.blocks[entry])
                own[entry] += store.cells[_dense_cell(block, size, label)]


@kernel
def _place(pool: np.ndarray, work: Work, entry: int, wanted: np.ndarray) -> int:
    """Fill one entry's places. Return a bit for each label that it has no weight for."""
    (block, size, listed), missing = _header(pool, work.blocks[entry]), 0
    for index in range(len(wanted)):
        label = wanted[index]
        cell = _dense_cell(block, size, label) if listed == _DENSE else _listed_cell(pool, block, size, listed, label)
        work.places[index, entry] = cell
        missing |= signed(cell == SPARE) << index
    return missing


@kernel
def _enlist(store: WeightStore, work: Work, entry: int, wanted: np.ndarray, new: int, labels: int, pruned: bool) -> int:
    """Give a feature that is not dense a weight for each label with a bit in `new`. Return the words that this took."""
    block, size, listed = _header(store.pool, work.blocks[entry])
    needed, taken = listed + count_bits(new), 0
    if needed > size >> 1 and not (pruned and size >> 1 >= _LONGEST_PRUNED):
        block = work.blocks[entry] = _move(store, work.keys[entry], block, needed, labels, pruned)
        taken = HEADER + store.pool[block + SIZE]
        new &= _place(store.pool, work, entry, wanted)
    while new:
        cell = _append(store.pool, block, signed(wanted[lowest_bit(new)]), signed(0))
        for index in range(len(wanted) if needed > _LONGEST_PRUNED else 0):  # it may have displaced one of them
            if work.places[index, entry] == cell:
                work.places[index, entry] = SPARE
        work.places[lowest_bit(new), entry] = cell
        new &= new - 1
    return taken


@kernel
def affordable(store: WeightStore, length: int, labels: int) -> int:
    """How many of a row's features may learn about so many labels, so that no row takes much of the pool or of time."""
    words = min(len(store.pool) // _ROW_SHARE, _MOST_ROW_WORDS)
    return min(length, max(words // (HEADER + SMALLEST + 2 * labels), 1))


@kernel
def locate(
    store: WeightStore, work: Work, length: int, wanted: np.ndarray, required: int, labels: int, lossy: bool
) -> None:
    """Put in `work.places[i, entry]` the cell of each loaded feature's weight for label `wanted[i]`; `wanted` rises.

    A missing weight is made if bit i of `required` is set, unless this row alone would crowd out the others. Any that
    is still missing has the SPARE cell for its place, which must be left at zero.

    With `lossy`, once the labels are very many a feature keeps only its largest weights, so the cost stops growing.
    """
    pool, blocks, last, pruned = store.pool, work.blocks, wanted[-1], lossy and labels > _PRUNE_ABOVE
    largest = HEADER + (2 * _LONGEST_PRUNED if pruned else _dense_size(labels, True))
    room = min(3 * length * largest, len(pool) // _GROUP_SHARE)
    if make_room(store, room):
        find(store, work.keys[:length], blocks)
    lists, sizes = np.uint64(0), work.sizes
    for entry in range(length):
        block, size, listed = _header(pool, blocks[entry])
        use(pool, block)
        if (listed == _DENSE) & (pruned | (size <= last)) & (room >= largest):
            blocks[entry] = _move(store, work.keys[entry], block, labels, labels, pruned)
            block, size, listed = _header(pool, blocks[entry])
            room -= largest
        work.kinds[0, lists], sizes[entry] = entry, size * (listed == _DENSE)
        lists += np.uint64(listed != _DENSE)
    for index in range(len(wanted)):
        label, places = wanted[index], work.places[index]
        for entry in range(length):
            places[entry] = _dense_cell(blocks[entry], sizes[entry], label)
    for entry in work.kinds[0, : signed(lists)]:
        new = _place(pool, work, entry, wanted) & required
        if new and room >= largest:
            room -= _enlist(store, work, entry, wanted, new, labels, pruned)


@kernel
def step(store: WeightStore, work: Work, length: int, steps: np.ndarray) -> None:
    """Add the loaded row, times each label's step, to the labels' weights."""
    count = 0
    for label in range(len(steps)):
        work.wanted[count] = label
        count += steps[label] != 0
    length = affordable(store, length, count)
    for done in range(0, count, GROUP):
        group = work.wanted[done : min(done + GROUP, count)]
        locate(store, work, length, group, -1, len(steps), False)
        for index in range(len(group)):
            size = steps[group[index]]
            for entry in range(length):
                store.cells[work.places[index, entry]] += size * work.values[entry]
    store.cells[SPARE] = 0
