"""A user's rules for a label set: parents, groups of which exactly one label is chosen, bounds and a least precision.

They change which labels are chosen and listed. The probabilities stay the calibrator's, except that a parent is
at least as likely as its children.
"""

from typing import NamedTuple, Self

import numpy as np

from streamml.errors import UserError
from streamml.kernels.jit import direct, kernel
from streamml.kernels.top_k import count_above, select_best, selection_scratch
from streamml.stages import calibration
from streamml.stages.calibration import RUNNERS_UP, Calibration, Listing
from streamml.stages.contract import WHOLE_SET, Chunk
from streamml.taxonomy import Contradiction, Taxonomy

_NONE = -1
_UNBOUNDED = 1 << 30
_STEPS, _FIRST_STEPS = 256, 200_000  # of the search beyond two for each group: for a row, and for a first valid set


class Rules(NamedTuple):
    """The taxonomy's labels have the first ids, parents before children."""

    parents: np.ndarray
    groups: np.ndarray  # each label's
    group_starts: np.ndarray  # group g owns members[group_starts[g]:group_starts[g + 1]]
    members: np.ndarray
    fallback: np.ndarray  # a member of each group, known to go together
    least: int
    most: int
    top_k: int
    precision: float

    @classmethod
    def of(
        cls, taxonomy: Taxonomy, least: int = 0, most: int | None = None, top_k: int = 0, precision: float | None = None
    ) -> Self:
        """Raise if no label set obeys them all."""
        labels = taxonomy.labels if taxonomy.has_rules else []
        ids = {label.name: place for place, label in enumerate(labels)}
        group_ids = {group: place for place, group in enumerate(taxonomy.groups)}
        lists = (
            [ids.get(label.parent, _NONE) for label in labels],
            [group_ids.get(label.one_of, _NONE) for label in labels],
            np.cumsum([0, *map(len, taxonomy.groups.values())]),
            [ids[name] for names in taxonomy.groups.values() for name in names],
            [_NONE] * len(group_ids),
        )
        parents, groups, starts, members, fallback = (np.array(items, np.int32) for items in lists)
        least, most, top_k = (min(bound, _UNBOUNDED) for bound in (least, most or _UNBOUNDED, top_k))
        rules = cls(parents, groups, starts, members, fallback, least, most, top_k, float(precision or 0))
        if taxonomy.groups:
            rules._find_fallback(taxonomy)
        return rules

    def _find_fallback(self, taxonomy: Taxonomy) -> None:
        depths = np.array([len(taxonomy.lineage(label.name)) for label in taxonomy.labels], np.float32)
        choice = Choice.with_room(self, len(depths))
        if _search(self, choice, -depths, 0.0, _FIRST_STEPS) != _NONE:
            self.fallback[:] = choice.holders
        elif self.least or self.most < _UNBOUNDED:
            Rules.of(taxonomy)
            raise UserError("--min-labels and --max-labels leave no set with one label of each group and its parents")
        else:
            group, names = list(taxonomy.groups.items())[choice.order[np.flatnonzero(choice.heights[:-1] >= 0)[-1]]]
            raise Contradiction(names[0], f"no label of {group!r} fits the labels that the other groups imply")


class Choice(NamedTuple):
    """Room to put one row's set together."""

    labels: np.ndarray  # in the order that they were taken
    taken: np.ndarray  # by label
    holders: np.ndarray  # each group's taken member
    best: np.ndarray
    selection: np.ndarray
    # The search's stack.
    order: np.ndarray  # of the groups
    peaks: np.ndarray  # each group's best margin
    tried: np.ndarray
    heights: np.ndarray  # how many labels were taken before each group

    @classmethod
    def with_room(cls, rules: Rules, width: int) -> Self:
        groups = len(rules.fallback)
        holders, order = np.full((2, groups), _NONE, np.int32)
        tried, heights = np.full((2, groups + 1), _NONE, np.int32)
        labels, best = np.empty((2, width), np.int32)
        taken, peaks = np.zeros(width, bool), np.empty(groups, np.float32)
        return cls(labels, taken, holders, best, selection_scratch(width), order, peaks, tried, heights)


@direct
@kernel
def list_by_rules(
    learned: Calibration, rules: Rules, choice: Choice, chunk: Chunk, margins: np.ndarray, listing: Listing
) -> None:
    """What the calibrator's `list_labels` does, with sets that obey the rules."""
    listing.starts[0] = 0
    for row in range(len(chunk.label_kinds)):
        own, start = margins[row, : chunk.known[row]], listing.starts[row]
        for label in range(len(rules.parents) - 1, -1, -1):
            if rules.parents[label] != _NONE:
                own[rules.parents[label]] = max(own[rules.parents[label]], own[label])
        count = _choose(rules, choice, own, calibration.cut_for(learned, rules.precision) if rules.precision else 0.0)
        usual = min(count_above(own, 0.0) + RUNNERS_UP, len(own))
        total = min(max(count + RUNNERS_UP, rules.top_k), len(own))
        best, listed = choice.best[: max(usual, total)], listing.labels[start : start + total]
        select_best(own, best, choice.selection)
        _arrange(choice, count, own, best, listed)
        for place, label in enumerate(listed):
            rank = 1 if own[label] >= own[best[usual - 1]] else _rank(own, best, label)
            listing.probabilities[start + place] = calibration.probability(learned, own[label], usual / rank)
        listing.chosen[row], listing.starts[row + 1] = count, start + total
        _release(rules, choice, count, 0)
        if chunk.label_kinds[row] == WHOLE_SET:
            truth = chunk.labels[chunk.label_starts[row] : chunk.label_starts[row + 1]]
            calibration.learn(learned, own, best[:usual], truth, listing.pools)


@kernel
def _rank(margins: np.ndarray, best: np.ndarray, label: int) -> int:
    """One more than the labels with a higher margin."""
    if margins[label] < margins[best[-1]]:
        return count_above(margins, margins[label]) + 1
    low, high = 0, len(best)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if margins[best[middle]] > margins[label] else (low, middle)
    return low + 1


@kernel
def _arrange(choice: Choice, count: int, margins: np.ndarray, best: np.ndarray, listed: np.ndarray) -> None:
    """List the chosen labels, likeliest first, and then the best of the others."""
    for end in range(count):
        label, place = choice.labels[end], end
        while place and _precedes(margins, label, listed[place - 1]):
            listed[place] = listed[place - 1]
            place -= 1
        listed[place] = label
    for label in best:
        if count < len(listed) and not choice.taken[label]:
            listed[count] = label
            count += 1


@kernel
def _precedes(margins: np.ndarray, label: int, other: int) -> bool:
    return margins[label] > margins[other] or (margins[label] == margins[other] and label < other)


@kernel
def _choose(rules: Rules, choice: Choice, margins: np.ndarray, cut: float) -> int:
    """Take a valid set, and return its size."""
    count = _search(rules, choice, margins, cut, _STEPS)
    if count == _NONE:
        count = 0
        for member in rules.fallback:
            count = _take(rules, choice, count, member)
        count = _fill(rules, choice, count, margins, cut)
    return count


@kernel
def _search(rules: Rules, choice: Choice, margins: np.ndarray, cut: float, steps: int) -> int:
    """Take each group's best member that fits, the surest group first, and go back when none does."""
    groups, depth, count = len(choice.order), 0, 0
    for group in range(groups):
        choice.peaks[group] = margins[_next_member(rules, margins, group, _NONE)]
    select_best(choice.peaks, choice.order, choice.selection)
    choice.heights[0], choice.tried[0] = 0, _NONE
    for _ in range(steps + 2 * groups):
        count = _release(rules, choice, count, choice.heights[depth])
        if depth == groups:
            count, member = _fill(rules, choice, count, margins, cut), _NONE
            if count >= min(rules.least, len(margins)):
                return count
        elif choice.holders[choice.order[depth]] == _NONE:
            member = _next_member(rules, margins, choice.order[depth], choice.tried[depth])
        else:
            member = choice.holders[choice.order[depth]] if choice.tried[depth] == _NONE else _NONE
        if member == _NONE:
            if depth == 0:
                break
            depth -= 1
            continue
        choice.tried[depth] = member
        count = _take(rules, choice, count, member)
        if choice.taken[member]:
            depth += 1
            choice.heights[depth], choice.tried[depth] = count, _NONE
    _release(rules, choice, count, 0)
    return _NONE


@kernel
def _next_member(rules: Rules, margins: np.ndarray, group: int, last: int) -> int:
    """A group's best member after the one that was tried last."""
    found = _NONE
    for member in rules.members[rules.group_starts[group] : rules.group_starts[group + 1]]:
        if (last == _NONE or _precedes(margins, last, member)) and (
            found == _NONE or _precedes(margins, member, found)
        ):
            found = member
    return found


@kernel
def _fill(rules: Rules, choice: Choice, count: int, margins: np.ndarray, cut: float) -> int:
    """Take the best labels that fit: those above the cut, and more until there are enough."""
    size = min(max(count_above(margins, cut), rules.least), len(margins))
    while True:
        select_best(margins, choice.best[:size], choice.selection)
        for label in choice.best[:size]:
            if margins[label] > cut or count < rules.least:
                count = _take(rules, choice, count, label)
        if count >= rules.least or size == len(margins):
            return count
        size = min(2 * size, len(margins))


@kernel
def _take(rules: Rules, choice: Choice, count: int, label: int) -> int:
    """Take a label with its ancestors, or nothing if one of them does not fit."""
    before = count
    while label != _NONE and not choice.taken[label]:
        group = rules.groups[label] if label < len(rules.groups) else _NONE
        if count == rules.most or (group != _NONE and choice.holders[group] != _NONE):
            return _release(rules, choice, count, before)
        if group != _NONE:
            choice.holders[group] = label
        choice.labels[count], choice.taken[label] = label, True
        count += 1
        label = rules.parents[label] if label < len(rules.parents) else _NONE
    return count


@kernel
def _release(rules: Rules, choice: Choice, count: int, kept: int) -> int:
    for label in choice.labels[kept:count]:
        choice.taken[label] = False
        if label < len(rules.groups) and rules.groups[label] != _NONE:
            choice.holders[rules.groups[label]] = _NONE
    return kept
