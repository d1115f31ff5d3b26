"""Label names: the rules that correct them, and the ids that kernels know them by."""

from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from streamml.data.batch import Partial, Truth
from streamml.errors import UserError
from streamml.model.aliases import Aliases
from streamml.stages.contract import NOTHING, PARTIAL, WHOLE_SET
from streamml.taxonomy import Label, Taxonomy

_REMEMBERED_SETS, _LARGEST_REMEMBERED = 8192, 16  # most streams repeat a few small sets of labels
_ID_BYTES = 4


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
        self._remembered: dict[tuple[str, ...], tuple[int, bytes]] = {}
        self._reserve_one(0)

    def get(self, name: str) -> int | None:
        return self._ids.get(name)

    def encode(self, truths: Sequence[Truth]) -> Targets:
        """Number a batch's labels. If one is bad or they do not fit, raise and keep none."""
        before = len(self.names)
        try:
            rows = list(map(self._recall, truths))
        except BaseException:
            self._forget_from(before)
            raise
        kinds, ids = bytearray(map(itemgetter(0), rows)), [b"", *map(itemgetter(1), rows)]
        starts = np.fromiter(accumulate(map(len, ids)), np.int64, len(ids)) // _ID_BYTES
        labels = np.frombuffer(bytearray().join(ids), np.int32)
        known = np.full(len(starts), before, np.int32)
        if len(self.names) > before:  # a new label has the highest id so far
            known = np.maximum.accumulate(np.concatenate((known[:1], labels + 1)))[starts]
        return Targets(np.frombuffer(kinds, np.uint8), starts, labels, known)

    def encode_one(self, truth: Truth) -> Targets:
        """What `encode` gives for one row, in arrays that the next call reuses."""
        kinds, starts, labels, known = self._one_by_item
        if truth is None:
            kinds[0] = starts[1] = NOTHING
            known[0] = known[1] = len(self.names)
            return self._one
        before, (kind, ids) = len(self.names), self._recall(truth)
        if len(ids) > len(labels):
            kinds, starts, labels, known = self._reserve_one(len(ids))
        kinds[0], starts[1], known[0], known[1] = kind, len(ids) // _ID_BYTES, before, len(self.names)
        labels[: len(ids)] = ids
        return self._one

    def _reserve_one(self, labels: int) -> tuple[Any, ...]:
        kinds, starts, ids, known = self._one = Targets(
            np.empty(1, np.uint8), np.zeros(2, np.int64), np.empty(labels, np.int32), np.empty(2, np.int32)
        )
        self._one_by_item: tuple[Any, ...] = kinds.data, starts.data, ids.view(np.uint8).data, known.data
        return self._one_by_item  # a memoryview sets an item faster than NumPy

    def _recall(self, truth: Truth) -> tuple[int, bytes]:
        """What `_encode` gives, sooner for a set that came before."""
        if type(truth) is not list:
            return (NOTHING, b"") if truth is None else self._encode(truth)
        try:
            encoded = self._remembered.get(labels := tuple(truth))
        except TypeError:  # not strings
            return self._encode(truth)
        if encoded is None:
            encoded = self._encode(truth)
            if len(self._remembered) == _REMEMBERED_SETS:
                self._remembered.clear()
            if len(labels) <= _LARGEST_REMEMBERED:
                self._remembered[labels] = encoded
        return encoded

    def _encode(self, truth: Truth) -> tuple[int, bytes]:
        """The kind of one row's labels, and their ids as int32."""
        if self._rules.active:
            truth = None if self._rules.empties(truth) else self._rules.apply(truth)  # a typo must not say "no label"
        if truth is None:
            return NOTHING, b""
        if self.aliases:
            truth = self.aliases.inward(truth)
        if not isinstance(truth, Partial):
            return WHOLE_SET, array("i", self._number(truth)).tobytes()
        removed, added = set(truth.remove).difference(truth.add), self._number(truth.add)
        return PARTIAL, array("i", added + sorted(~self._ids[name] for name in removed if name in self._ids)).tobytes()

    def _forget_from(self, first: int) -> None:
        self._remembered.clear()
        while len(self.names) > first:
            del self._ids[self.names.pop()]

    def _number(self, labels: Sequence[str]) -> list[int]:
        """Sorted, and new ones numbered by name, so that the order of a row's labels never matters."""
        ids = self._ids
        try:
            return sorted(set(map(ids.__getitem__, labels)))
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
