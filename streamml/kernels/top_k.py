"""The best few of many scores, with hardly a branch that the processor cannot foresee."""

import numpy as np
from numba.extending import register_jitable

from streamml.kernels.jit import kernel, signed
from streamml.kernels.simd import LANES, at_least_bits, count_bits, greater_bits, larger, load, lowest_bit, store

_STRETCH, _FEW = 2048, 128  # scores


@register_jitable
def selection_scratch(most: int) -> np.ndarray:
    """Scratch for selecting among up to this many scores."""
    return np.empty((6, most + LANES), np.float32)


@kernel
def _rank(values: np.ndarray, count: int, ranks: np.ndarray) -> None:
    """For each of the first `count` values, count those that are larger."""
    for start in range(0, count, LANES):
        own, beaten = load(values, start, LANES), load(values, 0, 0)
        for place in range(count):
            beaten += own < values[place]
        store(ranks, start, LANES, beaten)


@kernel
def _bar(scores: np.ndarray, size: int, maxima: np.ndarray, ranks: np.ndarray) -> np.float32:
    """A score that at least `size` reach, and few more: it is the size-th best of some groups' maxima."""
    groups = (size + size // 2 + LANES - 1) // LANES * LANES
    if len(scores) <= 2 * groups:
        return np.float32(-np.inf)
    last = len(scores) - LANES
    for group in range(0, groups, LANES):
        highest = load(scores, group, LANES)
        for start in range(groups + group, last + 1, 2 * groups):  # in twos, so that fewer steps wait for each other
            second = start + groups if start + groups <= last else start
            highest = larger(highest, larger(load(scores, start, LANES), load(scores, second, LANES)))
        store(maxima, group, LANES, highest)
    _rank(maxima, groups, ranks)
    bar = np.float32(np.inf)
    for group in range(groups):
        bar = maxima[group] if (ranks[group] < size) & (maxima[group] < bar) else bar
    return bar


@kernel
def above(scores: np.ndarray, bar: np.float32, found: np.ndarray) -> int:
    """Put in `found` the labels whose scores are above a bar, rising, and return how many there are."""
    count, whole = np.uint64(0), len(scores) // LANES * LANES
    for first in range(0, whole, 4 * LANES):
        bits = 0
        if first + 4 * LANES <= whole:
            for lane in range(0, 4 * LANES, LANES):  # a fixed count, so that it is unrolled
                bits |= greater_bits(scores, first + lane, bar) << lane
        else:
            for start in range(first, whole, LANES):
                bits |= greater_bits(scores, start, bar) << start - first
        while bits:
            found[count] = first + lowest_bit(bits)
            count += np.uint64(1)
            bits &= bits - 1
    for label in range(whole, len(scores)):
        found[count] = label
        count += np.uint64(scores[np.uint64(label)] > bar)
    return signed(count)


@kernel
def select_best(scores: np.ndarray, best: np.ndarray, scratch: np.ndarray) -> None:
    """Fill `best` with the labels of the highest scores, in falling order; of equals, the older label is first."""
    if len(best) == 0:
        return
    values, ranks, labels, order = scratch[0], scratch[1], scratch[2].view(np.int32), scratch[3].view(np.int32)
    # Of very many scores, the first eighth mostly gives a bar that is high enough, which saves a pass.
    for sample in (max(len(scores) // 8, _STRETCH), len(scores)):
        bar = _bar(scores[:sample], len(best), values, ranks)
        count = above(scores, bar, labels)
        if sample >= len(scores) or count <= _FEW:
            break
    for place in range(count):
        values[place], order[place] = scores[np.uint32(labels[place])], -1
    _rank(values, count, ranks)
    for place in range(count):
        rank = np.uint64(np.int32(ranks[place]))
        while order[rank] >= 0:  # taken by an equal
            rank += np.uint64(1)
        order[rank] = labels[place]
    for place in range(min(count, len(best))):
        best[place] = order[place]
    label = 0
    while count < len(best):  # the rest stand at the bar, or are not numbers
        while label + 2 * LANES <= len(scores) and not at_least_bits(scores, label, bar):
            label += LANES  # a fixed step, so that the next load need not wait for this one
        bits = 1 if label + LANES > len(scores) else at_least_bits(scores, label, bar)
        label += min(lowest_bit(bits), LANES)
        if bits:
            if not (scores[label] < bar or scores[label] > bar):
                best[count] = label
                count += 1
            label += 1


@kernel
def keep_best(scores: np.ndarray, labels: np.ndarray, most: int, scratch: np.ndarray) -> int:
    """Move up the best of some labels, in their order, and return how many: `most`, or fewer if a tie would be cut."""
    if len(labels) <= most:
        return len(labels)
    values, places = scratch[4, : len(labels)], scratch[5].view(np.int32)
    for place in range(len(labels)):
        values[place] = scores[np.uint32(labels[place])]
    select_best(values, places[: most + 1], scratch)
    count = above(values, values[places[most]], places)
    for place in range(count):
        labels[place] = labels[places[place]]
    return count


@kernel
def among(labels: np.ndarray, label: int | np.integer) -> bool:
    found = False
    for index in range(len(labels)):
        found |= labels[index] == label
    return found


@kernel
def count_at_least(scores: np.ndarray, floor: float) -> int:
    """How many scores reach a floor: a label's rank, with ties counted against it."""
    count, whole = 0, len(scores) // LANES * LANES
    for start in range(0, whole, LANES):
        count += count_bits(at_least_bits(scores, start, floor))
    for label in range(whole, len(scores)):
        count += scores[np.uint64(label)] >= floor
    return count


@kernel
def count_above(scores: np.ndarray, cut: float) -> int:
    count, whole = 0, len(scores) // LANES * LANES
    for start in range(0, whole, LANES):
        count += count_bits(greater_bits(scores, start, cut))
    for label in range(whole, len(scores)):
        count += scores[np.uint64(label)] > np.float32(cut)
    return count


@kernel
def share_among_best(scores: np.ndarray, labels: np.ndarray) -> float:
    """The share of some labels that are among as many best scores."""
    hits = 0
    for label in labels:
        rank = first = 0
        while first < len(scores) and rank <= len(labels):  # among very many scores, a miss soon shows
            rank += count_at_least(scores[first : first + _STRETCH], scores[label])
            first += _STRETCH
        hits += rank <= len(labels)
    return hits / len(labels)
