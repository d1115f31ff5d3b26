"""Label names: the rules that correct them, and the ids that kernels know them by."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from streamml.data.batch import Partial, Truth
from streamml.errors import UserError
from streamml.model.aliases import Aliases
from streamml.stages.contract import NOTHING, PARTIAL, WHOLE_SET
from streamml.taxonomy import Label, Taxonomy


class LabelRules:
    """Renames, merges and retires labels, drops those that are not allowed, and adds what a taxonomy implies."""

    def __init__(
        self,
        label_map: Mapping[str, str | None],
        allowed: Iterable[str] | None,
        taxonomy: Iterable[Label] | None = None,
    ) -> None:
        self._final = {label: _follow(label_map, label) for label in label_map}
        self._allowed = None if allowed is None else frozenset(allowed)
        self.taxonomy = Taxonomy(taxonomy or ())
        if label_map or allowed is not None:
            self.taxonomy = self.taxonomy.renamed(self.final)
        self.active = bool(label_map) or allowed is not None or self.taxonomy.has_rules

    def apply(self, truth: Truth) -> Truth:
        """What a row teaches under these rules."""
        if truth is None or not self.active:
            return truth
        if not isinstance(truth, Partial):
            return self._complete(truth)
        add = self._complete(truth.add)
        return Partial(add, self.taxonomy.ruled_out(add, self._correct(truth.remove)))

    def final(self, label: str) -> str | None:
        """A label's name under these rules; None if they drop it."""
        return next(iter(self._correct([label])), None)

    def empties(self, truth: Truth) -> bool:
        """Whether it is a set of labels of which these rules leave none."""
        return bool(truth) and not isinstance(truth, Partial) and not self._correct(truth or ())

    def _complete(self, labels: Iterable[str]) -> list[str]:
        corrected = self._correct(labels)
        return self.taxonomy.with_ancestors(corrected) if self.taxonomy.has_rules else corrected

    def _correct(self, labels: Iterable[str]) -> list[str]:
        mapped = dict.fromkeys(self._final.get(label, label) for label in labels)
        return [label for label in mapped if label is not None and (self._allowed is None or label in self._allowed)]


def _follow(label_map: Mapping[str, str | None], label: str) -> str | None:
    """Where a label ends up: one that was renamed can be renamed again, or retired."""
    path = [label]
    while (target := label_map.get(path[-1], path[-1])) not in (None, path[-1]):
        if target in path:
            raise UserError(f"the label map goes in a circle: {' -> '.join(map(repr, [*path, target]))}")
        assert target is not None
        path.append(target)
    return target


class Targets(NamedTuple):
    """The label columns of a `Chunk`, for a whole batch."""

    kinds: np.ndarray
    starts: np.ndarray
    labels: np.ndarray
    known: np.ndarray


class LabelIds:
    """Numbers labels in the order that they are first learned, after the rules have corrected them."""

    def __init__(self, names: Iterable[str], rules: LabelRules, check_room: Callable[[int], None]) -> None:
        self.names = list(names)
        has_aliases = rules.active and any(rules.final(name) != name for name in self.names)
        self.aliases = Aliases(self.names, rules.final) if has_aliases else None
        self._ids = {name: index for index, name in enumerate(self.names)}
        self._rules, self._check_room = rules, check_room
        self._reserve_one(0)

    def get(self, name: str) -> int | None:
        return self._ids.get(name)

    def encode(self, truths: Sequence[Truth]) -> Targets:
        """Number a batch's labels. If one is bad or they do not fit, raise and keep none."""
        before = len(self.names)
        kinds, starts, known = bytearray(), [0], [before]
        labels: list[int] = []
        try:
            for truth in truths:
                kinds.append(self._encode(truth, labels))
                starts.append(len(labels))
                known.append(len(self.names))
        except BaseException:
            self._forget_from(before)
            raise
        arrays = np.array(starts), np.array(labels, np.int32), np.array(known, np.int32)
        return Targets(np.frombuffer(kinds, np.uint8), *arrays)

    def encode_one(self, truth: Truth) -> Targets:
        """What `encode` gives for one row, in arrays that the next call reuses."""
        before = len(self.names)
        if truth is None:
            kinds, starts, _, known = self._one_by_item
            kinds[0], starts[1], known[0], known[1] = NOTHING, 0, before, before
            return self._one
        labels: list[int] = []
        kind = self._encode(truth, labels)
        if len(labels) > len(self._one.labels):
            self._reserve_one(2 * len(labels))
        kinds, starts, ids, known = self._one_by_item
        kinds[0], starts[1], known[0], known[1] = kind, len(labels), before, len(self.names)
        for place, label in enumerate(labels):
            ids[place] = label
        return self._one

    def _reserve_one(self, labels: int) -> None:
        arrays = np.zeros(2, np.int64), np.empty(labels, np.int32), np.empty(2, np.int32)
        self._one = Targets(np.empty(1, np.uint8), *arrays)
        self._one_by_item = [array.data for array in self._one]  # a memoryview sets an item faster than NumPy

    def _encode(self, truth: Truth, labels: list[int]) -> int:
        """Append one row's label ids, and return the kind of its labels."""
        if self._rules.active:
            truth = None if self._rules.empties(truth) else self._rules.apply(truth)  # a typo must not say "no label"
        if truth is None:
            return NOTHING
        if self.aliases:
            truth = self.aliases.inward(truth)
        if not isinstance(truth, Partial):
            labels += self._number(truth)
            return WHOLE_SET
        removed = set(truth.remove).difference(truth.add)
        labels += self._number(truth.add)
        labels += sorted(~self._ids[name] for name in removed if name in self._ids)
        return PARTIAL

    def _forget_from(self, first: int) -> None:
        while len(self.names) > first:
            del self._ids[self.names.pop()]

    def _number(self, labels: Sequence[str]) -> list[int]:
        """Sorted, and new ones numbered by name, so that the order of a row's labels never matters."""
        ids = self._ids
        try:
            return [ids[labels[0]]] if len(labels) == 1 else sorted({ids[name] for name in labels})
        except (KeyError, TypeError):
            for name in labels:
                if name == "":
                    raise UserError("a label must not be empty") from None
                if not isinstance(name, str):
                    raise UserError(f"labels must be strings, not {type(name).__name__} like {name!r}") from None
            new = set(labels).difference(ids)
            self._check_room(len(ids) + len(new))
            for name in sorted(map(str, new)):
                ids[name] = len(self.names)
                self.names.append(name)
            return self._number(labels)
